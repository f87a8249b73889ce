/* How far a stream goes, and the two ways to find out: its manifest, and probing. Neither does I/O. */
#ifndef ENGINE_NAMED_BOUNDS_H
#define ENGINE_NAMED_BOUNDS_H

#include "engine/named/formula.h"

/* The elements from `oldest` up to, but not with, `next` are there. */
struct bounds {
    uint64_t oldest, next;
};

/* The named stream whose elements those of this stream follow, or NULL. */
const struct formula *bounds_source(const struct formula *stream);

/* Those of `stream`, given those of its source. */
struct bounds bounds_derive(const struct formula *stream, struct bounds source);

/* Appends a manifest as RDR has it: the name of the latest element, then an element of our own with JSON.
 * `details` is further members for that, each after a comma. */
void manifest_append(struct buffer *content, const struct formula *stream, struct bounds bounds,
                     spate_string details);

/* `json` is empty for another producer's manifest, which gives only the latest element. */
bool manifest_parse(spate_string content, struct bounds *bounds, spate_string *json) MUST_CHECK;

/* Doubles until an element is missing, then halves. Zero is the start. */
struct prober {
    uint64_t present; /* all below this have been published */
    uint64_t missing; /* 1 + the lowest that had not been, or 0 */
    uint64_t oldest;  /* all below this are gone, as far as it has seen */
};

/* The element to ask for, or false once `present` is the answer. */
bool prober_next(const struct prober *prober, uint64_t *number) MUST_CHECK;

enum probe_result {
    PROBE_PRESENT,
    PROBE_GONE,
    PROBE_MISSING,
};
void prober_take(struct prober *prober, enum probe_result result);

#endif
