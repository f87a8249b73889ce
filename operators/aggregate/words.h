/* A growing array of 64-bit words in a block of the current key. */
#ifndef OPERATORS_AGGREGATE_WORDS_H
#define OPERATORS_AGGREGATE_WORDS_H

#include <spate.h>

#include "engine/base/common.h"
#include "engine/data/ordered_word.h"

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

#endif
