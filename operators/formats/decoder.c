#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/data/batch.h"
#include "operators/formats/gpx/decoder.h"
#include "operators/formats/parser.h"
#include "operators/formats/sealed/decoder.h"
#include "operators/formats/value.h"

enum {
    LINE_END_PROBE_BYTES = 64 << 10,
    SAMPLE_BYTES = 60,
};

static int ignore_row(void *context, uint64_t line, spate_string raw, const char *reason)
{
    (void)context, (void)line, (void)raw, (void)reason;
    return 0;
}

static void ignore_warning(void *context, uint64_t line, const char *message)
{
    (void)context, (void)line, (void)message;
}

struct decoder_listener decoder_deaf_listener(void)
{
    return (struct decoder_listener){.reject = ignore_row, .warn = ignore_warning};
}

struct decoder *decoder_new(const struct format_options *options, struct decoder_position *position,
                            struct decoder_listener listener)
{
    static const struct parser *const parsers[] = {
        [FORMAT_TEXT] = &text_parser, [FORMAT_CSV] = &csv_parser, [FORMAT_JSONL] = &jsonl_parser};
    struct decoder *decoder = memory_new(1, sizeof *decoder);
    if (options->format == FORMAT_SEALED) {
        decoder->sealed = sealed_decoder_new(options, position, listener);
        return decoder;
    }
    if (options->format == FORMAT_GPX) {
        decoder->gpx = gpx_decoder_new(options, position, listener);
        return decoder;
    }
    const struct parser *parser = parsers[options->format];
    *decoder = (struct decoder){.options = options,
                                .parser = parser,
                                .state = memory_new(1, MAX_OF(parser->state_size, 1)),
                                .position = position,
                                .listener = listener,
                                .needs_header = parser->read_header != NULL,
                                .text_hints = memory_new(options->fields.count, sizeof(size_t))};
    if (parser->init)
        parser->init(decoder);
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    sealed_decoder_free(decoder->sealed);
    gpx_decoder_free(decoder->gpx);
    if (decoder->parser && decoder->parser->fini)
        decoder->parser->fini(decoder);
    buffer_fini(&decoder->scratch);
    buffer_fini(&decoder->reason);
    free(decoder->text_hints);
    free(decoder->state);
    free(decoder);
}

uint64_t decoder_wanted_offset(const struct decoder *decoder)
{
    if (decoder->sealed)
        return sealed_decoder_wanted_offset(decoder->sealed);
    if (decoder->gpx)
        return gpx_decoder_wanted_offset(decoder->gpx);
    return decoder->needs_header ? 0 : decoder->position->offset;
}

void decoder_set_limit(struct decoder *decoder, uint64_t offset)
{
    decoder->limit = offset;
}

void append_quoted_sample(struct buffer *message, spate_string text)
{
    buffer_append_byte(message, '\'');
    size_t at = 0;
    while (at < MIN_OF(text.size, SAMPLE_BYTES)) {
        unsigned char byte = (unsigned char)text.data[at];
        size_t size = byte < 0xc0 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
        size = utf8_valid_prefix((spate_string){text.data + at, MIN_OF(size, text.size - at)});
        if (size == 0 || byte < ' ' || byte == 0x7f)
            buffer_printf(message, "\\x%02x", byte);
        else
            buffer_append(message, text.data + at, size);
        at += MAX_OF(size, 1);
    }
    buffer_append_text(message, at < text.size ? "...'" : "'");
}

static enum decoder_result report(struct decoder *decoder, struct extent row, const char *reason)
{
    for (uint32_t i = 0; i < decoder->batch->width; i++)
        column_set_valid(decoder->batch->columns[i], decoder->batch->rows);
    if (decoder->listener.reject(decoder->listener.context, decoder->position->lines + 1,
                                 string_between(decoder->at, row.end), reason))
        return DECODER_STOPPED;
    decoder_skip(decoder, row);
    return DECODER_MORE;
}

enum decoder_result decoder_reject(struct decoder *decoder, struct extent row, const char *format, ...)
{
    char reason[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return report(decoder, row, reason);
}

enum decoder_result decoder_reject_value(struct decoder *decoder, struct extent row, uint32_t field,
                                         spate_string value, const char *problem)
{
    struct buffer *reason = &decoder->reason;
    reason->size = 0;
    buffer_printf(reason, "field '%s': ", decoder->options->fields.fields[field].name);
    append_quoted_sample(reason, value);
    buffer_printf(reason, " %s%s", problem, value_remedy(value, problem));
    return report(decoder, row, buffer_text(reason));
}

enum decoder_result decoder_reject_long_row(struct decoder *decoder)
{
    const char *cut = decoder->at + DECODER_LONG_ROW_SAMPLE_BYTES;
    decoder->position->in_long_row = true;
    return decoder_reject(decoder, (struct extent){cut, cut, 0},
                          "the row is longer than the limit of %d MiB; only its start is shown",
                          DECODER_MAX_ROW_BYTES >> 20);
}

void decoder_warn(struct decoder *decoder, const char *format, ...)
{
    char message[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    decoder->listener.warn(decoder->listener.context, decoder->position->lines + 1, message);
}

void decoder_check_utf8(struct decoder *decoder, const char *end)
{
    const char *start = MAX_OF(decoder->at, decoder->checked_end);
    const char *stop = MAX_OF(MAX_OF(end, decoder->batch_end), start);
    decoder->checked_end = start + utf8_valid_prefix(string_between(start, stop));
}

/* A lone CR ends lines only in a file that starts without any LF. Elsewhere it is part of the line, as in the
 * log of a progress bar. */
static bool settle_line_end(struct decoder *decoder)
{
    size_t size = MIN_OF((size_t)(decoder->end - decoder->at), LINE_END_PROBE_BYTES);
    if (format_is_raw(decoder->options) || memchr(decoder->at, '\n', size))
        decoder->position->line_end = '\n';
    else if (size == LINE_END_PROBE_BYTES || decoder->is_last)
        decoder->position->line_end =
            memchr(decoder->at, '\r', size - (size == LINE_END_PROBE_BYTES)) ? '\r' : '\n';
    return decoder->position->line_end != 0;
}

bool decoder_find_line(struct decoder *decoder, struct extent *line, enum decoder_result *result)
{
    *result = DECODER_HUNGRY;
    if (UNLIKELY(!decoder->position->line_end) && !settle_line_end(decoder))
        return false;
    const char *at = decoder->at;
    const char *found = memchr(at, decoder->position->line_end, (size_t)(decoder->end - at));
    *line = found ? (struct extent){found, found + 1, 1} : (struct extent){decoder->end, decoder->end, 1};
    if (line->end > at && line->end[-1] == '\r' && !format_is_raw(decoder->options))
        line->end--;
    if (UNLIKELY(line->end - at > DECODER_MAX_ROW_BYTES)) {
        *result = decoder_reject_long_row(decoder);
        return false;
    }
    return found || decoder->is_last;
}

static enum decoder_result skip_rest_of_long_row(struct decoder *decoder)
{
    char line_end = decoder->position->line_end; /* CSV has none: there CR and LF both end a row */
    const char *end = decoder->end;
    const char *found = line_end ? memchr(decoder->at, line_end, (size_t)(end - decoder->at))
                                 : scan_to_break_or(decoder->at, end, '\n');
    decoder->at = found ? found : end;
    if (decoder->at == end)
        return DECODER_MORE;
    if (!line_end && *decoder->at == '\r') {
        if (decoder->at + 1 == end && !decoder->is_last)
            return DECODER_HUNGRY;
        decoder->at += decoder->at + 1 < end && decoder->at[1] == '\n';
    }
    decoder->at++;
    decoder->position->lines++;
    decoder->position->in_long_row = false;
    return DECODER_MORE;
}

/* Sizing text by the last batch saves growing it step by step. */
static void begin_batch(struct decoder *decoder, uint32_t capacity)
{
    decoder->batch = spate_batch_new_for(&decoder->options->fields, capacity);
    size_t available = (size_t)(decoder->batch_end - decoder->at);
    for (uint32_t i = 0; i < decoder->batch->width; i++)
        spate_column_reserve_text(decoder->batch->columns[i], MIN_OF(decoder->text_hints[i], available));
}

static spate_batch *end_batch(struct decoder *decoder)
{
    spate_batch *batch = decoder->batch;
    decoder->batch = NULL;
    if (batch->rows == 0) {
        spate_batch_unref(batch);
        return NULL;
    }
    for (uint32_t i = 0; i < batch->width; i++)
        decoder->text_hints[i] = column_text_bytes(batch->columns[i], batch->rows);
    return batch;
}

static enum decoder_result read_rows(struct decoder *decoder)
{
    enum decoder_result result = DECODER_MORE;
    while (result == DECODER_MORE && decoder_has_room(decoder))
        result = decoder->position->in_long_row ? skip_rest_of_long_row(decoder)
                                                : decoder->parser->read_rows(decoder);
    if (result != DECODER_MORE || decoder->at < decoder->end)
        return result;
    if (!decoder->is_last)
        return DECODER_HUNGRY;
    if (decoder->parser->at_end && !decoder->has_ended)
        decoder->parser->at_end(decoder);
    decoder->has_ended = true;
    return DECODER_END;
}

enum decoder_result decoder_decode(struct decoder *decoder, spate_string input, bool is_last,
                                   uint32_t most_rows, spate_batch **rows, struct error *error)
{
    *rows = NULL;
    if (decoder->sealed)
        return sealed_decoder_decode(decoder->sealed, input, is_last, most_rows, rows, error);
    if (decoder->gpx)
        return gpx_decoder_decode(decoder->gpx, input, is_last, most_rows, rows, error);
    decoder->at = input.data;
    decoder->end = input.data + input.size;
    decoder->is_last = is_last;
    decoder->error = error;
    if (decoder->needs_header) {
        enum decoder_result result = decoder->parser->read_header(decoder);
        decoder->needs_header = result != DECODER_MORE;
        return result;
    }
    struct decoder_position *position = decoder->position;
    uint64_t to_limit = decoder_bytes_to_limit(decoder);
    if (to_limit == 0)
        return DECODER_END;
    uint64_t checked = MAX_OF(decoder->checked_offset, position->offset) - position->offset;
    decoder->checked_end = input.data + MIN_OF(checked, input.size);
    decoder->batch_end = input.data + MIN_OF(MIN_OF(input.size, SPATE_BATCH_BYTES), to_limit);
    /* Columns of wide rows would otherwise take far more memory than the input that fills them. */
    uint32_t fitting = SPATE_BATCH_BYTES / sizeof(int64_t) / decoder->options->fields.count;
    decoder->rows_left = MIN_OF(most_rows, fitting);
    begin_batch(decoder, decoder->rows_left);
    enum decoder_result result = read_rows(decoder);
    *rows = end_batch(decoder);
    decoder->checked_offset = position->offset + (uint64_t)(decoder->checked_end - input.data);
    position->offset += (uint64_t)(decoder->at - input.data);
    return result;
}

enum decoder_result decoder_append(struct decoder *decoder, spate_string *rest, spate_batch *batch,
                                   uint32_t most_rows, struct error *error)
{
    uint64_t offset = decoder->position->offset;
    decoder->at = decoder->checked_end = rest->data;
    decoder->end = rest->data + rest->size;
    decoder->is_last = true;
    decoder->error = error;
    enum decoder_result result;
    if (decoder->needs_header) {
        result = decoder->parser->read_header(decoder);
        decoder->needs_header = result != DECODER_MORE;
    } else {
        decoder->batch_end = rest->data + MIN_OF(rest->size, SPATE_BATCH_BYTES);
        decoder->rows_left = most_rows;
        decoder->batch = batch;
        result = read_rows(decoder);
        decoder->batch = NULL;
        decoder->position->offset += (uint64_t)(decoder->at - rest->data);
    }
    *rest = string_between(rest->data + (decoder->position->offset - offset), decoder->end);
    return result;
}
