#include "engine/operator/tally.h"

#include <math.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/base/random.h"

#define HALF_LIFE_NS (3 * SECOND_NS)

enum {
    /* Where rows are few, weights last longer: until this many newer ones have come. */
    HALF_LIFE_SAMPLES = 64,
    /* An old sample counts for at most this many new ones, or a flood would hide the minutes after it. */
    MAX_WEIGHT_IN_STRIDES = 8,
};

void tally_init(struct tally *tally, uint32_t group_count, uint32_t samples_per_second, uint64_t seed)
{
    *tally = (struct tally){.weights = memory_new(group_count + 1, sizeof *tally->weights),
                            .group_count = group_count,
                            .samples_per_second = samples_per_second,
                            .stride = 1,
                            .random = seed};
}

void tally_fini(struct tally *tally)
{
    free(tally->weights);
}

/* The gaps between picks are geometric, so there is no period for keys to fall in step with. */
static uint64_t draw_gap(struct tally *tally)
{
    if (tally->stride <= 1)
        return 0;
    double uniform = (double)((random_next(&tally->random) >> 11) + 1) * 0x1p-53;
    return (uint64_t)(log(uniform) / log1p(-1 / tally->stride));
}

static void add(struct tally *tally, uint32_t group, double weight, uint64_t samples)
{
    tally->weights[group] += weight * (double)samples;
    tally->total += weight * (double)samples;
    tally->squares += weight * weight * (double)samples;
    tally->samples += samples;
}

double tally_add_sample(struct tally *tally, uint32_t group)
{
    double weight = tally->stride;
    add(tally, group, weight, 1);
    /* A surge cannot wait for the next ageing. */
    if (++tally->samples_at_stride >= tally->samples_per_second / 2) {
        tally->stride *= 4;
        tally->samples_at_stride = 0;
    }
    tally->skip += 1 + draw_gap(tally);
    return weight;
}

void tally_add_rows(struct tally *tally, uint32_t group, uint64_t rows)
{
    add(tally, group, 1, rows);
}

void tally_drop(struct tally *tally, uint32_t group, double part)
{
    double dropped = tally->weights[group] * part, left = MAX_OF(tally->total - dropped, 0);
    tally->weights[group] -= dropped;
    tally->squares = left > 0 ? tally->squares * left / tally->total : 0;
    tally->total = left;
}

static void scale(struct tally *tally, double factor)
{
    tally->total = 0;
    for (uint32_t group = 0; group <= tally->group_count; group++) {
        tally->weights[group] *= factor;
        tally->total += tally->weights[group];
    }
    tally->squares *= factor * factor;
}

void tally_clear(struct tally *tally)
{
    scale(tally, 0);
}

double tally_age(struct tally *tally, int64_t elapsed_ns)
{
    double rate = (double)tally->rows * SECOND_NS / (double)elapsed_ns;
    tally->stride = MAX_OF(rate / tally->samples_per_second, 1);
    tally->skip = draw_gap(tally);

    double halvings = MIN_OF((double)elapsed_ns / HALF_LIFE_NS, (double)tally->samples / HALF_LIFE_SAMPLES);
    double factor = exp2(-halvings), most_squares = MAX_WEIGHT_IN_STRIDES * tally->stride * tally->total;
    if (tally->squares * factor > most_squares)
        factor = most_squares / tally->squares;
    scale(tally, factor);
    tally->rows = tally->samples = tally->samples_at_stride = 0;
    return factor;
}

double tally_samples(const struct tally *tally)
{
    return tally->squares > 0 ? tally->total * tally->total / tally->squares : 0;
}
