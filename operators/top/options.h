/* top's options, checked against its input. */
#ifndef OPERATORS_TOP_OPTIONS_H
#define OPERATORS_TOP_OPTIONS_H

#include "operators/common/window.h"

enum top_emit {
    TOP_EMIT_WINDOW,
    TOP_EMIT_EACH,
    TOP_EMIT_END,
    TOP_EMIT_EVERY,
};

struct sort_field {
    uint32_t field;
    bool is_descending;
    bool is_ope;
    spate_type type;
};

struct top_options {
    int64_t n;
    const spate_node *by, *window_node;
    const char *emit_text;
    bool keeps_ties, has_bounds;

    struct window window;
    enum top_emit emit;
    int64_t interval_ns;
    uint32_t width;           /* of the input */
    struct sort_field *order; /* every field of the input: those of `by`, then the rest to break ties */
    uint32_t by_count;
    bool has_ope;     /* in `by`, so scores do not compare as bytes */
    bool forces_ties; /* `keeps_ties` was set since ciphertext cannot break them */
};

static inline bool top_begins_with_number(const struct top_options *options)
{
    spate_type type = options->order[0].type;
    return type == SPATE_INT || type == SPATE_TIME || type == SPATE_FLOAT;
}

extern const spate_option top_option_table[];

int top_plan(spate_plan *plan, void *untyped);

#endif
