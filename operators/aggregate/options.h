/* The options of `aggregate`, and what planning makes of them. */
#ifndef OPERATORS_AGGREGATE_OPTIONS_H
#define OPERATORS_AGGREGATE_OPTIONS_H

#include "operators/aggregate/functions.h"
#include "operators/common/window.h"

enum emit_mode {
    EMIT_EACH,
    EMIT_END,
    EMIT_EVERY,
    EMIT_WINDOWS,
};

/* A key's state opens with this, except under `emit: each` or with a window. The accumulators follow. */
struct key_header {
    uint64_t has_news; /* it has had a row since its last result */
};

/* With a `ttl`, a key's state ends with this. */
struct key_expiry {
    int64_t time;
    uint64_t is_set;
};

struct aggregate_options {
    const spate_node *compute;
    const char *emit_text;
    const spate_node *window_node;
    int64_t ttl_ns;
    bool combines;

    struct window window; /* its clock is also that of `ttl` */
    enum emit_mode emit;
    int64_t interval_ns;
    uint32_t key_count;
    bool has_origins;            /* in its key */
    const uint32_t **key_fields; /* by input */
    uint32_t count;
    struct aggregate *aggregates;
    bool owns_blocks;  /* some function has OWNS_BLOCKS */
    bool has_growing;  /* see aggregate_grows */
    size_t pane_bytes; /* up to the end of the accumulators */
    size_t expiry_offset;
    size_t state_bytes;
    void *empty_state; /* never written */
};

/* Whether its accumulator gets larger with the values that it has seen, rather than keeping one text. */
static inline bool aggregate_grows(const struct aggregate *aggregate)
{
    uint32_t flags = aggregate->function->flags;
    return flags & GROWS || (flags & OWNS_BLOCKS && !spate_type_has_text(aggregate->type));
}

extern const spate_option aggregate_option_table[];

int aggregate_plan(spate_plan *plan, void *untyped);
void aggregate_release(void *untyped);

#endif
