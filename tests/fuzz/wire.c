/* The input is a message between tasks. One that is accepted must be safe to use, and survive another trip.
 */
#include "engine/task/wire.h"

#include "engine/base/memory.h"
#include "engine/data/batch.h"
#include "engine/data/json.h"
#include "tests/fuzz/fuzz.h"

static void describe_column(struct buffer *text, const spate_column *column, uint32_t first, uint32_t end)
{
    for (uint32_t row = first; row < end; row++)
        json_append_value(text, column, row);
}

static bool are_equal(const struct buffer *one, const struct buffer *other)
{
    return one->size == other->size && (one->size == 0 || memcmp(one->data, other->data, one->size) == 0);
}

static void check_slice(const spate_column *column, uint32_t rows)
{
    uint32_t first = rows / 2;
    spate_column *slice = column_slice(column, first, rows - first);
    struct buffer expected = {0}, found = {0};
    describe_column(&expected, column, first, rows);
    describe_column(&found, slice, 0, rows - first);
    REQUIRE(are_equal(&expected, &found), "a slice differs from its column");
    buffer_fini(&expected);
    buffer_fini(&found);
    spate_column_unref(slice);
}

/* The allocation is exact, so that the sanitizer checks wire_size. */
static struct buffer encode(const struct message *message)
{
    size_t size = wire_size(message);
    struct buffer bytes = {memory_resize(NULL, size, 1), size, size};
    wire_encode(message, bytes.data);
    return bytes;
}

void fuzz_one(spate_string input)
{
    struct message *message, *again;
    if (wire_decode(input, &message, NULL))
        return;
    const spate_batch *batch = message->batch;
    for (uint32_t i = 0; batch && i < batch->width; i++)
        check_slice(batch->columns[i], batch->rows);
    if (batch && batch->times)
        REQUIRE(batch->times->type == SPATE_TIME, "the event times are of another type");

    struct buffer first = encode(message);
    REQUIRE(first.size == input.size, "%zu bytes became %zu", input.size, first.size);
    REQUIRE(wire_decode(spate_bytes(first.data, first.size), &again, NULL) == 0, "its own bytes are refused");
    struct buffer second = encode(again);
    REQUIRE(are_equal(&first, &second), "a second trip changed the message");
    buffer_fini(&first);
    buffer_fini(&second);
    message_free(message);
    message_free(again);
}
