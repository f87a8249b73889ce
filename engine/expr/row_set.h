/* A set of the rows of one batch, a bit for each. */
#ifndef ENGINE_EXPR_ROW_SET_H
#define ENGINE_EXPR_ROW_SET_H

#include <spate.h>

enum {
    ROW_SET_WORDS = SPATE_BATCH_ROWS / 64
};

struct row_set {
    uint64_t words[ROW_SET_WORDS];
};

static inline bool row_set_has(const struct row_set *set, uint32_t row)
{
    return set->words[row / 64] >> (row % 64) & 1;
}

/* Makes the set hold rows 0 to `count` - 1. */
void row_set_fill(struct row_set *set, uint32_t count);
bool row_set_is_empty(const struct row_set *set);

void row_set_add(struct row_set *set, const struct row_set *other);
void row_set_keep(struct row_set *set, const struct row_set *other);
void row_set_drop(struct row_set *set, const struct row_set *other);

/* Writes the rows in ascending order, and returns how many there are. */
uint32_t row_set_list(const struct row_set *set, uint16_t *rows);

/* To and from the values of a bool column. Both reach into its padding. */
void row_set_keep_bools(struct row_set *set, const uint8_t *bools, uint32_t count, bool wanted);
void row_set_to_bools(const struct row_set *set, uint8_t *bools, uint32_t count, bool member);

#endif
