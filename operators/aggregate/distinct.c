/* Counting distinct values: exactly, in a map, or by HyperLogLog. Values are equal as keys are. */
#include <xxhash.h>

#include "operators/aggregate/fold.h"
#include "operators/aggregate/words.h"

/* `word` is room for a number. */
static spate_string identity_of(const spate_column *column, uint32_t row, uint64_t *word)
{
    if (spate_type_has_text(column->type))
        return spate_column_string(column, row);
    if (column->type == SPATE_FLOAT)
        *word = word_of_float(column->floats[row]);
    else
        *word = column->type == SPATE_BOOL ? column->bools[row] : (uint64_t)column->ints[row];
    return (spate_string){(const char *)word, sizeof *word};
}

/* ---- Exactly ---- */

struct value_set {
    _Alignas(8) spate_map values;
};

static int set_insert(spate_task *task, struct value_set *set, spate_string value)
{
    /* Looking first keeps a known value out of the next checkpoint. */
    return spate_map_get(task, &set->values, value).data || spate_map_put(task, &set->values, value, 0)
               ? SPATE_OK
               : SPATE_FAILED;
}

static int set_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    uint64_t word;
    return set_insert(fold->task, accumulator, identity_of(fold->argument, row, &word));
}

static int set_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                      struct aggregate_value *value)
{
    (void)aggregate;
    const struct value_set *set = accumulator;
    *value = (struct aggregate_value){.integer = spate_map_count(task, &set->values)};
    return SPATE_OK;
}

static int set_merge(spate_task *task, const struct aggregate *aggregate, void *into, const void *from)
{
    (void)aggregate;
    const struct value_set *other = from;
    for (spate_cursor at = {0}; spate_map_next(task, &other->values, &at);)
        if (set_insert(task, into, at.key) != SPATE_OK)
            return SPATE_FAILED;
    return SPATE_OK;
}

static void set_release(spate_task *task, void *accumulator)
{
    struct value_set *set = accumulator;
    spate_map_clear(task, &set->values);
}

DEFINE_UPDATE(set_update, set_add, set_result)

/* ---- HyperLogLog ---- */

enum {
    INDEX_BITS = 14,
    REGISTERS = 1 << INDEX_BITS,
    MAX_RANK = 64 - INDEX_BITS + 1,
    MAX_LISTED_HASHES = 1024,
};

/* A small set is a sorted list of its hashes. One that outgrows that moves to registers. */
struct sketch {
    struct words hashes;
    _Alignas(8) spate_block registers;
};

struct registers {
    uint16_t with_rank[MAX_RANK + 1]; /* how many have each rank, so that a result need not read them all */
    uint8_t ranks[REGISTERS];
};

static const struct registers *registers_view(spate_task *task, const struct sketch *sketch)
{
    spate_string block = spate_block_read(task, sketch->registers);
    if (block.size == sizeof(struct registers))
        return (const struct registers *)block.data;
    spate_give_up(task, "the state of one of its results is damaged");
    return NULL;
}

static int raise_register(spate_task *task, const struct sketch *sketch, uint32_t index, uint8_t rank)
{
    const struct registers *registers = registers_view(task, sketch);
    if (!registers || rank <= registers->ranks[index])
        return registers ? SPATE_OK : SPATE_FAILED;
    uint16_t *with_rank = spate_block_write(task, sketch->registers, 0, sizeof registers->with_rank);
    uint8_t *stored =
        spate_block_write(task, sketch->registers, offsetof(struct registers, ranks) + index, 1);
    if (!with_rank || !stored)
        return SPATE_FAILED;
    with_rank[*stored]--;
    *stored = MIN_OF(rank, MAX_RANK);
    with_rank[*stored]++;
    return SPATE_OK;
}

static int register_hash(spate_task *task, const struct sketch *sketch, uint64_t hash)
{
    uint64_t rest = hash << INDEX_BITS;
    return raise_register(task, sketch, (uint32_t)(hash >> (64 - INDEX_BITS)),
                          (uint8_t)(rest ? __builtin_clzll(rest) + 1 : MAX_RANK));
}

static int move_to_registers(spate_task *task, struct sketch *sketch)
{
    if (spate_block_resize(task, &sketch->registers, sizeof(struct registers)) != SPATE_OK)
        return SPATE_FAILED;
    uint16_t *unranked = spate_block_write(task, sketch->registers, 0, sizeof *unranked);
    const uint64_t *hashes = words_view(task, &sketch->hashes);
    if (!unranked || !hashes)
        return SPATE_FAILED;
    *unranked = REGISTERS;
    for (uint32_t i = 0; i < sketch->hashes.count; i++)
        if (register_hash(task, sketch, hashes[i]) != SPATE_OK)
            return SPATE_FAILED;
    words_clear(task, &sketch->hashes);
    return SPATE_OK;
}

static int sketch_insert(spate_task *task, struct sketch *sketch, uint64_t hash)
{
    if (sketch->registers)
        return register_hash(task, sketch, hash);
    const uint64_t *hashes = words_view(task, &sketch->hashes);
    if (!hashes)
        return SPATE_FAILED;
    uint32_t at = words_search(hashes, sketch->hashes.count, hash);
    if (at < sketch->hashes.count && hashes[at] == hash)
        return SPATE_OK;
    if (sketch->hashes.count < MAX_LISTED_HASHES)
        return words_insert(task, &sketch->hashes, at, hash);
    return move_to_registers(task, sketch) == SPATE_OK ? register_hash(task, sketch, hash) : SPATE_FAILED;
}

static int sketch_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    uint64_t word;
    spate_string value = identity_of(fold->argument, row, &word);
    return sketch_insert(fold->task, accumulator, XXH3_64bits(value.data, value.size));
}

/* Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017), which needs no table of
 * biases. Its term for full registers is left out, as it matters only near 2^64 values. */
static double estimate(const struct registers *registers)
{
    double sum = 0;
    for (int rank = MAX_RANK; rank > 0; rank--)
        sum = (sum + registers->with_rank[rank]) / 2;
    double power = (double)registers->with_rank[0] / REGISTERS, sigma = power, weight = 1;
    while (power > 0x1p-60 && power < 1) {
        power *= power;
        sigma += power * weight;
        weight *= 2;
    }
    return (double)REGISTERS * REGISTERS / (2 * M_LN2 * (sum + REGISTERS * sigma));
}

static int sketch_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                         struct aggregate_value *value)
{
    (void)aggregate;
    const struct sketch *sketch = accumulator;
    *value = (struct aggregate_value){.integer = sketch->hashes.count};
    if (!sketch->registers)
        return SPATE_OK;
    const struct registers *registers = registers_view(task, sketch);
    if (!registers)
        return SPATE_FAILED;
    value->integer = llround(fmax(estimate(registers), MAX_LISTED_HASHES + 1));
    return SPATE_OK;
}

static int sketch_merge(spate_task *task, const struct aggregate *aggregate, void *into, const void *from)
{
    (void)aggregate;
    struct sketch *sketch = into;
    const struct sketch *other = from;
    for (uint32_t i = 0; i < other->hashes.count; i++) {
        const uint64_t *hashes = words_view(task, &other->hashes);
        if (!hashes || sketch_insert(task, sketch, hashes[i]) != SPATE_OK)
            return SPATE_FAILED;
    }
    if (!other->registers)
        return SPATE_OK;
    if (!sketch->registers && move_to_registers(task, sketch) != SPATE_OK)
        return SPATE_FAILED;
    const struct registers *ours = registers_view(task, sketch), *theirs = registers_view(task, other);
    if (!ours || !theirs)
        return SPATE_FAILED;
    for (uint32_t i = 0; i < REGISTERS; i++)
        if (theirs->ranks[i] > ours->ranks[i] &&
            raise_register(task, sketch, i, theirs->ranks[i]) != SPATE_OK)
            return SPATE_FAILED;
    return SPATE_OK;
}

static void sketch_release(spate_task *task, void *accumulator)
{
    struct sketch *sketch = accumulator;
    words_clear(task, &sketch->hashes);
    spate_block_resize(task, &sketch->registers, 0);
}

DEFINE_UPDATE(sketch_update, sketch_add, sketch_result)

const struct aggregate_function distinct_functions[] = {
    {"count_distinct", NUMBERS | ORDERED_TEXTS, SPATE_INT, sizeof(struct value_set), OWNS_BLOCKS, set_update,
     set_result, set_merge, set_release},
    {"approx_count_distinct", NUMBERS | ORDERED_TEXTS, SPATE_INT, sizeof(struct sketch), OWNS_BLOCKS,
     sketch_update, sketch_result, sketch_merge, sketch_release},
    {0},
};
