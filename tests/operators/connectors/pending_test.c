/* A sink made of pending.h, and a service that keeps a marker for each lane, under rescales and faults. */
#include "operators/connectors/common/pending.h"

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    ROWS = 20000,
    KEYS = 50,
    SEEDS = SEED_COUNT(30),
};

#define NUMBERS_INTO(settings)                                                               \
    "operators:\n"                                                                           \
    "  rows: {use: generate, with: {count: 20000, rate: 1000, fields: {n: n, k: n % 50}}}\n" \
    "  out: {use: sink, from: rows, " settings "}\n"

static struct {
    struct marker {
        uint64_t run, lane, written;
    } * markers;
    size_t marker_count;
    uint8_t copies[ROWS];
    int64_t next_of_key[KEYS];
    uint32_t rows, repeated_chunks, disordered_rows;
    uint32_t most_rows_at_once;
    bool has_large_records;
} service;

static void reset_service(void)
{
    free(service.markers);
    memset(&service, 0, sizeof service);
}

static struct marker *marker_of(const struct pending_chunk *chunk)
{
    for (struct marker *marker = service.markers; marker != service.markers + service.marker_count;
         marker++) {
        if (marker->run == chunk->run && marker->lane == chunk->lane)
            return marker;
    }
    struct marker *marker = ARRAY_PUSH(service.markers, service.marker_count);
    *marker = (struct marker){chunk->run, chunk->lane, 0};
    return marker;
}

static void take_chunk(const struct pending_chunk *chunk)
{
    struct marker *marker = marker_of(chunk);
    if (chunk->first + chunk->count <= marker->written) {
        service.repeated_chunks++;
        return;
    }
    ASSERT_THAT(chunk->first == marker->written, "a lane has a gap or an overlap");
    for (spate_string rest = chunk->records, record; pending_next_record(&rest, &record); marker->written++) {
        int64_t n;
        memcpy(&n, record.data, sizeof n);
        service.rows++;
        service.copies[n]++;
        service.disordered_rows += n < service.next_of_key[n % KEYS];
        service.next_of_key[n % KEYS] = n;
    }
    ASSERT_THAT(marker->written == chunk->first + chunk->count, "a chunk has the wrong count");
}

static int write_chunks(spate_task *task, const struct pending_chunk *chunks, size_t count)
{
    if (spate_sleep(task, 20 * MILLISECOND_NS))
        return SPATE_FAILED;
    uint32_t rows_before = service.rows;
    for (size_t i = 0; i < count; i++)
        take_chunk(&chunks[i]);
    service.most_rows_at_once = MAX_OF(service.most_rows_at_once, service.rows - rows_before);
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    pending_init(task, spate_context(task), write_chunks, 1);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    pending_fini(spate_context(task));
}

static int execute(spate_task *task, const spate_tuple *in)
{
    static int64_t record[1024];
    record[0] = spate_get_int(in, 0);
    return pending_add(task, spate_context(task), in->row,
                       spate_bytes(record, service.has_large_records ? sizeof record : sizeof *record));
}

static int flush(spate_task *task)
{
    return pending_flush(task, spate_context(task));
}

static int checkpoint(spate_task *task, uint64_t number)
{
    return pending_checkpoint(task, spate_context(task), number);
}

static int commit(spate_task *task, uint64_t number)
{
    return pending_commit(task, spate_context(task), number);
}

SPATE_BOLT(sink, .context_size = sizeof(struct pending_output), .prepare = prepare, .cleanup = cleanup,
           .execute = execute, .flush = flush, .checkpoint = checkpoint, .commit = commit);

static struct simulation_config cluster(const char *topology, uint64_t seed)
{
    static const spate_operator *const operators[] = {&spate_operator_sink, NULL};
    return (struct simulation_config){.topology = topology,
                                      .operators = operators,
                                      .seed = seed,
                                      .workers = 3,
                                      .max_delay_ns = 5 * MILLISECOND_NS,
                                      .has_disk = true,
                                      .max_disk_ns = 200 * MILLISECOND_NS};
}

static void finish_with_each_row_once(struct simulation *simulation, uint64_t seed)
{
    const struct outcome *outcome = harness_finish(simulation);
    ASSERT_OK(outcome->error.code, &outcome->error);
    for (int n = 0; n < ROWS; n++)
        ASSERT_THAT(service.copies[n] == 1, "seed %d: row %d came %d times", (int)seed, n, service.copies[n]);
}

static void disturb(struct simulation *simulation, uint64_t *random)
{
    struct error error;
    uint64_t choice = random_below(random, 6);
    if (choice < 3)
        ASSERT_OK(simulation_scale(simulation, "out", 1 + (uint32_t)random_below(random, 4), &error), &error);
    else if (choice < 5)
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "out"));
    else
        simulation_fill_disk(simulation, SECOND_NS);
}

static void run_disturbed(const char *topology, bool keeps_order)
{
    uint32_t repeated_chunks = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct simulation_config config = cluster(topology, seed);
        struct simulation *simulation = harness_begin(&config);
        for (uint64_t random = seed; simulation_now(simulation) < 12 * SECOND_NS;) {
            simulation_run(simulation, SECOND_NS + (int64_t)random_below(&random, SECOND_NS));
            disturb(simulation, &random);
        }
        finish_with_each_row_once(simulation, seed);
        ASSERT_THAT(!keeps_order || service.disordered_rows == 0, "seed %d: a key lost its order", (int)seed);
        repeated_chunks += service.repeated_chunks;
        reset_service();
    }
    ck_assert_uint_gt(repeated_chunks, 0);
}

START_TEST(keyed_rows_arrive_once_and_in_order)
{
    run_disturbed(NUMBERS_INTO("key: [k], parallelism: 2"), true);
}
END_TEST

START_TEST(rows_with_no_key_arrive_once)
{
    run_disturbed(NUMBERS_INTO("parallelism: 2"), false);
}
END_TEST

START_TEST(a_savepoint_brings_its_rows_whether_or_not_they_were_written)
{
    for (int waits = 0; waits < 2; waits++) {
        struct error error;
        struct simulation_config config = cluster("checkpoint: 1h\n" NUMBERS_INTO("key: [k]"), 1);
        struct simulation *simulation = harness_begin(&config);
        simulation_run(simulation, 5 * SECOND_NS);
        ASSERT_OK(simulation_checkpoint(simulation, &error), &error);
        struct backup *backup = simulation_backup(simulation);
        simulation_run(simulation, waits * SECOND_NS);
        job_stop(simulation_job(simulation), simulation_now(simulation));
        job_stop(simulation_job(simulation), simulation_now(simulation));
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "out"));
        harness_finish(simulation);
        ck_assert_int_eq(service.rows > 0, waits);

        config = cluster("checkpoint: off\n" NUMBERS_INTO("key: [k], parallelism: 3"), 2);
        config.backup = backup;
        config.is_savepoint = true;
        finish_with_each_row_once(harness_begin(&config), 2);
        ck_assert_uint_eq(service.disordered_rows, 0);
        backup_free(backup);
        reset_service();
    }
}
END_TEST

START_TEST(without_checkpoints_nothing_is_held_back)
{
    struct simulation_config config = cluster(NUMBERS_INTO("key: [k]"), 1);
    config.has_disk = false;
    struct simulation *simulation = harness_begin(&config);
    simulation_run(simulation, 5 * SECOND_NS);
    ck_assert_uint_gt(service.rows, 4500);
    finish_with_each_row_once(simulation, 1);
    reset_service();
}
END_TEST

START_TEST(a_disk_that_is_slower_than_the_input_holds_that_back)
{
    struct simulation_config config = cluster("checkpoint: 1h\n"
                                              "operators:\n"
                                              "  rows: {use: generate, with: {count: 20000, rate: 10000}}\n"
                                              "  out: {use: sink, from: rows, parallelism: 1}\n",
                                              1);
    config.max_disk_ns = SECOND_NS / 4;
    config.max_turn_ns = 10 * MILLISECOND_NS; /* or most of the input would fit ahead of a barrier */
    service.has_large_records = true;
    finish_with_each_row_once(harness_begin(&config), 1);
    ck_assert_uint_lt(service.most_rows_at_once, ROWS / 5);
    reset_service();
}
END_TEST

TEST_SUITE("pending", a_disk_that_is_slower_than_the_input_holds_that_back,
           keyed_rows_arrive_once_and_in_order, rows_with_no_key_arrive_once,
           a_savepoint_brings_its_rows_whether_or_not_they_were_written,
           without_checkpoints_nothing_is_held_back)
