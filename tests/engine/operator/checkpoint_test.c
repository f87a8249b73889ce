/* What operators see of checkpoints: acks, migration, and how much of their state is written. */
#include "tests/support/harness.h"
#include "tests/support/suite.h"

static struct simulation *begin(const char *topology, const spate_operator *own,
                                const struct backup *savepoint)
{
    return harness_begin(&(struct simulation_config){.topology = topology,
                                                     .operators = (const spate_operator *[]){own, NULL},
                                                     .max_delay_ns = MILLISECOND_NS,
                                                     .has_disk = true,
                                                     .max_disk_ns = 50 * MILLISECOND_NS,
                                                     .backup = savepoint,
                                                     .is_savepoint = savepoint != NULL});
}

/* ---- Acking ---- */

#define FROM_QUEUE "operators:\n  queue: {use: queue}\n  out: {use: discard, from: queue}\n"

enum {
    MESSAGES = 3 * SPATE_MAX_PENDING
};

static struct {
    uint64_t emitted, acked, failed, most_pending;
} queue;

static int queue_next(spate_task *task)
{
    if (queue.emitted == MESSAGES)
        return SPATE_END;
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(row, 0, (int64_t)queue.emitted);
    queue.most_pending = MAX_OF(queue.most_pending, queue.emitted + 1 - queue.acked);
    return spate_emit_with_id(row, queue.emitted++);
}

static void queue_ack(spate_task *task, uint64_t id)
{
    (void)task;
    ASSERT_THAT(id == queue.acked, "an ack came out of order");
    queue.acked++;
}

static void queue_fail(spate_task *task, uint64_t id)
{
    (void)task;
    ASSERT_THAT(id == queue.acked + queue.failed, "an id failed out of order");
    queue.failed++;
}

SPATE_SPOUT(queue, .outputs = "id: int", .next_tuple = queue_next, .ack = queue_ack, .fail = queue_fail);

static struct simulation *begin_acking(const char *topology)
{
    memset(&queue, 0, sizeof queue);
    return begin(topology, &spate_operator_queue, NULL);
}

START_TEST(a_filling_window_asks_for_a_checkpoint_at_once)
{
    const struct outcome *outcome = harness_finish(begin_acking("checkpoint: 1h\n" FROM_QUEUE));
    ck_assert_uint_eq(queue.acked, MESSAGES);
    ck_assert_uint_eq(queue.failed, 0);
    ck_assert_uint_eq(queue.most_pending, SPATE_MAX_PENDING);
    ck_assert_int_lt(outcome->elapsed_ns, 10 * SECOND_NS);
}
END_TEST

START_TEST(without_a_stored_checkpoint_the_window_closes_and_its_ids_fail)
{
    struct simulation *simulation = begin_acking(FROM_QUEUE);
    simulation_fill_disk(simulation, 3600 * SECOND_NS);
    ck_assert(!simulation_run(simulation, 60 * SECOND_NS));
    ck_assert_uint_eq(queue.emitted, SPATE_MAX_PENDING);
    job_stop(simulation_job(simulation), simulation_now(simulation));
    ASSERT_CONTAINS(harness_finish(simulation)->error.message, "cannot store a checkpoint");
    ck_assert_uint_eq(queue.acked, 0);
    ck_assert_uint_eq(queue.failed, SPATE_MAX_PENDING);
}
END_TEST

START_TEST(with_checkpoints_off_ids_are_acked_as_they_are_emitted)
{
    harness_finish(begin_acking("checkpoint: off\n" FROM_QUEUE));
    ck_assert_uint_eq(queue.acked, MESSAGES);
    ck_assert_uint_le(queue.most_pending, SPATE_BATCH_ROWS);
}
END_TEST

/* ---- Migration. Each key counts its rows, adds a byte to its tail for each, and reports on a timer. ---- */

#define COUNTING(tasks)                                                               \
    "operators:\n"                                                                    \
    "  rows: {use: generate, with: {count: 1000, rate: 100, fields: {k: n % 10}}}\n"  \
    "  count: {use: counter, from: rows, key: [k], parallelism: " #tasks "}\n"        \
    "  right: {use: filter, from: count, with: {where: rows = 100 and tail = 100}}\n" \
    "  out: {use: discard, from: right}\n"

struct wide_count {
    int64_t padding, rows;
};

static uint32_t migrated_keys;

static int grow_tail(spate_task *task)
{
    return spate_tail_resize(task, spate_tail(task).size + 1) ? SPATE_OK : SPATE_FAILED;
}

static int count_narrowly(spate_task *task, const spate_tuple *in)
{
    (void)in;
    ++*(int32_t *)spate_state(task, sizeof(int32_t));
    spate_timer_set(task, SPATE_EVENT_TIME, 1);
    return grow_tail(task);
}

/* It sets no timer, so only those that it inherits can fire. */
static int count_widely(spate_task *task, const spate_tuple *in)
{
    (void)in;
    ((struct wide_count *)spate_state(task, sizeof(struct wide_count)))->rows++;
    return grow_tail(task);
}

static int report(spate_task *task, spate_clock clock, int64_t time)
{
    (void)clock, (void)time;
    const struct wide_count *count = spate_state(task, sizeof *count);
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(row, 0, count->rows);
    spate_put_int(row, 1, (int64_t)spate_tail(task).size);
    return spate_emit(row);
}

static int widen(spate_task *task, uint32_t old_version, spate_string old_state, spate_string old_tail)
{
    int32_t rows;
    ASSERT_THAT(old_version == 1 && old_state.size == sizeof rows, "it was given another state");
    memcpy(&rows, old_state.data, sizeof rows);
    ((struct wide_count *)spate_state(task, sizeof(struct wide_count)))->rows = rows;
    migrated_keys++;
    return spate_tail_resize(task, old_tail.size) ? SPATE_OK : SPATE_FAILED;
}

SPATE_BOLT(counter, .outputs = "rows: int, tail: int", .execute = count_narrowly, .on_timer = report,
           .state_version = 1);

static const struct outcome *upgrade(uint32_t version, bool migrates)
{
    struct simulation *simulation = begin(COUNTING(2), &spate_operator_counter, NULL);
    ck_assert(!simulation_run(simulation, 5 * SECOND_NS));
    job_stop(simulation_job(simulation), simulation_now(simulation));
    ck_assert(simulation_run(simulation, 5 * SECOND_NS));
    struct backup *savepoint = simulation_backup(simulation);
    harness_finish(simulation);

    spate_operator newer = spate_operator_counter;
    newer.execute = count_widely;
    newer.state_version = version;
    newer.migrate = migrates ? widen : NULL;
    migrated_keys = 0;
    simulation = begin(COUNTING(3), &newer, savepoint);
    backup_free(savepoint);
    /* The checkpoints from now on must have the new version. */
    if (!simulation_run(simulation, 500 * MILLISECOND_NS))
        simulation_kill_runner(simulation, 0);
    return harness_finish(simulation);
}

START_TEST(state_is_migrated_once_with_its_tails_and_timers)
{
    const struct outcome *outcome = upgrade(2, true);
    ck_assert_str_eq(outcome->error.message, "");
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), 1);
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 10);
    ck_assert_uint_eq(migrated_keys, 10);
}
END_TEST

START_TEST(another_version_without_migrate_is_refused)
{
    const struct outcome *outcome = upgrade(2, false);
    ASSERT_CONTAINS(outcome->error.message, "'count'");
    ASSERT_CONTAINS(outcome->error.message, "it has version 1, not 2, and there is no `migrate`");
}
END_TEST

START_TEST(another_size_under_the_same_version_is_refused)
{
    const struct outcome *outcome = upgrade(1, true);
    ASSERT_CONTAINS(outcome->error.message, "'count'");
    ASSERT_CONTAINS(outcome->error.message, "state_version");
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), 0);
}
END_TEST

/* ---- How much is written ---- */

START_TEST(only_changes_are_written_and_old_segments_go)
{
    struct simulation *simulation =
        begin("key_groups: 64\n"
              "operators:\n"
              "  rows: {use: generate, with: {fields: {k: n % 200000},\n"
              "         phases: [{rate: 2000000, for: 100ms}, {rate: 100, for: 200s}]}}\n"
              "  count: {use: aggregate, from: rows, key: [k], with: {compute: {n: count()}, emit: end}}\n",
              NULL, NULL);
    const struct disk_totals *disk = simulation_disk(simulation);
    ck_assert(!simulation_run(simulation, 1900 * MILLISECOND_NS));
    uint64_t state_bytes = disk->peak_bytes;
    ck_assert_uint_gt(state_bytes, 200000 * 16);
    ck_assert(!simulation_run(simulation, 8 * SECOND_NS));
    struct disk_totals before = *disk;
    ck_assert(!simulation_run(simulation, 100 * SECOND_NS));
    ck_assert_uint_eq(disk->checkpoints - before.checkpoints, 100);
    ck_assert_uint_lt((disk->written_bytes - before.written_bytes) / 100, state_bytes / 10);
    ck_assert_uint_lt(disk->peak_bytes, 5 * state_bytes / 2);
    ck_assert_uint_lt(job_checkpoint(simulation_job(simulation))->n_segments, 100);

    simulation_kill_runner(simulation, 0);
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_int_eq(status_count(outcome->status, "count", "rows_in"), 220000);
    ck_assert_int_eq(status_count(outcome->status, "count", "rows_out"), 200000);
}
END_TEST

/* Returns the size of the last checkpoint, which is the only one to come after any row. */
static uint64_t bytes_at_end(const char *bolt)
{
    char topology[512];
    snprintf(
        topology, sizeof topology,
        "checkpoint: 1h\n"
        "operators:\n"
        "  rows: {use: generate, time: {field: t}, with: {count: 20000, fields: {k: n, t: from_epoch(0)}}}\n"
        "  bolt: {key: k, %s}\n",
        bolt);
    struct simulation *simulation = begin(topology, NULL, NULL);
    ck_assert(simulation_run(simulation, 600 * SECOND_NS));
    uint64_t bytes = simulation_disk(simulation)->peak_bytes;
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "bolt", "rows_out"), 20000);
    return bytes;
}

START_TEST(the_last_checkpoint_holds_keys_but_not_the_room_that_they_left)
{
    ck_assert_uint_gt(bytes_at_end("use: aggregate, from: rows, with: {compute: {n: count()}}"), 20000 * 16);
    ck_assert_uint_lt(
        bytes_at_end("use: aggregate, from: rows, with: {compute: {n: count()}, window: {tumble: 1h}}"),
        2000);
    ck_assert_uint_lt(
        bytes_at_end("use: join, from: [rows, {op: rows, prefix: b_}], with: {within: forever, ttl: 1d}"),
        2000);
}
END_TEST

START_TEST(an_idle_topology_writes_nothing)
{
    struct simulation *simulation = begin("operators:\n"
                                          "  rows: {use: generate, with: {count: 2, rate: 0.01}}\n"
                                          "  out: {use: discard, from: rows}\n",
                                          NULL, NULL);
    ck_assert(!simulation_run(simulation, 5 * SECOND_NS));
    struct disk_totals before = *simulation_disk(simulation);
    ck_assert(!simulation_run(simulation, 60 * SECOND_NS));
    ck_assert_uint_eq(simulation_disk(simulation)->checkpoints, before.checkpoints);
    ck_assert_uint_eq(simulation_disk(simulation)->written_bytes, before.written_bytes);
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "out", "rows_in"), 2);
}
END_TEST

TEST_SUITE("checkpoint", a_filling_window_asks_for_a_checkpoint_at_once,
           without_a_stored_checkpoint_the_window_closes_and_its_ids_fail,
           with_checkpoints_off_ids_are_acked_as_they_are_emitted,
           state_is_migrated_once_with_its_tails_and_timers, another_version_without_migrate_is_refused,
           another_size_under_the_same_version_is_refused, only_changes_are_written_and_old_segments_go,
           the_last_checkpoint_holds_keys_but_not_the_room_that_they_left, an_idle_topology_writes_nothing)
