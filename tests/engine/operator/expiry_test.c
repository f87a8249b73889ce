/* Times to live: against a model that forgets nothing, and in a cluster that scales and crashes. */
#include <spate_test.h>
#include <stdio.h>

#include "engine/base/random.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

#define KEY_LIFE (20 * SPATE_SECOND)
#define ITEM_LIFE (7 * SPATE_SECOND)

#define EXPECT(test, row)                                            \
    do {                                                             \
        const char *problem = spate_test_check_row(test, NULL, row); \
        ASSERT_THAT(!problem, "%s", problem);                        \
    } while (0)

struct state {
    int64_t seen;
    spate_list list;
    spate_map map;
};

static int64_t sum_of(spate_task *task, const struct state *state)
{
    int64_t sum = 0;
    for (spate_cursor at = {0}; spate_list_next(task, &state->list, &at);)
        sum += *(const int64_t *)at.value.data;
    for (spate_cursor at = {0}; spate_map_next(task, &state->map, &at);)
        sum += 1000 * *(const int64_t *)at.value.data;
    return sum;
}

/* Adds the item to the list, counts it in the map, and emits what the key then has. */
static int execute(spate_task *task, const spate_tuple *in)
{
    struct state *state = spate_state(task, sizeof *state);
    int64_t item = spate_get_int(in, 1);
    spate_list_push(task, &state->list, spate_bytes(&item, sizeof item));
    ++*(int64_t *)spate_map_put(task, &state->map, spate_bytes(&item, sizeof item), sizeof item);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, ++state->seen);
    spate_put_int(out, 1, spate_list_count(task, &state->list));
    spate_put_int(out, 2, spate_map_count(task, &state->map));
    spate_put_int(out, 3, sum_of(task, state));
    return spate_emit(out);
}

SPATE_BOLT(recent, .inputs = "k: int, item: int", .outputs = "seen: int, items: int, entries: int, sum: int",
           .execute = execute, .state_ttl_ns = KEY_LIFE, .item_ttl_ns = ITEM_LIFE);

enum {
    KEYS = 6,
    ITEMS = 12,
    STEPS = 400,
};

struct model {
    int64_t used_at, seen;
    struct {
        int64_t at, value;
    } list[STEPS], map[ITEMS];
};

static void model_row(struct model *key, int64_t time, int64_t item, char *row, size_t capacity)
{
    if (time - key->used_at >= KEY_LIFE)
        memset(key, 0, sizeof *key);
    int64_t now = key->used_at = MAX_OF(key->used_at, time), items = 0, entries = 0, sum = 0;
    key->list[key->seen].at = now;
    key->list[key->seen++].value = item;
    key->map[item].value = now - key->map[item].at < ITEM_LIFE ? key->map[item].value + 1 : 1;
    key->map[item].at = now;
    for (int i = 0; i < key->seen; i++) {
        items += now - key->list[i].at < ITEM_LIFE;
        sum += now - key->list[i].at < ITEM_LIFE ? key->list[i].value : 0;
    }
    for (int i = 0; i < ITEMS; i++) {
        entries += now - key->map[i].at < ITEM_LIFE;
        sum += now - key->map[i].at < ITEM_LIFE ? 1000 * key->map[i].value : 0;
    }
    snprintf(row, capacity, "seen: %d, items: %d, entries: %d, sum: %d", (int)key->seen, (int)items,
             (int)entries, (int)sum);
}

static void follow_model(uint64_t seed, bool has_event_time)
{
    static struct model keys[KEYS];
    memset(keys, 0, sizeof keys);
    uint64_t random = seed;
    spate_test *test = spate_test_new(&spate_operator_recent,
                                      &(spate_test_setup){.key = "k", .has_event_time = has_event_time});
    int64_t now = SPATE_TEST_START, watermark = 0;
    for (int step = 0; step < STEPS; step++) {
        int64_t pause = (int64_t)random_below(&random, random_below(&random, 30) ? 2 : 25) * SPATE_SECOND;
        now += pause;
        spate_test_wait(test, has_event_time ? SPATE_DAY : pause);
        if (has_event_time && random_below(&random, 3) == 0)
            spate_test_watermark(test, watermark = now - 3 * SPATE_SECOND);
        if (random_below(&random, 10) == 0)
            spate_test_checkpoint(test);
        if (random_below(&random, 40) == 0 && spate_test_checkpoint(test) == SPATE_OK)
            spate_test_restore(test);
        int key = (int)random_below(&random, 1 + random_below(&random, KEYS)),
            item = (int)random_below(&random, ITEMS);
        int64_t time = has_event_time ? now - (int64_t)random_below(&random, 6) * SPATE_SECOND : now;
        if (has_event_time)
            spate_test_feed_at(test, time, "k: %d, item: %d", key, item);
        else
            spate_test_feed(test, "k: %d, item: %d", key, item);
        char row[100];
        model_row(&keys[key], MAX_OF(time, watermark), item, row, sizeof row);
        EXPECT(test, row);
    }
    spate_test_free(test);
}

START_TEST(what_is_seen_agrees_with_a_model_whenever_the_sweep_runs)
{
    for (uint64_t seed = 1; seed <= 20; seed++)
        follow_model(seed, seed % 2);
}
END_TEST

START_TEST(keys_that_never_return_are_freed)
{
    for (int has_event_time = 0; has_event_time < 2; has_event_time++) {
        spate_test *test = spate_test_new(&spate_operator_recent,
                                          &(spate_test_setup){.key = "k", .has_event_time = has_event_time});
        for (int key = 0; key < 3000; key++) {
            spate_test_wait(test, KEY_LIFE / 100);
            if (has_event_time)
                spate_test_watermark(test, SPATE_TEST_START + key * KEY_LIFE / 100);
            spate_test_feed(test, "k: %d, item: 1", key);
            EXPECT(test, "seen: 1");
            ASSERT_THAT(spate_test_key_count(test) <= 300, "%zu keys for 100 live ones",
                        spate_test_key_count(test));
        }
        spate_test_wait(test, KEY_LIFE);
        spate_test_watermark(test, SPATE_TEST_START + SPATE_DAY);
        ck_assert(has_event_time || spate_test_key_count(test) >= 100); /* nothing woke it */
        spate_test_checkpoint(test);
        spate_test_wait(test, KEY_LIFE);
        spate_test_checkpoint(test);
        ck_assert_uint_eq(spate_test_key_count(test), 0);
        spate_test_free(test);
    }
}
END_TEST

static int hoard(spate_task *task, const spate_tuple *in)
{
    struct state *state = spate_state(task, sizeof *state);
    spate_list_add(task, &state->list, 20000);
    spate_map_put(task, &state->map, spate_text("a"), 20000);
    return spate_is_null(in, 0) ? SPATE_FAILED : SPATE_OK;
}

SPATE_BOLT(hoarder, .inputs = "k: int", .execute = hoard, .item_ttl_ns = ITEM_LIFE);

START_TEST(items_are_freed_while_their_key_stays)
{
    spate_test *test = spate_test_new(&spate_operator_hoarder, &(spate_test_setup){.key = "k"});
    for (int key = 0; key < 2000; key++) {
        spate_test_feed(test, "k: %d", key);
        spate_test_wait(test, ITEM_LIFE);
        spate_test_checkpoint(test);
    }
    ck_assert_ptr_null(spate_test_error(test));
    ck_assert_uint_eq(spate_test_key_count(test), 2000);
    /* Each of the 256 key groups keeps room for the most that it has held. */
    ck_assert_uint_lt(spate_test_state_bytes(test), 2000 * 40000 / 3);
    spate_test_free(test);
}
END_TEST

static int set_alarm(spate_task *task, const spate_tuple *in)
{
    ++*(int64_t *)spate_state(task, sizeof(int64_t));
    spate_timer_set(task, SPATE_EVENT_TIME, spate_event_time(in) + spate_get_int(in, 0) * SPATE_SECOND);
    return SPATE_OK;
}

static int emit_count(spate_task *task, void *state)
{
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_key(out, 0);
    spate_put_int(out, 1, *(int64_t *)state);
    return spate_emit(out);
}

static int ring(spate_task *task, spate_clock clock, int64_t time)
{
    (void)clock, (void)time;
    return emit_count(task, spate_state(task, sizeof(int64_t)));
}

SPATE_BOLT(alarm, .inputs = "k: int", .outputs = "k: int, seen: int", .execute = set_alarm, .on_timer = ring,
           .state_ttl_ns = KEY_LIFE);

START_TEST(timers_fire_and_see_the_state_as_of_their_own_time)
{
    for (int step = 1; step <= 100; step *= 100) {
        spate_test *test =
            spate_test_new(&spate_operator_alarm, &(spate_test_setup){.key = "k", .has_event_time = true});
        spate_test_feed_batch(test, (const char *[]){"k: 19", "k: 20", "k: 90", NULL});
        for (int second = step; second <= 200; second += step)
            spate_test_watermark(test, SPATE_TEST_START + second * SPATE_SECOND);
        EXPECT(test, "k: 19, seen: 1");
        EXPECT(test, "k: 20, seen: 0");
        EXPECT(test, "k: 90, seen: 0");
        ck_assert_uint_eq(spate_test_key_count(test), 0);
        spate_test_free(test);
    }
}
END_TEST

/* A row with `list` lists all keys if its own is there. */
static int count(spate_task *task, const spate_tuple *in)
{
    if (!spate_is_null(in, 1))
        return spate_state_find(task, sizeof(int64_t)) ? spate_state_each(task, emit_count) : SPATE_OK;
    ++*(int64_t *)spate_state(task, sizeof(int64_t));
    return SPATE_OK;
}

static int multiply(spate_task *task, uint32_t version, spate_string old, spate_string tail)
{
    (void)version, (void)tail;
    *(int64_t *)spate_state(task, sizeof(int64_t)) = 10 * *(const int64_t *)old.data;
    return old.size == sizeof(int64_t) ? SPATE_OK : SPATE_FAILED;
}

SPATE_BOLT(counter, .inputs = "k: int, list: bool", .outputs = "k: int, seen: int", .execute = count,
           .migrate = multiply, .state_ttl_ns = KEY_LIFE);

START_TEST(looking_at_keys_neither_renews_them_nor_finds_expired_ones)
{
    spate_test *test = spate_test_new(&spate_operator_counter, &(spate_test_setup){.key = "k"});
    spate_test_feed(test, "k: 1");
    spate_test_wait(test, KEY_LIFE - 1);
    spate_test_feed(test, "k: 1, list: true");
    EXPECT(test, "k: 1, seen: 1");
    spate_test_feed(test, "k: 2");
    spate_test_wait(test, 1);
    spate_test_feed_batch(test, (const char *[]){"k: 1, list: true", "k: 2, list: true", NULL});
    EXPECT(test, "k: 2, seen: 1");
    EXPECT(test, NULL);
    spate_test_free(test);
}
END_TEST

START_TEST(migration_keeps_adds_and_removes_a_time_to_live)
{
    for (int lives = 1; lives < 4; lives++) {
        spate_operator old = spate_operator_counter, new = old;
        old.state_ttl_ns = lives & 1 ? KEY_LIFE : 0;
        new.state_ttl_ns = lives & 2 ? KEY_LIFE : 0;
        new.state_version = 1;
        spate_test *test = spate_test_new(&old, &(spate_test_setup){.key = "k"});
        spate_test_feed(test, "k: 1");
        spate_test_checkpoint(test);
        spate_test_wait(test, KEY_LIFE - 1);
        spate_test_upgrade(test, &new);
        spate_test_feed(test, "k: 1, list: true");
        EXPECT(test, "seen: 10");
        spate_test_wait(test, 1);
        spate_test_feed(test, "k: 1, list: true");
        EXPECT(test, lives == 3 ? NULL : "seen: 10");
        new.item_ttl_ns = ITEM_LIFE;
        spate_test_upgrade(test, &new);
        ASSERT_CONTAINS(spate_test_error(test), "cannot give items a time to live");
        spate_test_free(test);
    }
}
END_TEST

static int total(spate_task *task, const spate_tuple *in)
{
    spate_counter_add(task, "seen", spate_get_int(in, 0));
    spate_counter_add(task, "sum", spate_get_int(in, 1));
    spate_gauge_set(task, "level", 1.5);
    return SPATE_OK;
}

SPATE_BOLT(totals, .inputs = "seen: int, sum: int", .execute = total);

/* Returns the metrics of `totals`. */
static json_t *run_in_cluster(uint64_t seed, bool is_disturbed)
{
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = "checkpoint: 200ms\n"
                    "operators:\n"
                    "  rows:\n"
                    "    use: generate\n"
                    "    time: {field: at}\n"
                    "    with:\n"
                    "      count: 3000\n"
                    "      rate: 1000\n"
                    "      fields:\n"
                    "        k: (n / 3 + n / 7 * 5) % 17\n"
                    "        item: n % 5\n"
                    "        at: from_epoch(1500000000 + n)\n"
                    "  recent: {use: recent, from: rows, key: [k], parallelism: 2}\n"
                    "  totals: {use: totals, from: recent, key: [sum], parallelism: 3}\n",
        .operators = (const spate_operator *const[]){&spate_operator_recent, &spate_operator_totals, NULL},
        .seed = seed,
        .workers = 3,
        .has_disk = true,
        .max_delay_ns = 2 * MILLISECOND_NS});
    struct error error;
    for (uint32_t tasks = 4; is_disturbed && tasks > 0; tasks--) {
        simulation_run(simulation, 400 * MILLISECOND_NS);
        ASSERT_OK(simulation_scale(simulation, tasks % 2 ? "recent" : "totals", tasks, &error), &error);
    }
    if (is_disturbed)
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "recent"));
    const struct outcome *outcome = harness_finish(simulation);
    ASSERT_THAT(!outcome->error.code, "%s", outcome->error.message);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), is_disturbed);
    return json_incref(
        json_object_get(json_object_get(json_object_get(outcome->status, "operators"), "totals"), "metrics"));
}

START_TEST(expiry_and_metrics_survive_handoffs_and_a_crash)
{
    json_t *calm = run_in_cluster(1, false);
    ck_assert_int_gt(json_integer_value(json_object_get(calm, "seen")), 3000);
    ck_assert_int_lt(json_integer_value(json_object_get(calm, "seen")), 3000 * 3000 / 17 / 4);
    ck_assert_double_eq(json_real_value(json_object_get(calm, "level")), 3 * 1.5);
    json_object_set_new(calm, "level", json_real(2 * 1.5));
    for (uint64_t seed = 1; seed <= 5; seed++) {
        json_t *disturbed = run_in_cluster(seed, true);
        ASSERT_THAT(json_equal(calm, disturbed), "%s, and not %s", json_dumps(disturbed, 0),
                    json_dumps(calm, 0));
        json_decref(disturbed);
    }
    json_decref(calm);
}
END_TEST

TEST_SUITE("expiry", what_is_seen_agrees_with_a_model_whenever_the_sweep_runs,
           keys_that_never_return_are_freed, items_are_freed_while_their_key_stays,
           timers_fire_and_see_the_state_as_of_their_own_time,
           looking_at_keys_neither_renews_them_nor_finds_expired_ones,
           migration_keeps_adds_and_removes_a_time_to_live, expiry_and_metrics_survive_handoffs_and_a_crash)
