/* The whole terminal, showing a text that is refreshed and can be scrolled. */
#ifndef CLI_SHARED_SCREEN_H
#define CLI_SHARED_SCREEN_H

#include <termios.h>

#include "engine/base/common.h"

struct screen {
    bool reads_keys;
    struct termios earlier;
    size_t first_line;
};

void screen_open(struct screen *screen);
void screen_close(struct screen *screen); /* leaves the terminal as it was */

/* Shows the lines under the title until the steady time, and returns false as soon as the user quits or
 * `interrupt` is readable. Neither text may hold control characters, apart from the ends of the lines. */
bool screen_show(struct screen *screen, const char *title, const char *lines, int64_t until_ns,
                 int interrupt);

#endif
