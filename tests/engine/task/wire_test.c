/* Messages between runners, whole and damaged. */
#include "engine/base/random.h"
#include "engine/data/convert.h"
#include "engine/task/wire.h"
#include "tests/support/suite.h"

static const spate_field fields[] = {
    {"n", SPATE_INT, NULL}, {"text", SPATE_STRING, NULL}, {"flag", SPATE_BOOL, NULL}};
static const spate_schema schema = {COUNT_OF(fields), fields};

static struct buffer encode_sample(void)
{
    spate_batch *batch = spate_batch_new_for(&schema, 2);
    batch->rows = 2;
    batch->columns[0]->ints[0] = INT64_MIN;
    spate_column_set_null(batch->columns[0], 1);
    spate_column_set_string(batch->columns[1], 0, string_of(""));
    spate_column_set_string(batch->columns[1], 1, string_of("spate"));
    memcpy(batch->columns[2]->bools, "\1\0", 2);
    struct message *message = message_new(
        &(struct message){.kind = MESSAGE_ROWS, .from_task = 3, .to_task = 4, .value = 77, .batch = batch});
    struct buffer bytes = {0};
    wire_encode(message, buffer_reserve(&bytes, wire_size(message)));
    bytes.size = wire_size(message);
    message_free(message);
    return bytes;
}

START_TEST(rows_arrive_as_they_were_sent)
{
    struct buffer bytes = encode_sample(), text = {0};
    struct message *message;
    struct error error;
    ASSERT_OK(wire_decode((spate_string){bytes.data, bytes.size}, &message, &error), &error);
    ck_assert(message->from_task == 3 && message->to_task == 4 && message->value == 77);
    for (uint32_t row = 0; row < message->batch->rows; row++)
        json_append_row(&text, &schema, message->batch, row);
    ck_assert_str_eq(buffer_text(&text), "{\"n\":-9223372036854775808,\"text\":\"\",\"flag\":true}"
                                         "{\"n\":null,\"text\":\"spate\",\"flag\":false}");
    message_free(message);
    buffer_fini(&bytes);
    buffer_fini(&text);
}
END_TEST

START_TEST(a_message_that_is_cut_short_is_refused)
{
    struct buffer bytes = encode_sample();
    struct message *message;
    for (size_t size = 0; size < bytes.size; size++)
        ck_assert_int_eq(wire_decode((spate_string){bytes.data, size}, &message, NULL), ERROR_FAILED);
    buffer_fini(&bytes);
}
END_TEST

START_TEST(event_times_of_another_type_are_refused)
{
    spate_batch *batch = spate_batch_new_for(&(spate_schema){1, fields}, 1);
    batch->rows = 1;
    batch->columns[0]->ints[0] = 5;
    batch->times = spate_column_ref(batch->columns[0]);
    struct message *sent = message_new(&(struct message){.kind = MESSAGE_ROWS, .batch = batch}), *received;
    struct buffer bytes = {0};
    wire_encode(sent, buffer_reserve(&bytes, wire_size(sent)));
    ck_assert_int_eq(wire_decode((spate_string){bytes.data, wire_size(sent)}, &received, NULL), ERROR_FAILED);
    message_free(sent);
    buffer_fini(&bytes);
}
END_TEST

START_TEST(damage_never_yields_text_outside_its_column)
{
    uint64_t random = 1;
    for (int round = 0; round < 20000; round++) {
        struct buffer bytes = encode_sample();
        bytes.data[random_below(&random, (uint32_t)bytes.size)] = (char)random_next(&random);
        struct message *message = NULL;
        bool is_taken = wire_decode((spate_string){bytes.data, bytes.size}, &message, NULL) == 0;
        for (uint32_t i = 0; is_taken && message->batch && i < message->batch->width; i++) {
            const spate_column *column = message->batch->columns[i];
            for (uint32_t row = 0; spate_type_has_text(column->type) && row < message->batch->rows; row++)
                ASSERT_THAT(column->offsets[row] <= column->offsets[row + 1] &&
                                column->offsets[row + 1] <= column->text_capacity,
                            "round %d", round);
        }
        message_free(message);
        buffer_fini(&bytes);
    }
}
END_TEST

TEST_SUITE("wire", rows_arrive_as_they_were_sent, a_message_that_is_cut_short_is_refused,
           event_times_of_another_type_are_refused, damage_never_yields_text_outside_its_column)
