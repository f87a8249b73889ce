#include "cli/shared/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_can_redraw(int descriptor)
{
    const char *kind = getenv("TERM");
    pid_t foreground = tcgetpgrp(descriptor); /* which fails unless it controls this process */
    return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0) &&
           (foreground < 0 || foreground == getpgrp());
}

struct terminal_size terminal_size(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
        return (struct terminal_size){80, 24};
    return (struct terminal_size){size.ws_col, size.ws_row};
}

size_t terminal_fit(const char *line, size_t size, size_t columns)
{
    size_t at = 0;
    for (size_t used = 0; at < size; at++) {
        used += (line[at] & 0xc0) != 0x80;
        if (used > columns)
            break;
    }
    return at;
}
