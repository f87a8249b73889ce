#include "operators/aggregate/words.h"

enum {
    MAX_WORDS = 50 * 1000 * 1000
};

const uint64_t *words_view(spate_task *task, const struct words *words)
{
    static const uint64_t none;
    if (words->count == 0)
        return &none;
    spate_string block = spate_block_read(task, words->block);
    if (block.size / sizeof(uint64_t) >= words->count)
        return (const uint64_t *)block.data;
    spate_give_up(task, "the state of one of its results is damaged");
    return NULL;
}

int words_set(spate_task *task, const struct words *words, uint32_t at, uint64_t word)
{
    uint64_t *stored = spate_block_write(task, words->block, at * sizeof word, sizeof word);
    if (!stored)
        return SPATE_FAILED;
    *stored = word;
    return SPATE_OK;
}

int words_insert(spate_task *task, struct words *words, uint32_t at, uint64_t word)
{
    size_t count = words->count;
    if (count >= MAX_WORDS)
        return spate_give_up(
            task, "one key has over %d values for an exact percentile; use approx_percentile", MAX_WORDS);
    if (spate_block_read(task, words->block).size <= count * sizeof word &&
        spate_block_resize(task, &words->block, (count + count / 2 + 2) * sizeof word) != SPATE_OK)
        return SPATE_FAILED;
    uint64_t *rest = spate_block_write(task, words->block, at * sizeof word, (count - at + 1) * sizeof word);
    if (!rest)
        return SPATE_FAILED;
    memmove(rest + 1, rest, (count - at) * sizeof word);
    *rest = word;
    words->count++;
    return SPATE_OK;
}

void words_clear(spate_task *task, struct words *words)
{
    spate_block_resize(task, &words->block, 0);
    words->count = 0;
}

uint32_t words_search(const uint64_t *sorted, uint32_t count, uint64_t word)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (sorted[middle] < word)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
