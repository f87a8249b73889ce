/* Percentiles as SQL's percentile_cont gives them: exactly, from two heaps, or from a histogram. */
#include "operators/aggregate/fold.h"
#include "operators/aggregate/words.h"

static uint64_t word_at(const spate_column *column, uint32_t row)
{
    return word_of_float(column->type == SPATE_FLOAT ? column->floats[row] : (double)column->ints[row]);
}

/* Where the result lies among the sorted values, counting from 0. */
static double position_in(const struct aggregate *aggregate, uint64_t count)
{
    return aggregate->fraction * (double)(count - 1);
}

static double interpolate(double below, double above, double position)
{
    double share = position - floor(position);
    if (share == 0 || below == above)
        return below;
    return isfinite(above - below) ? below + (above - below) * share : below * (1 - share) + above * share;
}

/* ---- Exactly ---- */

/* Two max-heaps, on top of which lie the values on either side of the position. So a row costs O(log n), and
 * a result O(1). The words of `above` are inverted. */
struct halves {
    struct words below, above;
};

static int heap_push(spate_task *task, struct words *heap, uint64_t word)
{
    uint32_t at = heap->count;
    const uint64_t *words = words_insert(task, heap, at, word) == SPATE_OK ? words_view(task, heap) : NULL;
    if (!words)
        return SPATE_FAILED;
    for (; at > 0 && words[(at - 1) / 2] < word; at = (at - 1) / 2)
        if (words_set(task, heap, at, words[(at - 1) / 2]) != SPATE_OK)
            return SPATE_FAILED;
    return words_set(task, heap, at, word);
}

/* Exchanges `word` for the heap's top, if that is greater. */
static int heap_exchange(spate_task *task, const struct words *heap, uint64_t *word)
{
    const uint64_t *words = words_view(task, heap);
    if (!words || heap->count == 0 || words[0] <= *word)
        return words ? SPATE_OK : SPATE_FAILED;
    uint64_t sinking = *word;
    *word = words[0];
    uint32_t at = 0;
    for (uint32_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && words[child + 1] > words[child];
        if (words[child] <= sinking)
            break;
        if (words_set(task, heap, at, words[child]) != SPATE_OK)
            return SPATE_FAILED;
    }
    return words_set(task, heap, at, sinking);
}

/* One heap is due to grow. The value passes through the other, and what comes out of that joins it. */
static int halves_insert(spate_task *task, const struct aggregate *aggregate, struct halves *halves,
                         uint64_t word)
{
    uint64_t count = (uint64_t)halves->below.count + halves->above.count + 1;
    bool grows_below = halves->below.count <= (uint64_t)position_in(aggregate, count);
    word = grows_below ? ~word : word;
    if (heap_exchange(task, grows_below ? &halves->above : &halves->below, &word) != SPATE_OK)
        return SPATE_FAILED;
    return heap_push(task, grows_below ? &halves->below : &halves->above, ~word);
}

static int halves_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    return halves_insert(fold->task, fold->aggregate, accumulator, word_at(fold->argument, row));
}

static int halves_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                         struct aggregate_value *value)
{
    const struct halves *halves = accumulator;
    const uint64_t *below = words_view(task, &halves->below), *above = words_view(task, &halves->above);
    if (!below || !above)
        return SPATE_FAILED;
    *value = (struct aggregate_value){.is_null = halves->below.count == 0};
    if (!value->is_null)
        value->real =
            interpolate(float_of_word(*below), float_of_word(halves->above.count ? ~*above : *below),
                        position_in(aggregate, (uint64_t)halves->below.count + halves->above.count));
    return SPATE_OK;
}

static int halves_merge(spate_task *task, const struct aggregate *aggregate, void *into, const void *from)
{
    const struct halves *other = from;
    for (int is_above = 0; is_above < 2; is_above++) {
        const struct words *heap = is_above ? &other->above : &other->below;
        for (uint32_t i = 0; i < heap->count; i++) {
            const uint64_t *words = words_view(task, heap);
            if (!words || halves_insert(task, aggregate, into, is_above ? ~words[i] : words[i]) != SPATE_OK)
                return SPATE_FAILED;
        }
    }
    return SPATE_OK;
}

static void halves_release(spate_task *task, void *accumulator)
{
    struct halves *halves = accumulator;
    words_clear(task, &halves->below);
    words_clear(task, &halves->above);
}

DEFINE_UPDATE(halves_update, halves_add, halves_result)

/* ---- From a histogram ----
 * Its buckets have a bounded relative width, as those of DDSketch do. A bucket is a float's sign, its
 * exponent and 6 bits of its fraction, so its middle is within 1/128 of its values, and no logarithm is
 * needed. */

#define COUNT_MASK ((UINT64_C(1) << 46) - 1)

struct histogram {
    struct words buckets; /* sorted; each has its count in the bits that do not name it */
    uint64_t count;
    uint64_t least, most;
};

static int histogram_count(spate_task *task, struct histogram *histogram, uint64_t word, uint64_t count)
{
    if (count > COUNT_MASK - histogram->count)
        return spate_give_up(task, "approx_percentile takes fewer than 2^46 values for one key");
    const uint64_t *buckets = words_view(task, &histogram->buckets);
    if (!buckets)
        return SPATE_FAILED;
    histogram->count += count;
    uint64_t bucket = word & ~COUNT_MASK;
    uint32_t at = words_search(buckets, histogram->buckets.count, bucket);
    if (at < histogram->buckets.count && (buckets[at] & ~COUNT_MASK) == bucket)
        return words_set(task, &histogram->buckets, at, buckets[at] + count);
    return words_insert(task, &histogram->buckets, at, bucket | count);
}

static void histogram_widen(struct histogram *histogram, uint64_t least, uint64_t most)
{
    histogram->least = histogram->count ? MIN_OF(histogram->least, least) : least;
    histogram->most = MAX_OF(histogram->most, most);
}

static int histogram_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    uint64_t word = word_at(fold->argument, row);
    histogram_widen(accumulator, word, word);
    return histogram_count(fold->task, accumulator, word, 1);
}

/* What stands for the value of this rank, which lies in this bucket. */
static double stand_in(const struct aggregate *aggregate, const struct histogram *histogram, uint64_t bucket,
                       uint64_t rank)
{
    if (rank == 0 || rank + 1 == histogram->count)
        return float_of_word(rank == 0 ? histogram->least : histogram->most);
    bucket &= ~COUNT_MASK;
    bool is_positive = bucket & SIGN_BIT;
    double nearest_zero = float_of_word(is_positive ? bucket : bucket | COUNT_MASK);
    if (nearest_zero == 0 || !isfinite(nearest_zero))
        return nearest_zero;
    uint64_t middle = bucket + COUNT_MASK / 2 + is_positive;
    double value = float_of_word(CLAMP(middle, histogram->least, histogram->most));
    return aggregate->argument_type == SPATE_INT ? trunc(value) : value;
}

static int histogram_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                            struct aggregate_value *value)
{
    const struct histogram *histogram = accumulator;
    const uint64_t *buckets = words_view(task, &histogram->buckets);
    *value = (struct aggregate_value){.is_null = histogram->count == 0};
    if (!buckets || value->is_null)
        return buckets ? SPATE_OK : SPATE_FAILED;
    double position = position_in(aggregate, histogram->count), sides[2];
    uint64_t passed = 0;
    uint32_t at = 0;
    for (int side = 0; side < 2; side++) {
        uint64_t rank = (uint64_t)(side ? ceil(position) : position);
        while (at + 1 < histogram->buckets.count && passed + (buckets[at] & COUNT_MASK) <= rank)
            passed += buckets[at++] & COUNT_MASK;
        sides[side] = stand_in(aggregate, histogram, buckets[at], rank);
    }
    value->real = interpolate(sides[0], sides[1], position);
    return SPATE_OK;
}

static int histogram_merge(spate_task *task, const struct aggregate *aggregate, void *into, const void *from)
{
    (void)aggregate;
    const struct histogram *other = from;
    if (other->count > 0)
        histogram_widen(into, other->least, other->most);
    for (uint32_t i = 0; i < other->buckets.count; i++) {
        const uint64_t *buckets = words_view(task, &other->buckets);
        if (!buckets || histogram_count(task, into, buckets[i], buckets[i] & COUNT_MASK) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static void histogram_release(spate_task *task, void *accumulator)
{
    struct histogram *histogram = accumulator;
    words_clear(task, &histogram->buckets);
}

DEFINE_UPDATE(histogram_update, histogram_add, histogram_result)

const struct aggregate_function percentile_functions[] = {
    {"median", INTS | FLOATS, SPATE_FLOAT, sizeof(struct halves), OWNS_BLOCKS, halves_update, halves_result,
     halves_merge, halves_release},
    {"percentile", INTS | FLOATS, SPATE_FLOAT, sizeof(struct halves), OWNS_BLOCKS | TAKES_FRACTION,
     halves_update, halves_result, halves_merge, halves_release},
    {"approx_percentile", INTS | FLOATS, SPATE_FLOAT, sizeof(struct histogram), OWNS_BLOCKS | TAKES_FRACTION,
     histogram_update, histogram_result, histogram_merge, histogram_release},
    {0},
};
