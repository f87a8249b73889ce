/* Rows to messages. */
#include "engine/base/memory.h"
#include "engine/topology/sealing.h"
#include "operators/connectors/common/payload.h"
#include "operators/formats/encoder.h"
#include "operators/formats/sealed/encoder.h"

enum {
    SEALED_MESSAGE_BYTES = 256 << 10 /* of rows; in base64 and with keys, well below a broker's usual 1 MB */
};

struct payload_encoder {
    spate_task *task;
    const struct payload_options *options;
    spate_column **columns; /* those that are kept, borrowed */
    struct sealed_encoder sealed;
};

struct payload_encoder *payload_encoder_new(spate_task *task, const struct payload_options *options)
{
    if (options->format.format != FORMAT_SEALED && schema_has_ciphertext(&options->format.fields))
        spate_log(task, "nobody can decrypt what it writes, since only `format: sealed` carries the keys");
    struct payload_encoder *encoder = memory_new(1, sizeof *encoder);
    encoder->task = task;
    encoder->options = options;
    encoder->columns = memory_new(options->format.fields.count, sizeof(spate_column *));
    return encoder;
}

void payload_encoder_free(struct payload_encoder *encoder)
{
    if (!encoder)
        return;
    sealed_encoder_fini(&encoder->sealed);
    free(encoder->columns);
    free(encoder);
}

static int encode_section(struct payload_encoder *encoder, const spate_batch *batch, uint32_t first,
                          uint32_t count, struct buffer *message)
{
    spate_batch *rows = spate_batch_slice(batch, first, count);
    int status = sealed_encode(encoder->task, &encoder->sealed, &encoder->options->format, rows, message);
    sealed_end_section(&encoder->sealed);
    spate_batch_unref(rows);
    return status;
}

static void encode_lines(struct payload_encoder *encoder, const spate_batch *batch, uint32_t first,
                         uint32_t count, struct buffer *message)
{
    const struct payload_options *options = encoder->options;
    spate_batch kept = {
        .rows = batch->rows, .width = options->format.fields.count, .columns = encoder->columns};
    for (uint32_t i = 0; i < kept.width; i++)
        kept.columns[i] = batch->columns[options->kept_fields ? options->kept_fields[i] : i];
    encode_header(message, &options->format);
    for (uint32_t row = first; row < first + count; row++)
        encode_row(message, &options->format, &kept, row);
}

int payload_encode(struct payload_encoder *encoder, const spate_batch *batch, uint32_t first, uint32_t count,
                   struct buffer *message)
{
    assert(count > 0);
    if (encoder->options->format.format != FORMAT_SEALED)
        encode_lines(encoder, batch, first, count, message);
    else if (encode_section(encoder, batch, first, count, message))
        return SPATE_FAILED;
    message->size--;
    return SPATE_OK;
}

static bool rows_agree(const spate_column *column, uint32_t one, uint32_t other)
{
    if (spate_column_is_null(column, one) || spate_column_is_null(column, other))
        return spate_column_is_null(column, one) == spate_column_is_null(column, other);
    if (spate_type_has_text(column->type))
        return spate_string_equals(spate_column_string(column, one), spate_column_string(column, other));
    return column->type == SPATE_BOOL ? column->bools[one] == column->bools[other]
                                      : column->ints[one] == column->ints[other];
}

static size_t row_bytes(const spate_batch *batch, uint32_t row)
{
    size_t size = batch->width * sizeof(int64_t);
    for (uint32_t i = 0; i < batch->width; i++) {
        if (spate_type_has_text(batch->columns[i]->type))
            size += spate_column_string(batch->columns[i], row).size;
    }
    return size;
}

uint32_t payload_rows_of_message(const struct payload_options *options, const spate_batch *batch,
                                 uint32_t first, const spate_column *address)
{
    if (options->format.format != FORMAT_SEALED)
        return 1;
    uint32_t end = first + 1;
    size_t size = row_bytes(batch, first);
    for (; end < batch->rows && (!address || rows_agree(address, first, end)); end++) {
        size += row_bytes(batch, end);
        if (size > SEALED_MESSAGE_BYTES)
            break;
    }
    return end - first;
}
