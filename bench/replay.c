/* Linked in place of operators/builtins.c, this gives `spate run` two more operators, which time what lies
 * between them. In a library, the engine would check each batch that they emit, and that takes longer than a
 * filter. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <xxhash.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/data/batch.h"
#include "operators/builtins.h"

/* ---- Time on the processor ---- */

static _Atomic clockid_t consumer_clock;
static _Atomic int64_t process_start_ns, consumer_start_ns, rows_replayed;

static void start_timing(void)
{
    consumer_start_ns = clock_read_ns(consumer_clock);
    process_start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* ---- replay ---- */

struct recording {
    spate_batch **batches;
    size_t count;
};

static int plan_replay(spate_plan *plan, void *options)
{
    (void)options;
    return spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, spate_plan_input(plan, 0));
}

static int record(spate_task *task, const spate_batch *batch)
{
    struct recording *recording = spate_context(task);
    *ARRAY_PUSH(recording->batches, recording->count) = spate_batch_ref(batch);
    return SPATE_OK;
}

static int play(spate_task *task)
{
    const struct recording *recording = spate_context(task);
    start_timing();
    for (int64_t left = *(const int64_t *)spate_options(task); left > 0; left--) {
        for (size_t i = 0; i < recording->count; i++) {
            rows_replayed += recording->batches[i]->rows;
            if (spate_emit_batch(task, SPATE_DEFAULT_STREAM, spate_batch_ref(recording->batches[i])))
                return SPATE_FAILED;
        }
    }
    return SPATE_OK;
}

static void erase(spate_task *task)
{
    struct recording *recording = spate_context(task);
    for (size_t i = 0; i < recording->count; i++)
        spate_batch_unref(recording->batches[i]);
    free(recording->batches);
}

static const spate_option replay_options[] = {{"times", SPATE_OPTION_INT, .flags = SPATE_OPTION_REQUIRED},
                                              {0}};

SPATE_BOLT(replay, .summary = "Keeps its input, and emits it many times over once it has ended",
           .options = replay_options, .options_size = sizeof(int64_t),
           .context_size = sizeof(struct recording), .plan = plan_replay, .execute_batch = record,
           .finish = play, .cleanup = erase);

/* ---- tally ---- */

struct tally {
    uint64_t rows, checksum;
};

/* The option is how many fields count: all but `partial`. */
static int plan_tally(spate_plan *plan, void *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    *(uint32_t *)options = input->count - (spate_schema_find(input, "partial") >= 0);
    return SPATE_OK;
}

static int share_clock(spate_task *task)
{
    clockid_t clock;
    if (pthread_getcpuclockid(pthread_self(), &clock))
        return spate_give_up(task, "its thread has no clock");
    consumer_clock = clock;
    return SPATE_OK;
}

static int add_to_tally(spate_task *task, const spate_batch *batch)
{
    struct tally *tally = spate_context(task);
    uint32_t width = *(const uint32_t *)spate_options(task);
    for (uint32_t row = 0; row < batch->rows; row++) {
        uint64_t hash = 0;
        for (uint32_t i = 0; i < width; i++) {
            const spate_column *column = batch->columns[i];
            spate_string value = spate_type_has_text(column->type)
                                     ? spate_column_string(column, row)
                                     : spate_bytes(&column->ints[row], sizeof(int64_t));
            hash = XXH3_64bits_withSeed(value.data, value.size, hash);
        }
        tally->checksum += hash;
    }
    tally->rows += batch->rows;
    return SPATE_OK;
}

static int report(spate_task *task)
{
    const struct tally *tally = spate_context(task);
    int64_t consumer_ns = clock_read_ns(consumer_clock) - consumer_start_ns;
    int64_t worker_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - process_start_ns - consumer_ns;
    printf("{\"rows\": %lld, \"results\": %llu, \"checksum\": %llu, \"worker_s\": %f, \"consumer_s\": %f}\n",
           (long long)rows_replayed, (unsigned long long)tally->rows, (unsigned long long)tally->checksum,
           (double)worker_ns / SECOND_NS, (double)consumer_ns / SECOND_NS);
    return SPATE_OK;
}

SPATE_BOLT(tally,
           .summary = "Prints a checksum of ints and text, and the CPU time of its thread and of the others",
           .options_size = sizeof(uint32_t), .context_size = sizeof(struct tally), .plan = plan_tally,
           .prepare = share_clock, .execute_batch = add_to_tally, .finish = report);

extern const spate_operator spate_operator_generate, spate_operator_filter, spate_operator_aggregate,
    spate_operator_join, spate_operator_encrypt, spate_operator_decrypt, spate_operator_access;

const spate_operator *const builtin_operators[] = {&spate_operator_generate,  &spate_operator_filter,
                                                   &spate_operator_aggregate, &spate_operator_join,
                                                   &spate_operator_encrypt,   &spate_operator_decrypt,
                                                   &spate_operator_access,    &spate_operator_replay,
                                                   &spate_operator_tally,     NULL};
