/* Moves a position over rows much faster than they could be read, to where reading them would leave it. That
 * takes row boundaries, line numbers and the first decimal comma. Whatever is in doubt goes to the parser. */
#include "engine/base/memory.h"
#include "operators/formats/csv.h"

enum {
    STRETCH_BYTES = 1 << 20, /* at a time, which leaves long rows to the parser */
    DOUBTFUL_ROWS = 16,      /* that the parser takes at once */
};

struct skim {
    const struct decoder *decoder;
    const char *at;
    const char *stop; /* no row that starts here or later is passed */
    const char *end;
    uint64_t lines;
    bool awaits_comma; /* a decimal comma would change how later values are read */
};

static bool is_number(spate_type type)
{
    return type == SPATE_INT || type == SPATE_FLOAT;
}

static bool has_field_of(const struct format_options *options, spate_type type)
{
    for (uint32_t i = 0; i < options->fields.count; i++) {
        if (options->fields.fields[i].type == type)
            return true;
    }
    return false;
}

/* Bit i is set if at[i] may end a CSV row other than by LF, or hide its end or a decimal comma. */
static inline uint32_t doubts_in_csv(const char *at, uint32_t line_ends, bool minds_commas)
{
    uint32_t before_line_ends = (line_ends | (uint32_t)(at[SCAN_BYTES] == '\n') << SCAN_BYTES) >> 1;
    return scan_mask(at, '"') | (scan_mask(at, '\r') & ~before_line_ends) |
           (minds_commas ? scan_mask(at, ',') : 0);
}

static inline void pass_plain_lines(struct skim *skim, char line_end, bool is_csv, bool minds_commas)
{
    for (const char *block = skim->at; skim->stop - block > SCAN_BYTES; block += SCAN_BYTES) {
        uint32_t line_ends = scan_mask(block, line_end);
        if (is_csv && doubts_in_csv(block, line_ends, minds_commas))
            return;
        for (; line_ends; line_ends &= line_ends - 1) {
            skim->at = block + __builtin_ctz(line_ends) + 1;
            skim->lines++;
        }
    }
}

static bool has_comma_in_number(const struct skim *skim, const struct csv_layout *layout,
                                const struct csv_record *record)
{
    const spate_schema *fields = &skim->decoder->options->fields;
    for (uint32_t i = 0; i < fields->count; i++) {
        spate_string text = record->cells[layout->column_of_field[i]].text;
        if (is_number(fields->fields[i].type) && memchr(text.data, ',', text.size))
            return true;
    }
    return false;
}

static void pass_csv(struct skim *skim)
{
    const struct csv_layout *layout = csv_layout_of(skim->decoder);
    struct csv_record record = {memory_resize(NULL, layout->columns, sizeof(struct csv_cell)),
                                .capacity = layout->columns};
    for (;;) {
        pass_plain_lines(skim, '\n', true, skim->awaits_comma && layout->dialect.delimiter != ',');
        if (skim->at >= skim->stop ||
            csv_cut_record(layout->dialect, skim->at, skim->end, false, &record) != CSV_WHOLE ||
            record.count < layout->named_columns || record.used > layout->columns ||
            (skim->awaits_comma && has_comma_in_number(skim, layout, &record)))
            break;
        skim->at = record.extent.next;
        skim->lines += record.extent.lines;
    }
    free(record.cells);
}

/* Whether it follows a letter, or comes before a name. The quote that ends a string has no name after it. */
static bool is_no_decimal_comma(const char *line, const char *comma, const char *end)
{
    if (comma - line >= 2 && (unsigned)((comma[-1] | 0x20) - 'a') < 26 && comma[-2] != '\\')
        return true;
    const char *next = comma + 1 + (comma + 1 < end && comma[1] == ' ');
    return end - next >= 2 && next[0] == '"' && (unsigned char)next[1] > ' ' && next[1] != ',' &&
           next[1] != '}';
}

/* Only a number in a string can have one, where an escape may stand for the comma or a sign before it. */
static bool may_have_decimal_comma(const char *line, const char *end)
{
    static const char escape[] = "\\u002";
    for (const char *at = line; (at = memchr(at, ',', (size_t)(end - at))); at++) {
        if (!is_no_decimal_comma(line, at, end))
            return true;
    }
    const char *backslash = memchr(line, '\\', (size_t)(end - line));
    return backslash && memmem(backslash, (size_t)(end - backslash), escape, strlen(escape));
}

static void pass_lines(struct skim *skim, char line_end)
{
    if (!skim->awaits_comma)
        pass_plain_lines(skim, line_end, false, false);
    while (skim->at < skim->stop) {
        const char *found = memchr(skim->at, line_end, (size_t)(skim->end - skim->at));
        if (!found || (skim->awaits_comma && may_have_decimal_comma(skim->at, found)))
            return;
        skim->at = found + 1;
        skim->lines++;
    }
}

/* Returns whether it passed any. */
static bool pass_plain_rows(struct decoder *decoder, spate_string input)
{
    const struct format_options *options = decoder->options;
    struct decoder_position *position = decoder->position;
    size_t size = MIN_OF(input.size, STRETCH_BYTES);
    struct skim skim = {.decoder = decoder,
                        .at = input.data,
                        .stop = input.data + MIN_OF(size, decoder_bytes_to_limit(decoder)),
                        .end = input.data + size,
                        .awaits_comma =
                            options->decimal == DECIMAL_AUTO && !position->saw_decimal_comma &&
                            (has_field_of(options, SPATE_INT) || has_field_of(options, SPATE_FLOAT))};
    if (options->format == FORMAT_CSV)
        pass_csv(&skim);
    else if (position->line_end)
        pass_lines(&skim, position->line_end);
    position->offset += (uint64_t)(skim.at - input.data);
    position->lines += skim.lines;
    /* It only decides on a warning, which is better given without need than left out. */
    position->guessed_decimal_point |=
        skim.lines > 0 && skim.awaits_comma && has_field_of(options, SPATE_FLOAT);
    return skim.lines > 0;
}

enum decoder_result decoder_skim(struct decoder *decoder, spate_string input, bool is_last,
                                 struct error *error)
{
    if (!decoder->needs_header && !decoder->position->in_long_row && pass_plain_rows(decoder, input))
        return DECODER_MORE;
    spate_batch *rows;
    enum decoder_result result = decoder_decode(decoder, input, is_last, DOUBTFUL_ROWS, &rows, error);
    spate_batch_unref(rows);
    return result;
}
