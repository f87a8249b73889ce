#include "engine/operator/spread.h"

#include <pthread.h>

#include "engine/base/clock.h"
#include "engine/operator/hot_keys.h"

#define AGEING_INTERVAL_NS (250 * MILLISECOND_NS)

enum {
    GROUP_SAMPLES_PER_SECOND = 4000,
    KEY_SAMPLES_PER_SECOND = 1000,
};

struct spread {
    struct key_space space;
    struct key_batch *key; /* of one sample */
    bool has_time;
    int64_t aged_at_ns;

    pthread_mutex_t lock; /* guards changes to the rest, but for what tally_pass changes */
    uint32_t *holds, hold_count;
    /* These differ where rows are combined. A partial is one row's work, but may stand for many. */
    struct tally work, rows;
    struct hot_keys hot_keys; /* among `rows` */
};

struct spread *spread_new(struct key_space space, uint64_t seed)
{
    struct spread *spread = memory_new(1, sizeof *spread);
    spread->space = space;
    spread->holds = memory_new(space.group_count, sizeof *spread->holds);
    pthread_mutex_init(&spread->lock, NULL);
    tally_init(&spread->work, space.group_count, GROUP_SAMPLES_PER_SECOND, seed);
    tally_init(&spread->rows, space.group_count, KEY_SAMPLES_PER_SECOND, ~seed);
    return spread;
}

void spread_free(struct spread *spread)
{
    if (spread->key)
        key_batch_fini(spread->key);
    free(spread->key);
    free(spread->holds);
    tally_fini(&spread->work);
    tally_fini(&spread->rows);
    pthread_mutex_destroy(&spread->lock);
    free(spread);
}

void spread_hold(struct spread *spread, uint32_t group)
{
    pthread_mutex_lock(&spread->lock);
    spread->holds[group]++;
    spread->hold_count++;
    pthread_mutex_unlock(&spread->lock);
}

void spread_release(struct spread *spread, uint32_t group)
{
    pthread_mutex_lock(&spread->lock);
    tally_drop(&spread->work, spread->space.group_count, 1.0 / spread->hold_count--);
    if (--spread->holds[group] == 0) {
        tally_drop(&spread->work, group, 1);
        tally_drop(&spread->rows, group, 1);
        hot_keys_drop_group(&spread->hot_keys, group);
    }
    pthread_mutex_unlock(&spread->lock);
}

void spread_restart(struct spread *spread)
{
    pthread_mutex_lock(&spread->lock);
    tally_clear(&spread->work);
    tally_clear(&spread->rows);
    hot_keys_scale(&spread->hot_keys, 0);
    pthread_mutex_unlock(&spread->lock);
}

static struct key_sample take_sample(struct spread *spread, const struct plan_input *input,
                                     const spate_batch *batch, uint32_t row)
{
    if (!spread->key)
        spread->key = memory_new(1, sizeof *spread->key);
    key_batch_fill_row(spread->key, &spread->space, batch, row, input->key, input->key_count);
    struct key_sample sample = {input, batch, row, spread->key->hashes[0], spread->key->groups[0]};
    if (input->grouping == GROUPING_PARTIAL_KEY && !spread->holds[sample.group])
        sample.group = key_second_group(&spread->space, sample.hash);
    return sample;
}

static void sample_work(struct spread *spread, const struct plan_input *input, const spate_batch *batch)
{
    while (spread->work.skip < batch->rows) {
        struct key_sample sample = take_sample(spread, input, batch, (uint32_t)spread->work.skip);
        pthread_mutex_lock(&spread->lock);
        tally_add_sample(&spread->work, sample.group);
        pthread_mutex_unlock(&spread->lock);
    }
    tally_pass(&spread->work, batch->rows);
}

static void sample_key(struct spread *spread, const struct plan_input *input, const spate_batch *batch,
                       uint32_t row)
{
    struct key_sample sample = take_sample(spread, input, batch, row);
    pthread_mutex_lock(&spread->lock);
    hot_keys_add(&spread->hot_keys, &sample, tally_add_sample(&spread->rows, sample.group));
    pthread_mutex_unlock(&spread->lock);
}

static void sample_keys_of_partials(struct spread *spread, const struct plan_input *input,
                                    const spate_batch *batch)
{
    const int64_t *counts = batch->columns[batch->width - PARTIAL_EXTRA_FIELDS + PARTIAL_ROWS]->ints;
    uint64_t rows = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        rows += (uint32_t)counts[row];
        while (spread->rows.skip < rows)
            sample_key(spread, input, batch, row);
    }
    tally_pass(&spread->rows, rows);
}

void spread_sample(struct spread *spread, const struct plan_input *input, const spate_batch *batch)
{
    if (!input_is_spread_by_key(input))
        return;
    sample_work(spread, input, batch);
    if (input_has_partials(input, batch)) {
        sample_keys_of_partials(spread, input, batch);
        return;
    }
    while (spread->rows.skip < batch->rows)
        sample_key(spread, input, batch, (uint32_t)spread->rows.skip);
    tally_pass(&spread->rows, batch->rows);
}

void spread_count(struct spread *spread, uint32_t group, uint64_t rows)
{
    bool is_any = group == SPREAD_ANY_GROUP;
    if (rows == 0 || (is_any ? spread->hold_count : spread->holds[group]) == 0)
        return;
    pthread_mutex_lock(&spread->lock);
    tally_add_rows(&spread->work, is_any ? spread->space.group_count : group, rows);
    pthread_mutex_unlock(&spread->lock);
}

void spread_pass_time(struct spread *spread, int64_t now_ns)
{
    if (!spread->has_time)
        spread->aged_at_ns = now_ns;
    spread->has_time = true;
    int64_t elapsed_ns = now_ns - spread->aged_at_ns;
    if (elapsed_ns < AGEING_INTERVAL_NS)
        return;
    spread->aged_at_ns = now_ns;
    pthread_mutex_lock(&spread->lock);
    tally_age(&spread->work, elapsed_ns);
    hot_keys_scale(&spread->hot_keys, tally_age(&spread->rows, elapsed_ns));
    pthread_mutex_unlock(&spread->lock);
}

static void describe_groups(const struct spread *spread, struct arena *arena,
                            Spate__TaskMetrics__Spread *described)
{
    const double *weights = spread->work.weights;
    uint32_t group_count = spread->space.group_count, most = MIN_OF(group_count, spread->hold_count);
    double common = weights[group_count], total = common;
    for (uint32_t group = 0; group < group_count; group++)
        total += spread->holds[group] ? weights[group] : 0;
    if (total > 0)
        described->samples = (float)tally_samples(&spread->work);
    else
        common = total = 1;
    described->groups = arena_new(arena, most, sizeof *described->groups);
    described->shares = arena_new(arena, most, sizeof *described->shares);
    for (uint32_t group = 0; group < group_count; group++) {
        if (!spread->holds[group])
            continue;
        double weight = weights[group] + common * spread->holds[group] / spread->hold_count;
        described->groups[described->n_groups++] = group;
        described->shares[described->n_shares++] = (float)(weight / total);
    }
}

Spate__TaskMetrics__Spread *spread_describe(struct spread *spread, struct arena *arena)
{
    Spate__TaskMetrics__Spread *described = arena_new(arena, 1, sizeof *described);
    spate__task_metrics__spread__init(described);
    pthread_mutex_lock(&spread->lock);
    describe_groups(spread, arena, described);
    hot_keys_describe(&spread->hot_keys, &spread->rows, arena, described);
    pthread_mutex_unlock(&spread->lock);
    return described;
}
