/* The security punctuations that one input has had, by which replays are told. Zero is an empty history. */
#ifndef OPERATORS_FORMATS_SEALED_HISTORY_H
#define OPERATORS_FORMATS_SEALED_HISTORY_H

#include "engine/crypto/punctuation.h"

enum {
    HISTORY_MAX_ENTRIES = 1 << 16
};

struct history {
    struct history_entry *entries;
    size_t count;
    size_t origin_count;
    uint64_t section;
};

void history_begin_section(struct history *history);

/* `is_new` says that no earlier section had it either. */
int history_add(struct history *history, const struct punctuation *punctuation, bool *is_new,
                struct error *error) MUST_CHECK;

/* Whether this section may have rows of this origin. */
int history_check_origin(const struct history *history, int64_t origin, struct error *error) MUST_CHECK;
void history_fini(struct history *history);

#endif
