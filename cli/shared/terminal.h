/* What commands that redraw need to know of a terminal. */
#ifndef CLI_SHARED_TERMINAL_H
#define CLI_SHARED_TERMINAL_H

#include "engine/base/common.h"

/* Whether the descriptor is a terminal that can move its cursor, and this process is not in its background.
 */
bool terminal_can_redraw(int descriptor);

struct terminal_size {
    size_t columns, lines;
};

/* 80 by 24 if it does not say. */
struct terminal_size terminal_size(int descriptor);

/* How many bytes of a line of UTF-8 fit in the columns. */
size_t terminal_fit(const char *line, size_t size, size_t columns);

#endif
