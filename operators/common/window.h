/* The `window` option, which aggregate, join and top share. */
#ifndef OPERATORS_COMMON_WINDOW_H
#define OPERATORS_COMMON_WINDOW_H

#include <spate.h>

#include "engine/base/buffer.h"

#define WINDOW_SHAPES "{tumble: D}, {slide: LENGTH, every: D}, {session: GAP} or {rows: N, every: N}"

enum window_kind {
    WINDOW_NONE,
    WINDOW_TUMBLE,
    WINDOW_SLIDE,
    WINDOW_SESSION,
    WINDOW_ROWS,
};

enum {
    WINDOW_MAX_PANES = 100000 /* in one window */
};

/* In nanoseconds, or in rows. */
struct window {
    enum window_kind kind;
    int64_t length; /* a session's gap */
    int64_t every;  /* from one window's start to the next; a tumbling one's length */
    int64_t pane;   /* the longest stretch that no window begins or ends within */
    spate_clock clock;
};

static inline bool window_is_timed(const struct window *window)
{
    return window->kind != WINDOW_NONE && window->kind != WINDOW_ROWS;
}

/* Whether a row's windows follow from its event time alone, so that two keys' results can be merged. */
static inline bool window_ignores_other_rows(const struct window *window)
{
    return window->kind == WINDOW_NONE || ((window->kind == WINDOW_TUMBLE || window->kind == WINDOW_SLIDE) &&
                                           window->clock == SPATE_EVENT_TIME);
}

/* How far a result's event time can be from those of its rows, or INT64_MAX. */
static inline int64_t window_horizon(const struct window *window)
{
    return window->kind != WINDOW_NONE && window_ignores_other_rows(window) ? window->length : INT64_MAX;
}

/* Reads the option, which may be NULL. A time window gets the operator its `late` stream. */
int window_plan(spate_plan *plan, const spate_node *node, struct window *window) MUST_CHECK;

/* Adds `window_start` and `window_end` to the default stream: times, or for rows their numbers from 0. */
int window_plan_fields(spate_plan *plan, const struct window *window) MUST_CHECK;

/* For spate_plan_state_layout. */
void window_describe(const struct window *window, struct buffer *text);

/* The last multiple of `unit` at or before `time`, as far as there is one. */
static inline int64_t window_floor(int64_t time, int64_t unit)
{
    int64_t rest = time % unit, floor;
    return __builtin_sub_overflow(time, rest < 0 ? rest + unit : rest, &floor) ? INT64_MIN : floor;
}

/* A sum that stops short of the ends of time, so that it can be a timer. */
static inline int64_t window_add(int64_t time, int64_t duration)
{
    int64_t sum;
    if (__builtin_add_overflow(time, duration, &sum))
        return duration < 0 ? INT64_MIN : INT64_MAX - 1;
    return MIN_OF(sum, INT64_MAX - 1);
}

#endif
