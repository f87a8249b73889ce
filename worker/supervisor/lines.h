/* Reads a pipe on a libuv loop and passes it on in whole lines. */
#ifndef WORKER_SUPERVISOR_LINES_H
#define WORKER_SUPERVISOR_LINES_H

#include <uv.h>

#include "engine/base/common.h"

enum {
    LINES_MAX_LINE_BYTES = 64 << 20 /* a longer line is passed on in pieces */
};

struct lines;

/* It may pause the reader, but not end it. */
typedef void lines_handler(void *context, const char *text, size_t size);

/* Takes the descriptor over. */
struct lines *lines_new(uv_loop_t *loop, int descriptor, lines_handler *on_lines, void *context);
void lines_pause(struct lines *lines, bool is_paused);

/* Passes on the whole lines that have been written by now, even if it is paused. */
void lines_catch_up(struct lines *lines);

/* For when the writer has exited: passes on what is left, and frees the reader. It does not wait for the pipe
 * to close, which a stray descendant of the writer could put off for ever. */
void lines_end(struct lines *lines, bool keeps_unfinished_line);

#endif
