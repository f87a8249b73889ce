/* The options of `aggregate`, and what planning makes of them. */
#ifndef OPERATORS_AGGREGATE_OPTIONS_H
#define OPERATORS_AGGREGATE_OPTIONS_H

#include "operators/aggregate/functions.h"

enum emit_mode {
    EMIT_EACH,
    EMIT_END,
    EMIT_EVERY,
};

/* A key's state opens with this, except under `emit: each`. The accumulators follow. */
struct key_header {
    uint64_t has_news; /* it has had a row since its last result */
};

struct aggregate_options {
    const spate_node *compute;
    const char *emit_text;

    enum emit_mode emit;
    int64_t interval_ns;
    uint32_t key_count;
    const uint32_t **key_fields; /* by input */
    uint32_t count;
    struct aggregate *aggregates;
    bool owns_blocks; /* some function has OWNS_BLOCKS */
    size_t state_bytes;
    void *empty_state; /* never written */
};

extern const spate_option aggregate_option_table[];

int aggregate_plan(spate_plan *plan, void *untyped);
void aggregate_release(void *untyped);

#endif
