/* Recent rows by key group, estimated from a sample.
 *
 * Each row is picked with the same chance, whatever its place in a batch, and then stands for `stride` rows.
 * The stride follows the rate of rows, so the work does not. */
#ifndef ENGINE_OPERATOR_TALLY_H
#define ENGINE_OPERATOR_TALLY_H

#include "engine/base/common.h"

struct tally {
    double *weights; /* by group, and after them that of the rows which have none */
    uint32_t group_count;
    double total, squares; /* of the samples' weights */

    uint32_t samples_per_second;
    double stride;
    uint64_t skip; /* how many rows come before the next sample */
    uint64_t random;

    /* Since it last aged. */
    uint64_t rows, samples;
    uint32_t samples_at_stride;
};

void tally_init(struct tally *tally, uint32_t group_count, uint32_t samples_per_second, uint64_t seed);
void tally_fini(struct tally *tally);

/* Adds the row at `skip`, moves that on to the next sample, and returns the row's weight. */
double tally_add_sample(struct tally *tally, uint32_t group);

/* Once `skip` lies beyond these rows. */
static inline void tally_pass(struct tally *tally, uint64_t rows)
{
    tally->skip -= rows;
    tally->rows += rows;
}

/* For rows whose group is known without sampling. */
void tally_add_rows(struct tally *tally, uint32_t group, uint64_t rows);

/* Forgets this part, from 0 to 1, of a group's rows. */
void tally_drop(struct tally *tally, uint32_t group, double part);
void tally_clear(struct tally *tally);

/* Fades the weights and sets a new stride. It returns what the weights were multiplied by. */
double tally_age(struct tally *tally, int64_t elapsed_ns);

/* How many samples of equal weight would be as telling. */
double tally_samples(const struct tally *tally);

#endif
