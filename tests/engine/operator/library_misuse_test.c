/* More wrong uses of spate.h, by an operator that the engine checks as it does one from a library. */
#include <spate_test.h>
#include <stdio.h>

#include "tests/support/suite.h"

enum {
    TEXT = 1,
    JSON,
    FLAG
};

struct state {
    spate_list list;
    spate_map map;
    spate_block block;
};

#define MISUSE(name)                                                                  \
    static void name(spate_task *task, __attribute__((unused)) const spate_tuple *in, \
                     __attribute__((unused)) struct state *state)

static const spate_string no_data = {NULL, 5};

static void emit_text(spate_task *task, uint32_t stream, spate_string text)
{
    spate_row *row = spate_row_begin(task, stream);
    spate_put_string(row, 0, text);
    spate_emit(row);
}

static spate_batch *two_rows(spate_task *task, uint32_t stream)
{
    spate_batch *batch = spate_batch_new_for(spate_output_schema(task, stream), 2);
    batch->rows = 2;
    return batch;
}

static void emit_offsets(spate_task *task, uint32_t first, uint32_t second, uint32_t third)
{
    spate_batch *batch = two_rows(task, TEXT);
    spate_column_set_string(batch->columns[0], 0, spate_text("é"));
    memcpy(batch->columns[0]->offsets, (uint32_t[]){first, second, third}, 3 * sizeof first);
    spate_emit_batch(task, TEXT, batch);
}

static bool grow_list(void *task, spate_string item)
{
    struct state *state = spate_state(task, sizeof *state);
    return spate_list_add(task, &state->list, 100000 + item.size) != NULL;
}

/* clang-format off */
MISUSE(put_bad_utf8) { emit_text(task, TEXT, spate_text("caf\xe9")); }
MISUSE(put_bad_json) { emit_text(task, JSON, spate_text("{a: 1}")); }
MISUSE(put_no_data) { emit_text(task, TEXT, no_data); }
MISUSE(format_a_number) { spate_put_format(spate_row_begin(task, 0), 0, "%d", 1); }
MISUSE(copy_to_other_type) { spate_put_copy(spate_row_begin(task, TEXT), 0, in, 0); }
MISUSE(copy_missing_field) { spate_put_copy(spate_row_begin(task, 0), 0, in, 3); }
MISUSE(copy_past_the_row) { spate_put_tuple(spate_row_begin(task, 0), 1, in); }
MISUSE(read_missing_row) { spate_get_int(&(spate_tuple){in->batch, 9, task}, 0); }
MISUSE(offsets_fall) { emit_offsets(task, 0, 2, 1); }
MISUSE(offsets_pass_the_text) { emit_offsets(task, 0, 2, 1 << 30); }
MISUSE(offsets_start_late) { emit_offsets(task, 2, 2, 2); }
MISUSE(offsets_split_a_character) { emit_offsets(task, 0, 1, 2); }
MISUSE(emit_no_batch) { spate_emit_batch(task, 0, NULL); }
MISUSE(emit_no_columns) { spate_emit_batch(task, 0, spate_batch_new(1, 1)); }
MISUSE(emit_the_input) { spate_emit_batch(task, 0, (spate_batch *)in->batch); }
MISUSE(free_the_input) { (void)task; spate_batch_unref((spate_batch *)in->batch); }
MISUSE(slice_too_far) { spate_emit_batch(task, 0, spate_batch_slice(in->batch, 1, UINT32_MAX)); }
MISUSE(take_missing_row) { spate_emit_batch(task, 0, spate_batch_take(in->batch, (uint16_t[]){9999}, 1)); }
MISUSE(take_from_column) { (void)task; spate_column_unref(spate_column_take(in->batch->columns[0], (uint16_t[]){9999}, 1)); }
MISUSE(column_of_no_type) { (void)task; spate_column_unref(spate_column_new((spate_type)77, 1)); }
MISUSE(push_to_no_list) { spate_list_push(task, NULL, spate_text("a")); }
MISUSE(pop_no_list) { spate_list_pop(task, NULL, 1); }
MISUSE(push_no_data) { spate_list_push(task, &state->list, no_data); }
MISUSE(add_too_much) { spate_list_add(task, &state->list, SIZE_MAX); }
MISUSE(walk_without_cursor) { spate_list_next(task, &state->list, NULL); }
MISUSE(change_no_item) { spate_list_change(task, &state->list, &(spate_cursor){0}); }
MISUSE(retain_by_nothing) { spate_list_retain(task, &state->list, NULL, NULL); }
MISUSE(grow_while_retaining) { spate_list_retain(task, &state->list, grow_list, task); }
MISUSE(use_unset_list) { spate_list_count(task, &(spate_list){12345}); }
MISUSE(use_map_as_list) { spate_list_push(task, &(spate_list){state->map.block}, spate_text("a")); }
MISUSE(use_list_as_map) { spate_map_put(task, &(spate_map){state->list.block}, spate_text("a"), 8); }
MISUSE(clear_twice) { spate_list copy = state->list; spate_list_clear(task, &state->list); spate_list_clear(task, &copy); }
MISUSE(put_in_no_map) { spate_map_put(task, NULL, spate_text("a"), 8); }
MISUSE(put_no_key) { spate_map_put(task, &state->map, no_data, 8); }
MISUSE(get_no_key) { spate_map_get(task, &state->map, no_data); }
MISUSE(put_too_much) { spate_map_put(task, &state->map, spate_text("a"), SIZE_MAX); }
MISUSE(nest_in_place) { spate_list_add(task, spate_map_put(task, &state->map, spate_text("b"), 8), 8); }
MISUSE(write_past_block) { spate_block_write(task, state->block, 8, SIZE_MAX); }
MISUSE(write_no_block) { spate_block_write(task, 0, 0, 1); }
MISUSE(resize_no_block) { spate_block_resize(task, NULL, 8); }
MISUSE(ask_for_no_state) { spate_state(task, 0); }
MISUSE(ask_for_huge_state) { spate_state(task, SIZE_MAX); }
MISUSE(visit_by_nothing) { spate_state_each(task, NULL); }
MISUSE(select_missing_row) { spate_select_row(task, 1); }
MISUSE(read_nameless_broadcast) { spate_broadcast_read(task, no_data, 8); }
MISUSE(reject_no_data) { spate_reject_raw(task, NULL, no_data, "why"); }
MISUSE(note_no_data) { spate_save_note(task, no_data); }
MISUSE(tick_without_callback) { spate_tick_every(task, 1); }
MISUSE(name_metric_badly) { spate_counter_add(task, "Rows seen", 1); }
MISUSE(name_no_metric) { spate_gauge_set(task, NULL, 1); }
MISUSE(count_down) { spate_counter_add(task, "rows", -1); }
MISUSE(mix_metrics) { spate_counter_add(task, "rows", 1); spate_gauge_set(task, "rows", 1); }
/* clang-format on */

MISUSE(name_endless_metrics)
{
    char name[16];
    for (int i = 0; i <= SPATE_MAX_METRICS; i++) {
        snprintf(name, sizeof name, "m%d", i);
        spate_counter_add(task, name, 1);
    }
}

MISUSE(emit_odd_bool)
{
    spate_batch *batch = two_rows(task, FLAG);
    memset(batch->columns[0]->bools, 0xff, 2);
    spate_emit_batch(task, FLAG, batch);
}

MISUSE(set_text_of_number)
{
    spate_batch *batch = two_rows(task, 0);
    spate_column_set_string(batch->columns[0], 0, spate_text("a"));
    spate_batch_unref(batch);
}

MISUSE(set_past_capacity)
{
    spate_batch *batch = two_rows(task, TEXT);
    spate_column_set_null(batch->columns[0], 100000);
    spate_column_set_string(batch->columns[0], 100000, spate_text("a"));
    spate_batch_unref(batch);
}

static const struct {
    void (*misuse)(spate_task *task, const spate_tuple *in, struct state *state);
    const char *message;
} cases[] = {
    {put_bad_utf8, "the field 'text' that it emitted is not valid UTF-8"},
    {put_bad_json, "the field 'json' that it emitted is not valid JSON"},
    {put_no_data, "NULL for the data of a spate_string"},
    {format_a_number, "the field 'n', whose type is int"},
    {copy_to_other_type, "it copied a value of type int to the field 'text'"},
    {copy_missing_field, "asked for field 3"},
    {copy_past_the_row, "was given field 1"},
    {read_missing_row, "row 9 of a batch of 1"},
    {offsets_fall, "offsets that fall or pass its text"},
    {offsets_pass_the_text, "offsets that fall or pass its text"},
    {offsets_start_late, "offsets that do not start at 0"},
    {offsets_split_a_character, "is not valid UTF-8"},
    {emit_odd_bool, "neither 0 nor 1"},
    {emit_no_batch, "does not match the fields"},
    {emit_no_columns, "does not match the fields"},
    {emit_the_input, "emit spate_batch_ref(batch)"},
    {free_the_input, "spate_batch_unref on its input"},
    {slice_too_far, "spate_batch_slice was given rows that the batch does not have"},
    {take_missing_row, "spate_batch_take was given rows"},
    {take_from_column, "spate_column_take was given rows"},
    {column_of_no_type, "an unknown type"},
    {set_text_of_number, "spate_column_set_string needs a column with text"},
    {set_past_capacity, "past the column's capacity"},
    {push_to_no_list, "NULL for a spate_list"},
    {pop_no_list, "NULL for a spate_list"},
    {push_no_data, "NULL for the data"},
    {add_too_much, "limit"},
    {walk_without_cursor, "NULL for a spate_cursor"},
    {change_no_item, "at no item of the list"},
    {retain_by_nothing, "NULL for `keep`"},
    {grow_while_retaining, "must not change the state"},
    {use_unset_list, "has no block 12345"},
    {use_map_as_list, "a spate_list is not that of the current key"},
    {use_list_as_map, "a spate_map is not that of the current key"},
    {clear_twice, "or freed"},
    {put_in_no_map, "NULL for a spate_map"},
    {put_no_key, "NULL for the data"},
    {get_no_key, "NULL for the data"},
    {put_too_much, "a map takes keys of up to"},
    {nest_in_place, "change a copy, and store that"},
    {write_past_block, "spate_block_write was given"},
    {write_no_block, "spate_block_write was given"},
    {resize_no_block, "NULL for a block"},
    {ask_for_no_state, "it asked for 0 bytes of state"},
    {ask_for_huge_state, "the range is 1 to"},
    {visit_by_nothing, "NULL for `visit`"},
    {select_missing_row, "not in the current batch"},
    {read_nameless_broadcast, "NULL for the data"},
    {reject_no_data, "NULL for the data"},
    {note_no_data, "NULL for the data"},
    {tick_without_callback, "has no on_tick"},
    {name_metric_badly, "unlike 'Rows seen'"},
    {name_no_metric, "the name of a metric"},
    {count_down, "cannot go down"},
    {mix_metrics, "both as a counter and as a gauge"},
    {name_endless_metrics, "with 'm32' it has more than 32 metrics"},
};

static size_t current;

static int execute(spate_task *task, const spate_tuple *in)
{
    struct state *state = spate_state(task, sizeof *state);
    spate_list_push(task, &state->list, spate_text("item"));
    spate_map_put(task, &state->map, spate_text("five!"), 8);
    spate_block_resize(task, &state->block, 16);
    cases[current].misuse(task, in, state);
    return SPATE_OK;
}

static const spate_stream streams[] = {
    {"texts", "text: string"}, {"jsons", "json: json"}, {"flags", "flag: bool"}, {0}};

SPATE_BOLT(careless, .inputs = "n: int", .outputs = "n: int", .streams = streams, .execute = execute);

static void assert_fails(const spate_operator *descriptor, const char *message)
{
    spate_test *test = spate_test_new(descriptor, &(spate_test_setup){.key = "n"});
    spate_test_feed(test, "n: 1");
    spate_test_wait(test, SPATE_SECOND);
    spate_test_checkpoint(test);
    const char *problem = spate_test_check_error(test, message);
    ASSERT_THAT(!problem, "%s", problem);
    spate_test_free(test);
}

START_TEST(each_misuse_is_named_with_or_without_a_time_to_live)
{
    spate_operator expiring = spate_operator_careless;
    expiring.item_ttl_ns = SPATE_HOUR;
    for (current = 0; current < COUNT_OF(cases); current++) {
        assert_fails(&spate_operator_careless, cases[current].message);
        assert_fails(&expiring, cases[current].message);
    }
}
END_TEST

static int emit(spate_task *task)
{
    emit_text(task, TEXT, spate_text("a"));
    return SPATE_OK;
}

static int use_list(spate_task *task)
{
    return spate_list_push(task, &(spate_list){0}, spate_text("a"));
}

static int ask_for_ticks(spate_task *task)
{
    spate_tick_every(task, SPATE_SECOND);
    return SPATE_OK;
}

static int emit_at_checkpoint(spate_task *task, uint64_t number)
{
    (void)number;
    return emit(task);
}

static int ignore(spate_task *task, const spate_tuple *in)
{
    (void)task, (void)in;
    return SPATE_OK;
}

static int say_end(spate_task *task, const spate_tuple *in)
{
    (void)task, (void)in;
    return SPATE_END;
}

static int use_state_batch(spate_task *task, const spate_batch *batch)
{
    (void)batch;
    return spate_state_batch(task, 8) ? SPATE_OK : SPATE_FAILED;
}

static int use_state_of_no_row(spate_task *task, const spate_batch *batch)
{
    *(uint32_t *)spate_state(task, 8) = batch->rows;
    return SPATE_OK;
}

static int fill_items_unchecked(spate_task *task)
{
    ++*(int64_t *)spate_list_add(task, &(spate_list){0}, 8);
    ++*(int64_t *)spate_map_put(task, &(spate_map){0}, spate_text("a"), 8);
    return SPATE_OK;
}

#define BOLT(...)                                                               \
    &(spate_operator)                                                           \
    {                                                                           \
        sizeof(spate_operator), SPATE_ABI_VERSION, SPATE_KIND_BOLT, "careless", \
            .inputs = "n: int", .streams = streams, __VA_ARGS__                 \
    }

START_TEST(a_call_from_the_wrong_callback_is_named)
{
    assert_fails(BOLT(.execute = ignore, .prepare = emit), "it cannot emit in `prepare`");
    assert_fails(BOLT(.execute = ignore, .checkpoint = emit_at_checkpoint), "it cannot emit in");
    assert_fails(BOLT(.execute = ignore, .prepare = use_list), "no current key");
    assert_fails(BOLT(.execute = ignore, .prepare = ask_for_ticks, .on_tick = use_list), "no current key");
    assert_fails(BOLT(.execute_batch = use_state_of_no_row), "spate_state was called with no current key");
    assert_fails(BOLT(.execute_batch = use_state_batch, .state_ttl_ns = 1), "use spate_select_row");
    assert_fails(BOLT(.execute = ignore, .prepare = fill_items_unchecked), "no current key");
    assert_fails(BOLT(.execute = say_end), "its execute callback returned 2");
    assert_fails(BOLT(.execute = ignore, .execute_batch = use_state_batch),
                 "either execute or execute_batch");
    assert_fails(BOLT(.execute = ignore, .state_ttl_ns = -1), "cannot be negative");
}
END_TEST

TEST_SUITE("library misuse", each_misuse_is_named_with_or_without_a_time_to_live,
           a_call_from_the_wrong_callback_is_named)
