/* Every kind of join must give what two nested loops give, whatever the disorder, batches, rescales and
 * faults. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/base/buffer.h"
#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    ROWS = 600, /* of each input */
    SPLITS = 3,
    LAG_S = 4,
    NONE = -1,
};

#define RUN_NS (6 * SECOND_NS)
#define TABLE_LOAD_NS (3 * SECOND_NS)

enum method {
    WITHIN,
    WINDOW,
    FOREVER,
    TABLE
};

struct row {
    int key, value; /* or NONE, for null */
    int64_t time;
    bool is_late;
};

struct result {
    int64_t left, right, time, is_late;
};

static struct trial {
    uint64_t seed, random;
    enum method method;
    bool is_left, has_where, is_self;
    int64_t span_ns;
    uint32_t burst[2];
    struct row rows[2][ROWS];
    struct buffer expected, found; /* of results */
    int64_t late_rows, leftover_keys;
} trial;

static uint32_t pick(uint32_t bound)
{
    return random_below(&trial.random, bound);
}

/* A few are longer than a page of state. */
static spate_string text_of(int64_t id)
{
    static char letters[3000];
    for (size_t i = 0; !letters[sizeof letters - 1]; i++)
        letters[i] = (char)('a' + i % 23);
    return (spate_string){letters + id % 23, id % 97 == 0 ? 2500 : (size_t)id % 31};
}

/* ---- A spout that emits one input's rows in bursts, dealt to its splits in turn ---- */

struct feed {
    spate_split *splits[SPLITS];
};

static int feed_plan(spate_plan *plan, void *options)
{
    (void)options;
    spate_plan_finite(plan);
    return SPATE_OK;
}

static int feed_prepare(spate_task *task)
{
    for (int i = 0; i < SPLITS; i++)
        spate_split_offer(task, (char[]){(char)('a' + i), 0}, (uint64_t)i);
    return SPATE_OK;
}

static int feed_open(spate_task *task, spate_split *split)
{
    ((struct feed *)spate_context(task))->splits[spate_split_number(split)] = split;
    return SPATE_OK;
}

static void feed_close(spate_task *task, spate_split *split)
{
    ((struct feed *)spate_context(task))->splits[spate_split_number(split)] = NULL;
}

static void put_number(spate_row *out, uint32_t field, int number)
{
    if (number == NONE)
        spate_put_null(out, field);
    else
        spate_put_int(out, field, number);
}

static int emit_row(spate_task *task, const struct row *row, int64_t id)
{
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, id);
    put_number(out, 1, row->key);
    put_number(out, 2, row->value);
    spate_put_time(out, 3, row->time);
    spate_put_string(out, 4, text_of(id));
    return spate_emit(out);
}

static int feed_next(spate_task *task)
{
    const struct feed *feed = spate_context(task);
    int64_t side = *(const int64_t *)spate_options(task), burst = trial.burst[side];
    int64_t row_ns = (trial.method == TABLE && side == 1 ? TABLE_LOAD_NS : RUN_NS) / ROWS;
    int64_t due_rows = (spate_now(task) - spate_start_time(task)) / row_ns / burst * burst;
    int status = SPATE_END;
    for (int i = 0; i < SPLITS; i++) {
        if (!feed->splits[i])
            continue;
        int64_t *done = spate_split_position(feed->splits[i]), id;
        spate_split_select(task, feed->splits[i]);
        for (; (id = *done * SPLITS + i) < MIN_OF(due_rows, ROWS); ++*done) {
            if (emit_row(task, &trial.rows[side][id], id))
                return SPATE_FAILED;
        }
        status = id < ROWS ? SPATE_WAIT : status;
    }
    return status;
}

static const spate_option feed_options[] = {{"side", SPATE_OPTION_INT, .help = "0 or 1."}, {0}};

SPATE_SPOUT(feed, .outputs = "id: int, k: int, v: int, at: time, text: string", .options = feed_options,
            .options_size = sizeof(int64_t), .context_size = sizeof(struct feed), .plan = feed_plan,
            .prepare = feed_prepare, .position_size = sizeof(int64_t), .open_split = feed_open,
            .close_split = feed_close, .next_tuple = feed_next);

/* ---- A sink that keeps the results in its state, so that a recovery takes back what it repeats ---- */

static int64_t number_at(const spate_tuple *in, uint32_t field)
{
    return spate_is_null(in, field) ? NONE : spate_get_int(in, field);
}

/* The id, the value and the text are the three fields from `first` on. */
static bool has_fields_of(const spate_tuple *in, uint32_t first, int side)
{
    int64_t id = number_at(in, first);
    if (id == NONE)
        return spate_is_null(in, first + 1) && spate_is_null(in, first + 2);
    spate_string text = spate_get_string(in, first + 2), expected = text_of(id);
    return number_at(in, first + 1) == trial.rows[side][id].value && !spate_is_null(in, first + 2) &&
           text.size == expected.size && memcmp(text.data, expected.data, text.size) == 0;
}

static int collect(spate_task *task, const spate_tuple *in)
{
    struct result result = {number_at(in, 1), number_at(in, 4), in->batch->times->ints[in->row],
                            spate_is_late(task, in->batch, in->row)};
    if (!has_fields_of(in, 1, 0) || !has_fields_of(in, 4, 1) ||
        number_at(in, 0) != trial.rows[0][result.left].key)
        return spate_give_up(task, "wrong fields in %" PRId64 ", %" PRId64, result.left, result.right);
    /* When such a row is given up depends on the clock, and its time is only bounded. */
    if (trial.method == FOREVER && result.right == NONE)
        result.time = MIN_OF(result.time, trial.rows[0][result.left].time);
    return spate_list_push(task, spate_state(task, sizeof(spate_list)),
                           (spate_string){(const char *)&result, sizeof result});
}

static int hand_in(spate_task *task, void *list)
{
    for (spate_cursor at = {0}; spate_list_next(task, list, &at);)
        buffer_append(&trial.found, at.value.data, at.value.size);
    return SPATE_OK;
}

static int collect_finish(spate_task *task)
{
    return spate_state_each(task, hand_in);
}

SPATE_BOLT(collect, .inputs = "k: int, id: int, v: int, text: string, r_id: int, r_v: int, r_text: string",
           .flags = SPATE_SINGLE_TASK, .execute = collect, .finish = collect_finish);

extern const spate_operator spate_operator_join;

static int count_key(spate_task *task, void *state)
{
    (void)task, (void)state;
    trial.leftover_keys++;
    return SPATE_OK;
}

static int count_keys(spate_task *task)
{
    return spate_operator_join.finish(task) ? SPATE_FAILED : spate_state_each(task, count_key);
}

/* ---- The model ---- */

/* Whole seconds on both sides of 1970, so that many pairs lie just on a bound. */
static void make_rows(struct row *rows, uint32_t keys)
{
    int64_t latest[SPLITS] = {INT64_MIN, INT64_MIN, INT64_MIN}, head_start = pick(3) * INT64_C(20);
    uint32_t disorder = 1 + pick(2 * LAG_S);
    for (int id = 0; id < ROWS; id++) {
        int64_t second = id / 4 - 50 + id % SPLITS * head_start - pick(disorder);
        rows[id] = (struct row){.key = pick(12) ? (int)pick(1 + pick(keys)) : NONE,
                                .value = pick(8) ? (int)pick(10) : NONE,
                                /* A table's times differ, so that one row is the latest. */
                                .time = second * SECOND_NS - (trial.method == TABLE ? ROWS - id : 0)};
        int64_t *highest = &latest[id % SPLITS];
        *highest = MAX_OF(*highest, rows[id].time);
        rows[id].is_late = rows[id].time < *highest - LAG_S * SECOND_NS;
    }
}

static bool is_left_out(const struct row *row)
{
    return row->is_late && (trial.method == WITHIN || trial.method == WINDOW);
}

static int64_t window_end(int64_t time)
{
    int64_t end = -1000 * trial.span_ns;
    return end + ((time - end) / trial.span_ns + 1) * trial.span_ns;
}

static bool is_latest(const struct row *row)
{
    for (int id = 0; id < ROWS; id++) {
        if (trial.rows[1][id].key == row->key && trial.rows[1][id].time > row->time)
            return false;
    }
    return true;
}

static bool matches(const struct row *left, const struct row *right)
{
    if (left->key == NONE || left->key != right->key || is_left_out(right))
        return false;
    if (trial.has_where && (left->value == NONE || right->value == NONE || left->value >= right->value))
        return false;
    return trial.method == WITHIN   ? llabs(left->time - right->time) <= trial.span_ns
           : trial.method == WINDOW ? window_end(left->time) == window_end(right->time)
                                    : trial.method == FOREVER || is_latest(right);
}

static void expect_for(int left_id)
{
    const struct row *left = &trial.rows[0][left_id];
    size_t before = trial.expected.size;
    for (int id = 0; id < ROWS; id++) {
        const struct row *right = &trial.rows[1][id];
        struct result result = {left_id, id, MAX_OF(left->time, right->time),
                                left->is_late || (right->is_late && trial.method != TABLE)};
        if (matches(left, right))
            buffer_append(&trial.expected, &result, sizeof result);
    }
    struct result alone = {left_id, NONE, trial.method == WINDOW ? window_end(left->time) - 1 : left->time,
                           left->is_late && trial.method == TABLE};
    if (trial.is_left && trial.expected.size == before)
        buffer_append(&trial.expected, &alone, sizeof alone);
}

static void make_trial(enum method method, uint64_t seed)
{
    trial = (struct trial){.seed = seed, .random = seed * 4 + method, .method = method};
    trial.is_left = seed & 1;
    trial.has_where = seed & 2;
    trial.is_self = pick(4) == 0;
    trial.span_ns = (pick(12) + (method == WINDOW)) * SECOND_NS;
    uint32_t keys = method == FOREVER ? 40U << pick(4) : 1U << pick(9);
    for (int side = 0; side < 2; side++) {
        trial.burst[side] = 1U << pick(8);
        make_rows(trial.rows[side], keys);
    }
    if (trial.is_self)
        memcpy(trial.rows[1], trial.rows[0], sizeof trial.rows[0]);
    for (int id = 0; id < ROWS; id++) {
        trial.late_rows += is_left_out(&trial.rows[0][id]) + is_left_out(&trial.rows[1][id]);
        if (!is_left_out(&trial.rows[0][id]))
            expect_for(id);
    }
}

static int64_t table_keys(void)
{
    int64_t count = 0;
    for (int id = 0; id < ROWS; id++)
        count += trial.rows[1][id].key != NONE && is_latest(&trial.rows[1][id]);
    return count;
}

/* ---- Trials ---- */

static void write_topology(struct buffer *text)
{
    const char *right = trial.is_self ? "a" : "b";
    int64_t span_s = trial.span_ns / SECOND_NS;
    buffer_append_text(text, "checkpoint: 300ms\noperators:\n");
    for (int side = 0; side < 2 - trial.is_self; side++)
        buffer_printf(text,
                      "  %c: {use: feed, with: {side: %d}, time: {field: at, lag: %ds}, parallelism: %u}\n",
                      'a' + side, side, LAG_S, 1 + pick(3));
    buffer_printf(text,
                  "  out: {use: collect, from: j}\n"
                  "  j:\n"
                  "    use: counted_join\n"
                  "    from: [a, {op: %s, prefix: r_}]\n"
                  "    key: k\n"
                  "    parallelism: %u\n"
                  "    with:\n"
                  "      kind: %s\n%s",
                  right, 1 + pick(4), trial.is_left ? "left" : "inner",
                  trial.has_where ? "      where: v < r_v\n" : "");
    if (trial.method == WITHIN)
        buffer_printf(text, "      within: %" PRId64 "s\n", span_s);
    else if (trial.method == WINDOW)
        buffer_printf(text, "      window: {tumble: %" PRId64 "s}\n", span_s);
    else if (trial.method == FOREVER)
        buffer_append_text(text, "      within: forever\n      ttl: 1h\n");
    else
        buffer_printf(text, "      table: %s\n", right);
}

/* Returns whether a runner was killed. */
static bool disturb(struct simulation *simulation)
{
    bool has_killed = false, may_kill = pick(2);
    while (simulation_now(simulation) < RUN_NS * 2 / 3) {
        simulation_run(simulation, pick(900) * MILLISECOND_NS);
        if (simulation_now(simulation) >= RUN_NS * 5 / 6)
            break;
        const char *name = (const char *[]){"j", "j", "a", trial.is_self ? "a" : "b"}[pick(4)];
        struct error error;
        if (may_kill && pick(4) == 0) {
            simulation_kill_runner(simulation, simulation_worker_of(simulation, name));
            has_killed = true;
        } else if (simulation_scale(simulation, name, 1 + pick(*name == 'j' ? 5 : SPLITS), &error)) {
            bool has_ended =
                *name == 'b' && trial.method == TABLE && simulation_now(simulation) > TABLE_LOAD_NS;
            ASSERT_THAT(has_killed || has_ended, "seed %" PRIu64 ": %s", trial.seed, error.message);
        }
    }
    return has_killed;
}

static int compare_results(const void *one, const void *other)
{
    const struct result *a = one, *b = other;
    return (int)(a->left != b->left ? a->left - b->left : a->right - b->right);
}

static void check_results(const char *topology)
{
    const struct result *expected = (struct result *)trial.expected.data;
    size_t count = trial.found.size / sizeof *expected, wanted = trial.expected.size / sizeof *expected;
    if (count > 0)
        qsort(trial.found.data, count, sizeof *expected, compare_results);
    const struct result *found = (struct result *)trial.found.data;
    for (size_t i = 0; i < MIN_OF(count, wanted); i++) {
        const struct result *a = &expected[i], *b = &found[i];
        ASSERT_THAT(memcmp(a, b, sizeof *a) == 0,
                    "seed %" PRIu64 ": expected %" PRId64 ",%" PRId64 " at %" PRId64 " late %" PRId64
                    ", found %" PRId64 ",%" PRId64 " at %" PRId64 " late %" PRId64 "\n%s",
                    trial.seed, a->left, a->right, a->time, a->is_late, b->left, b->right, b->time,
                    b->is_late, topology);
    }
    ASSERT_THAT(count == wanted, "seed %" PRIu64 ": %zu results, not %zu", trial.seed, count, wanted);
}

static void run_trial(enum method method, uint64_t seed)
{
    spate_operator counted_join = spate_operator_join;
    counted_join.name = "counted_join";
    counted_join.finish = count_keys;
    make_trial(method, seed);
    struct buffer topology = {0};
    write_topology(&topology);
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = buffer_text(&topology),
        .operators = (const spate_operator *const[]){&spate_operator_feed, &spate_operator_collect,
                                                     &counted_join, NULL},
        .seed = seed,
        .workers = 3,
        .max_delay_ns = (1 + pick(10)) * MILLISECOND_NS,
        .has_disk = true,
        .max_disk_ns = 10 * MILLISECOND_NS});
    bool has_killed = disturb(simulation);
    const struct outcome *outcome = harness_finish(simulation);
    ASSERT_THAT(!outcome->error.code, "seed %" PRIu64 ": %s", seed, outcome->error.message);
    check_results(topology.data);
    ck_assert_int_eq(trial.leftover_keys, method == TABLE ? table_keys() : 0);
    if (!has_killed)
        ck_assert_int_eq(status_count(outcome->status, "j", "late"), trial.late_rows);
    buffer_fini(&topology);
    buffer_fini(&trial.expected);
    buffer_fini(&trial.found);
}

/* SPATE_JOIN_SEEDS asks for a longer search. */
static void run_trials(enum method method)
{
    const char *asked = getenv("SPATE_JOIN_SEEDS");
    uint64_t seeds = asked ? strtoull(asked, NULL, 10) : SEED_COUNT(24);
    for (uint64_t seed = 0; seed < seeds; seed++)
        run_trial(method, seed);
}

START_TEST(within_a_duration)
{
    run_trials(WITHIN);
}
END_TEST

START_TEST(in_tumbling_windows)
{
    run_trials(WINDOW);
}
END_TEST

START_TEST(forever)
{
    run_trials(FOREVER);
}
END_TEST

START_TEST(to_a_table)
{
    run_trials(TABLE);
}
END_TEST

TEST_SUITE("join against a model", within_a_duration, in_tumbling_windows, forever, to_a_table)
