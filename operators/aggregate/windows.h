/* The windows of `aggregate`: which pane a row goes to, and when panes become results. */
#ifndef OPERATORS_AGGREGATE_WINDOWS_H
#define OPERATORS_AGGREGATE_WINDOWS_H

#include "operators/aggregate/accumulators.h"

/* What one task needs. */
struct windows {
    spate_task *task;
    const struct aggregate_options *options;
    struct pane *pane, *spare;       /* room for one pane, and for two */
    void *targets[SPATE_BATCH_ROWS]; /* all are `pane` */
};

/* The bytes of a pane before its accumulators, and of a key's state after its newest pane. */
size_t windows_pane_header_bytes(const struct window *window);
size_t windows_trailer_bytes(const struct window *window, size_t pane_bytes);

void windows_init(struct windows *windows, spate_task *task);
void windows_fini(struct windows *windows);

int windows_add(struct windows *windows, const struct rows *rows, uint32_t first, uint32_t end) MUST_CHECK;

/* The current key's timer in a time window. It deletes a key that has no window left. */
int windows_on_timer(struct windows *windows, void *state, int64_t time) MUST_CHECK;

/* Emits all the windows of the current key, as far as they have got. Results of row-count windows carry
 * `event_time`. */
int windows_close_all(struct windows *windows, void *state, int64_t event_time) MUST_CHECK;

#endif
