/* What the built-in functions read from an element. */
#ifndef WORKER_NODE_FUNCTIONS_ELEMENTS_H
#define WORKER_NODE_FUNCTIONS_ELEMENTS_H

#include "engine/geo/geo.h"
#include "worker/node/computation.h"

struct element {
    const struct formula *stream;
    uint64_t number;
    spate_string text;
};

struct fix {
    bool has_position; /* a receiver that has lost its satellites sends nulls */
    struct geo_point position;
};

/* These fail the computation with a message that names the element. A bare value is the field `value`. */
enum progress element_number(struct computation *computation, const struct element *element,
                             spate_string field, bool *is_null, double *number);
enum progress element_fix(struct computation *computation, const struct element *element, struct fix *fix);
enum progress element_time(struct computation *computation, const struct element *element, int64_t *time);

/* Null for what JSON has no number for. */
void append_float(struct buffer *text, double value);

#endif
