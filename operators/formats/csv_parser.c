/* CSV: the rows below the header. */
#include "engine/base/memory.h"
#include "operators/formats/csv.h"
#include "operators/formats/value.h"

struct csv_state {
    struct csv_layout layout;
    struct csv_record record;
};

static void init(struct decoder *decoder)
{
    struct csv_state *csv = decoder->state;
    csv->layout.column_of_field = memory_new(decoder->options->fields.count, sizeof(uint32_t));
}

static void fini(struct decoder *decoder)
{
    struct csv_state *csv = decoder->state;
    free(csv->layout.column_of_field);
    buffer_fini(&csv->layout.header);
    free(csv->record.cells);
}

static enum decoder_result read_header(struct decoder *decoder)
{
    struct csv_state *csv = decoder->state;
    enum decoder_result result = csv_read_header(decoder, &csv->layout);
    if (result == DECODER_MORE)
        csv->record = (struct csv_record){memory_new(csv->layout.columns, sizeof(struct csv_cell)),
                                          .capacity = csv->layout.columns};
    return result;
}

const struct csv_layout *csv_layout_of(const struct decoder *decoder)
{
    return &((const struct csv_state *)decoder->state)->layout;
}

/* An empty cell is null, and "" is the empty string. */
static inline const char *set_value(struct decoder *decoder, spate_column *column,
                                    const struct csv_cell *cell, bool is_utf8)
{
    uint32_t row = decoder->batch->rows;
    spate_string text =
        UNLIKELY(cell->has_doubled_quotes) ? csv_cell_value(cell, &decoder->scratch) : cell->text;
    if (column->type != SPATE_STRING && column->type != SPATE_BYTES)
        return value_parse(decoder, column, row, text);
    if (!cell->quoted && (text.size == 0 || value_is_null_word(decoder, text)))
        spate_column_set_null(column, row);
    else if (UNLIKELY(!is_utf8) && column->type == SPATE_STRING && utf8_valid_prefix(text) < text.size)
        return value_is_not_utf8;
    else if (cell->has_doubled_quotes)
        spate_column_set_string(column, row, text);
    else
        value_copy(decoder, column, row, text);
    return NULL;
}

static inline enum decoder_result take_values(struct decoder *decoder, const struct csv_state *csv)
{
    const spate_batch *batch = decoder->batch;
    bool is_utf8 = decoder_is_utf8(decoder, csv->record.extent.end);
    for (uint32_t i = 0; i < batch->width; i++) {
        const struct csv_cell *cell = &csv->record.cells[csv->layout.column_of_field[i]];
        const char *problem = set_value(decoder, batch->columns[i], cell, is_utf8);
        if (UNLIKELY(problem))
            return decoder_reject_value(decoder, csv->record.extent, i, cell->text, problem);
    }
    return decoder_accept(decoder, csv->record.extent);
}

/* A stray quote swallows the rows after it. Giving up one line only lets those be read. */
static enum decoder_result reject_first_line(struct decoder *decoder)
{
    struct extent line;
    bool whole = csv_find_line(decoder->at, decoder->end, decoder->is_last, &line);
    if (line.end - decoder->at > DECODER_MAX_ROW_BYTES)
        return decoder_reject_long_row(decoder);
    if (!whole)
        return DECODER_HUNGRY;
    return decoder_reject(
        decoder, line,
        "a quote is not closed where its value ends; inside a quoted value, write a quote as two, or set "
        "`quotes: none`");
}

static bool is_empty(const struct csv_record *record)
{
    for (uint32_t i = 0; i < MIN_OF(record->count, record->capacity); i++) {
        if (record->cells[i].text.size > 0 || record->cells[i].quoted)
            return false;
    }
    return record->used <= record->capacity;
}

static enum decoder_result take_misshapen_row(struct decoder *decoder, const struct csv_state *csv)
{
    const struct csv_record *record = &csv->record;
    if (is_empty(record) || string_trimmed(string_between(decoder->at, record->extent.end)).size == 0) {
        decoder_skip(decoder, record->extent);
        return DECODER_MORE;
    }
    if (record->extent.lines > 1)
        return reject_first_line(decoder);
    return decoder_reject(
        decoder, record->extent, "the row has %u value%s, but %s %u%s", record->count,
        record->count == 1 ? "" : "s", decoder->options->header ? "the header has" : "`fields` has",
        csv->layout.columns,
        record->count > csv->layout.columns ? "; a value that holds the delimiter needs quotes" : "");
}

/* This is how a spreadsheet saves a blank row, and also how a row of nulls is written. */
static enum decoder_result take_empty_row(struct decoder *decoder, const struct csv_state *csv)
{
    if (!decoder->options->skip_empty)
        return take_values(decoder, csv);
    if (!decoder->position->warned)
        decoder_warn(decoder, "a row whose values are all empty is skipped, here and in later lines; set "
                              "`skip_empty: false` to read such rows as nulls");
    decoder->position->warned = true;
    decoder_skip(decoder, csv->record.extent);
    return DECODER_MORE;
}

/* A program that puts quotes even around numbers has no other way than "" to write an empty cell. */
static void unquote_empty_cells(const struct decoder *decoder, struct csv_record *record)
{
    uint32_t count = MIN_OF(record->count, record->capacity);
    bool quotes_numbers = false;
    for (uint32_t i = 0; i < count; i++) {
        if (!record->cells[i].quoted)
            return;
    }
    for (uint32_t i = 0; i < decoder->options->fields.count; i++)
        quotes_numbers |= !spate_type_has_text(decoder->options->fields.fields[i].type);
    for (uint32_t i = 0; quotes_numbers && i < count; i++)
        record->cells[i].quoted = record->cells[i].text.size > 0;
}

/* As when files were joined with cat, each perhaps with its byte order mark. */
static inline bool repeats_header(const struct decoder *decoder, const struct csv_state *csv)
{
    static const char mark[] = "\ufeff";
    const struct buffer *header = &csv->layout.header;
    size_t size = (size_t)(csv->record.extent.end - decoder->at);
    if (size == header->size + strlen(mark) && memcmp(decoder->at, mark, strlen(mark)) == 0)
        size = header->size;
    return size == header->size && size > 0 && memcmp(csv->record.extent.end - size, header->data, size) == 0;
}

/* It may be data, so it is read like any other row. */
static void warn_of_repeated_header(struct decoder *decoder)
{
    if (!decoder->position->saw_header_again)
        decoder_warn(decoder, "the header comes again and is read as a row; to read several files, give "
                              "`path` a pattern rather than joining them");
    decoder->position->saw_header_again = true;
}

static inline enum decoder_result read_row(struct decoder *decoder, struct csv_state *csv)
{
    struct csv_record *record = &csv->record;
    enum csv_cut cut =
        csv_cut_record(csv->layout.dialect, decoder->at, decoder->end, decoder->is_last, record);
    if (UNLIKELY(cut == CSV_PARTIAL && decoder->end - decoder->at <= DECODER_MAX_ROW_BYTES + 1))
        return DECODER_HUNGRY;
    if (UNLIKELY(cut != CSV_WHOLE || record->extent.end - decoder->at > DECODER_MAX_ROW_BYTES))
        return reject_first_line(decoder);
    if (UNLIKELY(record->count < csv->layout.named_columns || record->used > csv->layout.columns))
        return take_misshapen_row(decoder, csv);
    if (UNLIKELY(repeats_header(decoder, csv)))
        warn_of_repeated_header(decoder);
    if (record->cells[0].quoted)
        unquote_empty_cells(decoder, record);
    return UNLIKELY(is_empty(record)) ? take_empty_row(decoder, csv) : take_values(decoder, csv);
}

static enum decoder_result read_rows(struct decoder *decoder)
{
    enum decoder_result result;
    do
        result = read_row(decoder, decoder->state);
    while (result == DECODER_MORE && decoder_has_room(decoder) && !decoder->position->in_long_row);
    return result;
}

const struct parser csv_parser = {.state_size = sizeof(struct csv_state),
                                  .init = init,
                                  .fini = fini,
                                  .read_header = read_header,
                                  .read_rows = read_rows};
