/* A timeline must hold what a sorted array does, over many pages. */
#include "operators/join/timeline.h"

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    STEPS = 6000,
    MOST_FIELD_BYTES = 5000
};

/* A row's event time is its step, and each byte of its fields is the low byte of that. */
static struct kept_row model[STEPS];
static size_t model_count, most_rows;
static uint64_t random_state;

static size_t model_seek(int64_t at)
{
    size_t index = model_count;
    while (index > 0 && model[index - 1].at >= at)
        index--;
    return index;
}

static void add(spate_task *task, struct timeline *timeline, int64_t at, int step)
{
    uint32_t size = random_below(&random_state, random_below(&random_state, 100) ? 40 : MOST_FIELD_BYTES);
    struct kept_row *row = memory_new(1, sizeof *row + size);
    *row = (struct kept_row){.at = at, .event_time = step, .size = size};
    memset(row + 1, step, size);
    ASSERT_THAT(timeline_add(task, timeline, row) == SPATE_OK, "adding failed");
    size_t index = model_seek(at + 1);
    memmove(&model[index + 1], &model[index], (model_count++ - index) * sizeof *model);
    model[index] = *row;
    most_rows = MAX_OF(most_rows, model_count);
    free(row);
}

/* Checks up to `count` rows from `at` on, and marks them. */
static void check(spate_task *task, const struct timeline *timeline, int64_t at, size_t count)
{
    struct cursor cursor;
    timeline_seek(task, timeline, at, &cursor);
    size_t index = model_seek(at);
    for (; count-- > 0 && index < model_count; index++, timeline_next(task, timeline, &cursor)) {
        const struct kept_row *row = cursor.row;
        ASSERT_THAT(row && row->at == model[index].at && row->event_time == model[index].event_time &&
                        row->size == model[index].size && row->is_matched == model[index].is_matched,
                    "row %zu differs", index);
        for (size_t i = 0; i < row->size; i++)
            ASSERT_THAT(kept_row_fields(row).data[i] == (char)row->event_time, "row %zu is damaged", index);
        model[index].is_matched = timeline_mark_matched(task, cursor.place) == SPATE_OK;
    }
    ASSERT_THAT(!cursor.row == (index == model_count), "it ends in another place");
}

static void drop(spate_task *task, struct timeline *timeline, int64_t at)
{
    struct cursor cursor;
    timeline_seek(task, timeline, at, &cursor);
    ASSERT_THAT(timeline_drop_before(task, timeline, &cursor) == SPATE_OK, "dropping failed");
    size_t dropped = model_seek(at);
    model_count -= dropped;
    memmove(model, model + dropped, model_count * sizeof *model);
    ASSERT_THAT(timeline_is_empty(timeline) == (model_count == 0), "it is wrong about being empty");
}

static int exercise(spate_task *task, const spate_tuple *in)
{
    struct timeline *timeline = spate_state(task, sizeof *timeline);
    random_state = (uint64_t)spate_get_int(in, 0);
    uint32_t disorder = 1U << random_state * 2;
    for (int step = 0; step < STEPS; step++) {
        add(task, timeline, step / 3 - (int64_t)random_below(&random_state, disorder), step);
        check(task, timeline, step / 3 - (int64_t)random_below(&random_state, 2000), 3);
        if (random_below(&random_state, 300) == 0)
            drop(task, timeline, step / 3 - (int64_t)random_below(&random_state, 2000));
    }
    check(task, timeline, INT64_MIN, SIZE_MAX);
    drop(task, timeline, INT64_MAX);
    ck_assert_uint_eq(timeline->directory, 0);
    return SPATE_OK;
}

SPATE_BOLT(exercise, .flags = SPATE_SINGLE_TASK, .execute = exercise);

START_TEST(it_stays_sorted_through_adding_and_dropping)
{
    const struct outcome *outcome = harness_finish(harness_begin(&(struct simulation_config){
        .topology = "operators:\n"
                    "  seeds: {use: generate, with: {count: 8}}\n"
                    "  bolt: {use: exercise, from: seeds}\n",
        .operators = (const spate_operator *const[]){&spate_operator_exercise, NULL}}));
    ck_assert_str_eq(outcome->error.message, "");
    ck_assert_uint_gt(most_rows, 1000);
}
END_TEST

TEST_SUITE("timelines of a join", it_stays_sorted_through_adding_and_dropping)
