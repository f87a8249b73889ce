/* The header is the first row that names every field under one of the usual delimiters. That one rule finds
 * the delimiter and passes over a title. */
#include <ctype.h>

#include "engine/base/memory.h"
#include "operators/formats/csv.h"

enum {
    NO_COLUMN = -1,
    MANY_COLUMNS = -2,
    MAX_LIST_BYTES = 500, /* of column names in a message */
};

/* One way to read one row as the header. */
struct candidate {
    const char *at;
    uint64_t lines_before;
    struct csv_dialect dialect;
    uint32_t matched; /* fields */
    uint32_t names;   /* cells that are not empty */
};

struct search {
    struct decoder *decoder;
    struct csv_record record;
    struct candidate best;
};

static bool is_filler(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '_' || byte == '-' || byte == '\n' || byte == '\r';
}

/* The next byte of a name that counts, in lower case, or -1. */
static int next_significant(spate_string *name)
{
    static const char no_break_space[] = "\u00a0";
    while (name->size > 0) {
        unsigned char byte = (unsigned char)name->data[0];
        size_t size = name->size >= 2 && memcmp(name->data, no_break_space, 2) == 0 ? 2 : 1;
        name->data += size;
        name->size -= size;
        if (size == 1 && !is_filler((char)byte))
            return isascii(byte) ? tolower(byte) : byte;
    }
    return -1;
}

bool csv_names_are_alike(spate_string one, spate_string other)
{
    for (int byte; (byte = next_significant(&one)) == next_significant(&other);) {
        if (byte < 0)
            return true;
    }
    return false;
}

/* A column of exactly that name wins over those that are alike. */
static int find_column(struct search *search, const char *field)
{
    spate_string wanted = {field, strlen(field)};
    int exact = NO_COLUMN, alike = NO_COLUMN;
    for (uint32_t i = 0; i < MIN_OF(search->record.count, search->record.capacity); i++) {
        spate_string name = csv_cell_value(&search->record.cells[i], &search->decoder->scratch);
        if (name.size == wanted.size && memcmp(name.data, wanted.data, name.size) == 0)
            exact = exact == NO_COLUMN ? (int)i : MANY_COLUMNS;
        else if (csv_names_are_alike(name, wanted))
            alike = alike == NO_COLUMN ? (int)i : MANY_COLUMNS;
    }
    return exact != NO_COLUMN ? exact : alike;
}

static enum csv_cut cut(struct search *search, const struct candidate *candidate)
{
    const struct decoder *decoder = search->decoder;
    return csv_cut_record(candidate->dialect, candidate->at, decoder->end, decoder->is_last, &search->record);
}

static struct csv_dialect dialect_with(const struct format_options *options, char delimiter)
{
    return (struct csv_dialect){.delimiter = delimiter, .has_no_quoting = options->quotes == QUOTING_NONE};
}

static bool is_padded(const char *at, const char *end, char delimiter)
{
    bool padded = false;
    for (; (at = scan_to_break_or(at, end, delimiter)) < end - 1 && *at == delimiter; at++) {
        if (at[1] != ' ')
            return false;
        padded = true;
    }
    return padded;
}

/* Returns false if the row is not all there. */
static bool consider(struct search *search, struct candidate candidate)
{
    const struct decoder *decoder = search->decoder;
    candidate.dialect.padded = is_padded(candidate.at, decoder->end, candidate.dialect.delimiter);
    enum csv_cut result = cut(search, &candidate);
    if (result != CSV_WHOLE)
        return result == CSV_BAD_QUOTE || decoder->end - candidate.at > DECODER_MAX_ROW_BYTES;
    for (uint32_t i = 0; i < MIN_OF(search->record.count, search->record.capacity); i++)
        candidate.names += string_trimmed(search->record.cells[i].text).size > 0;
    for (uint32_t i = 0; i < decoder->options->fields.count; i++)
        candidate.matched += find_column(search, decoder->options->fields.fields[i].name) != NO_COLUMN;
    if (candidate.matched > search->best.matched ||
        (candidate.matched == search->best.matched && candidate.names > search->best.names))
        search->best = candidate;
    return true;
}

static const char *delimiters_to_try(const struct format_options *options)
{
    if (options->delimiter)
        return options->delimiter;
    return options->decimal == DECIMAL_COMMA ? ";,\t|" : ",;\t|";
}

/* Sets `best`, unless every row is blank. Returns false if more input is needed. */
static bool find_best(struct search *search)
{
    const struct decoder *decoder = search->decoder;
    const char *at = decoder->at;
    for (uint64_t lines = 0; lines < CSV_MAX_HEADER_LINE; lines++) {
        struct extent line;
        if (!csv_find_line(at, decoder->end, decoder->is_last, &line))
            return decoder->end - decoder->at > DECODER_MAX_ROW_BYTES;
        for (const char *delimiter = delimiters_to_try(decoder->options); *delimiter; delimiter++) {
            struct csv_dialect dialect = dialect_with(decoder->options, *delimiter);
            if (!consider(search, (struct candidate){.at = at, .lines_before = lines, .dialect = dialect}))
                return false;
        }
        at = line.next;
        if (search->best.matched == decoder->options->fields.count ||
            (at == decoder->end && decoder->is_last))
            break;
    }
    return true;
}

static enum decoder_result fail_for_field(struct search *search, const char *field, int column)
{
    struct decoder *decoder = search->decoder;
    struct buffer *list = &decoder->reason;
    uint32_t listed = 0;
    for (; listed < search->record.count && list->size < MAX_LIST_BYTES; listed++) {
        buffer_append_text(list, listed ? ", " : "");
        append_quoted_sample(list, csv_cell_value(&search->record.cells[listed], &decoder->scratch));
    }
    if (listed < search->record.count)
        buffer_printf(list, " and %u more", search->record.count - listed);
    error_format(decoder->error, ERROR_INVALID,
                 "%s column is named '%s'; the columns found in line %llu are %s",
                 column == NO_COLUMN ? "no" : "more than one", field,
                 (unsigned long long)search->best.lines_before + 1, buffer_text(list));
    spate_string header = string_between(search->best.at, search->record.extent.end);
    if (utf8_valid_prefix(header) < header.size)
        error_append(decoder->error,
                     "; the line is not UTF-8, so set `encoding`, for example to windows-1252");
    else if (search->best.matched == 0)
        error_append(decoder->error, "; set `delimiter` if that is not how the line divides, or `header: "
                                     "false` if the file has no header");
    return DECODER_FAILED;
}

static enum decoder_result adopt_best(struct search *search, struct csv_layout *layout)
{
    struct decoder *decoder = search->decoder;
    const struct csv_record *record = &search->record;
    cut(search, &search->best);
    if (record->count > CSV_MAX_COLUMNS) {
        error_format(decoder->error, ERROR_INVALID, "the header has %u columns, and the limit is %d",
                     record->count, CSV_MAX_COLUMNS);
        return DECODER_FAILED;
    }
    for (uint32_t i = 0; i < decoder->options->fields.count; i++) {
        int column = find_column(search, decoder->options->fields.fields[i].name);
        if (column < 0)
            return fail_for_field(search, decoder->options->fields.fields[i].name, column);
        layout->column_of_field[i] = (uint32_t)column;
        layout->named_columns = MAX_OF(layout->named_columns, (uint32_t)column + 1);
    }
    layout->dialect = search->best.dialect;
    layout->columns = record->count;
    buffer_append(&layout->header, search->best.at, (size_t)(record->extent.end - search->best.at));
    for (uint32_t i = layout->named_columns; i < record->count; i++)
        layout->named_columns = record->cells[i].text.size ? i + 1 : layout->named_columns;

    if (decoder->position->offset == 0) {
        if (search->best.lines_before > 0)
            decoder_warn(decoder, "the header is in line %llu; what is above it is skipped",
                         (unsigned long long)search->best.lines_before + 1);
        decoder->position->offset = (uint64_t)(record->extent.next - decoder->at);
        decoder->position->lines = search->best.lines_before + record->extent.lines;
    }
    return DECODER_MORE;
}

static enum decoder_result end_without_header(struct decoder *decoder)
{
    const char *at = decoder->at;
    while (at < decoder->end && isspace((unsigned char)*at))
        at++;
    if (at == decoder->end && decoder->end - decoder->at <= DECODER_MAX_ROW_BYTES)
        return decoder->is_last ? DECODER_END : DECODER_HUNGRY;
    error_format(
        decoder->error, ERROR_INVALID,
        "no header was found in the first %d lines: they are empty, have a stray quote, or are longer "
        "than %d MiB",
        CSV_MAX_HEADER_LINE, DECODER_MAX_ROW_BYTES >> 20);
    return DECODER_FAILED;
}

static const char *delimiter_name(char delimiter)
{
    return delimiter == ',' ? "\",\"" : delimiter == ';' ? "\";\"" : delimiter == '|' ? "\"|\"" : "tab";
}

static enum decoder_result fail_for_two_delimiters(struct decoder *decoder, char one, char other)
{
    error_format(decoder->error, ERROR_INVALID,
                 "the first row has a value for each field when it is divided in either of two ways; set "
                 "`delimiter: %s` or `delimiter: %s`",
                 delimiter_name(one), delimiter_name(other));
    return DECODER_FAILED;
}

/* The fields are the columns, and the delimiter is the one that gives the first row as many. */
static enum decoder_result lay_out_by_position(struct search *search, struct csv_layout *layout)
{
    struct decoder *decoder = search->decoder;
    const char *delimiters = delimiters_to_try(decoder->options);
    layout->dialect = dialect_with(decoder->options, delimiters[0]);
    layout->columns = layout->named_columns = decoder->options->fields.count;
    for (uint32_t i = 0; i < layout->columns; i++)
        layout->column_of_field[i] = i;
    for (bool is_found = false; layout->columns > 1 && *delimiters; delimiters++) {
        if (is_found && *delimiters == ',' && decoder->options->decimal == DECIMAL_COMMA)
            continue;
        struct csv_dialect dialect = dialect_with(decoder->options, *delimiters);
        enum csv_cut result = cut(search, &(struct candidate){.at = decoder->at, .dialect = dialect});
        if (result == CSV_PARTIAL && decoder->end - decoder->at <= DECODER_MAX_ROW_BYTES)
            return DECODER_HUNGRY;
        if (result != CSV_WHOLE || search->record.count != layout->columns)
            continue;
        if (is_found)
            return fail_for_two_delimiters(decoder, layout->dialect.delimiter, *delimiters);
        layout->dialect = dialect;
        is_found = true;
    }
    return DECODER_MORE;
}

enum decoder_result csv_read_header(struct decoder *decoder, struct csv_layout *layout)
{
    struct search search = {.decoder = decoder,
                            .record = {memory_resize(NULL, CSV_MAX_COLUMNS, sizeof(struct csv_cell)),
                                       .capacity = CSV_MAX_COLUMNS}};
    enum decoder_result result = DECODER_HUNGRY;
    if (!decoder->options->header)
        result = lay_out_by_position(&search, layout);
    else if (find_best(&search))
        result = search.best.at ? adopt_best(&search, layout) : end_without_header(decoder);
    free(search.record.cells);
    return result;
}
