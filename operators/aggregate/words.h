/* A growing array of 64-bit words in a block of the current key, and floats as words that sort as they do. */
#ifndef OPERATORS_AGGREGATE_WORDS_H
#define OPERATORS_AGGREGATE_WORDS_H

#include <math.h>
#include <spate.h>
#include <string.h>

#include "engine/base/common.h"

/* Zero is empty. */
struct words {
    spate_block block;
    uint32_t count;
};

/* It lasts until any block is resized. NULL if the task has failed. */
const uint64_t *words_view(spate_task *task, const struct words *words);

/* These return SPATE_OK or fail the task. */
int words_set(spate_task *task, const struct words *words, uint32_t at, uint64_t word);
int words_insert(spate_task *task, struct words *words, uint32_t at, uint64_t word);
void words_clear(spate_task *task, struct words *words);

/* The place of the first of some sorted words that is not below `word`. */
uint32_t words_search(const uint64_t *sorted, uint32_t count, uint64_t word);

#define SIGN_BIT (UINT64_C(1) << 63)

/* Both zeros give one word, and every NaN the highest. */
static inline uint64_t word_of_float(double value)
{
    uint64_t bits;
    value = value == 0 ? 0 : value;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static inline double float_of_word(uint64_t word)
{
    uint64_t bits = word & SIGN_BIT ? word & ~SIGN_BIT : ~word;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
