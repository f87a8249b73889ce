/* Lists, maps and blocks against a plain model, across checkpoints, crashes and rescales. */
#include "engine/base/random.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    MODEL_SIZE = 48
};

/* The model lives in the state too, so that it rolls back with the rest. A number stands for an item whose
 * size and bytes follow from it; 0 is none. */
struct state {
    spate_list list;
    spate_map map;
    spate_block block;
    uint32_t list_count, block_size, tail_number;
    uint16_t list_model[MODEL_SIZE], map_model[MODEL_SIZE];
    uint8_t block_model[200];
};

static spate_string item_of(uint32_t number)
{
    static char bytes[64];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i < 2 ? number >> 8 * i : number + i);
    return (spate_string){bytes, number ? 2 + number % 61 : 0};
}

static spate_string name_of(uint32_t slot)
{
    return (spate_string){"the name of a slot is some of this text, whose length tells it", slot};
}

static bool equals(spate_string one, spate_string other)
{
    return one.size == other.size && (one.size == 0 || memcmp(one.data, other.data, one.size) == 0);
}

static bool is_odd(void *context, spate_string item)
{
    (void)context;
    return item.data[0] & 1;
}

static void change_list(spate_task *task, struct state *state, uint64_t *random, uint16_t number)
{
    uint32_t choice = random_below(random, 16), kept = 0;
    spate_cursor first = {0};
    if (choice > 2 && state->list_count < MODEL_SIZE) {
        bool is_copy = choice == 3 && spate_list_next(task, &state->list, &first);
        spate_list_push(task, &state->list, is_copy ? first.value : item_of(number));
        state->list_model[state->list_count++] = is_copy ? state->list_model[0] : number;
        return;
    }
    uint32_t popped = random_below(random, 6);
    if (choice == 0)
        spate_list_retain(task, &state->list, is_odd, NULL);
    else
        spate_list_pop(task, &state->list, popped);
    for (uint32_t i = 0; i < state->list_count; i++) {
        if (choice == 0 ? state->list_model[i] & 1 : i >= popped)
            state->list_model[kept++] = state->list_model[i];
    }
    state->list_count = kept;
}

static void change_map(spate_task *task, struct state *state, uint64_t *random, uint16_t number)
{
    uint32_t slot = random_below(random, MODEL_SIZE);
    if (random_below(random, 3) == 0) {
        ASSERT_THAT(spate_map_remove(task, &state->map, name_of(slot)) == (state->map_model[slot] != 0),
                    "remove");
        state->map_model[slot] = 0;
        return;
    }
    spate_string value = item_of(state->map_model[slot] = number);
    memcpy(spate_map_put(task, &state->map, name_of(slot), value.size), value.data, value.size);
}

static void change_bytes(spate_task *task, struct state *state, uint64_t *random, uint16_t number)
{
    if (number % 3 == 0) {
        spate_string tail = item_of(state->tail_number = number % 2 ? number : 0);
        memcpy(spate_tail_resize(task, tail.size), tail.data, tail.size);
    } else if (number % 3 == 1 || state->block_size == 0) {
        state->block_size = number % 5 ? random_below(random, sizeof state->block_model) : 0;
        memset(state->block_model + state->block_size, 0, sizeof state->block_model - state->block_size);
        spate_block_resize(task, &state->block, state->block_size);
    } else {
        uint32_t at = random_below(random, state->block_size);
        *(uint8_t *)spate_block_write(task, state->block, at, 1) = state->block_model[at] = (uint8_t)number;
    }
}

static void compare(spate_task *task, const struct state *state)
{
    uint32_t count = 0;
    for (spate_cursor at = {0}; spate_list_next(task, &state->list, &at); count++)
        ASSERT_THAT(count < state->list_count && equals(at.value, item_of(state->list_model[count])),
                    "an item");
    ASSERT_THAT(count == state->list_count && count == spate_list_count(task, &state->list),
                "the list's count");
    count = 0;
    for (uint32_t slot = 0; slot < MODEL_SIZE; slot++) {
        count += state->map_model[slot] != 0;
        ASSERT_THAT(equals(spate_map_get(task, &state->map, name_of(slot)), item_of(state->map_model[slot])),
                    "a value");
    }
    ASSERT_THAT(count == spate_map_count(task, &state->map), "the map's count");
    for (spate_cursor at = {0}; spate_map_next(task, &state->map, &at); count--)
        ASSERT_THAT(equals(at.value, item_of(state->map_model[at.key.size])), "an entry");
    ASSERT_THAT(count == 0, "the entries");
    ASSERT_THAT(equals(spate_tail(task), item_of(state->tail_number)), "the tail");
    ASSERT_THAT(equals(spate_block_read(task, state->block),
                       (spate_string){(const char *)state->block_model, state->block_size}),
                "the block");
}

static int execute(spate_task *task, const spate_tuple *in)
{
    static void (*const changes[])(spate_task *, struct state *, uint64_t *,
                                   uint16_t) = {change_list, change_map, change_bytes};
    struct state *state = spate_state(task, sizeof *state);
    uint64_t random = (uint64_t)spate_get_int(in, 0);
    compare(task, state);
    if (random_below(&random, 500) == 0)
        spate_state_delete(task);
    else
        changes[random_below(&random, COUNT_OF(changes))](task, state, &random,
                                                          (uint16_t)(1 + random_below(&random, 60000)));
    return SPATE_OK;
}

SPATE_BOLT(collect, .inputs = "n: int", .execute = execute);

START_TEST(collections_match_their_model)
{
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology =
            "key_groups: 4\n"
            "checkpoint: 10ms\n"
            "operators:\n"
            "  rows: {use: generate, with: {count: 40000, rate: 1000, fields: {n: n, k: hash(n) % 100}}}\n"
            "  collect: {use: collect, from: rows, key: [k]}\n",
        .operators = (const spate_operator *const[]){&spate_operator_collect, NULL},
        .has_disk = true,
        .workers = 2});
    struct error error;
    for (uint32_t round = 0; !simulation_run(simulation, 1700 * MILLISECOND_NS) && round < 20; round++) {
        if (round % 2)
            simulation_kill_runner(simulation, simulation_worker_of(simulation, "collect"));
        else
            ASSERT_OK(simulation_scale(simulation, "collect", 1 + round % 3, &error), &error);
    }
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    ck_assert_int_eq(status_count(outcome->status, "collect", "rows_in"), 40000);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), 10);
}
END_TEST

TEST_SUITE("collections", collections_match_their_model)
