/* RFC 4180, with any line end. A quote is special only at the start of a cell, so 5" is two characters. */
#include "operators/formats/csv.h"

/* `at` is a line end or the end of the input. A CR there may yet be followed by its LF. */
static inline bool end_line(const char *at, const char *end, bool is_last, struct extent *line)
{
    line->end = at;
    line->next = at + (at < end);
    if (LIKELY(at < end && *at == '\n'))
        return true;
    if (line->next == end)
        return is_last;
    line->next += *line->next == '\n';
    return true;
}

bool csv_find_line(const char *at, const char *end, bool is_last, struct extent *line)
{
    line->lines = 1;
    return end_line(scan_to_break_or(at, end, '\n'), end, is_last, line);
}

/* The closing quote of the cell whose text starts at `at`, or `end`. */
static inline const char *find_closing_quote(const char *at, const char *end, struct csv_cell *cell,
                                             uint32_t *lines)
{
    for (; (at = scan_to_break_or(at, end, '"')) < end; at++) {
        if (*at != '"') {
            *lines += *at == '\r' || at[-1] != '\r';
        } else if (at + 1 < end && at[1] == '"') {
            cell->has_doubled_quotes = true;
            at++;
        } else {
            break;
        }
    }
    return at;
}

static inline const char *skip_spaces(const char *at, const char *end, char delimiter)
{
    while (at < end && *at == ' ' && delimiter != ' ')
        at++;
    return at;
}

enum csv_cut csv_cut_record(struct csv_dialect dialect, const char *at, const char *end, bool is_last,
                            struct csv_record *record)
{
    struct csv_cell spare;
    struct scan_window window = {.end = at};
    record->extent.lines = 1;
    record->used = 0;
    for (uint32_t count = 0;; at++) {
        struct csv_cell *cell = LIKELY(count < record->capacity) ? &record->cells[count] : &spare;
        if (UNLIKELY(dialect.padded))
            at = skip_spaces(at, end, dialect.delimiter);
        const char *start = at;
        *cell = (struct csv_cell){.quoted = at < end && *at == '"' && !dialect.has_no_quoting};
        if (cell->quoted) {
            record->count = count;
            at = find_closing_quote(++start, end, cell, &record->extent.lines);
            if (at == end)
                return is_last ? CSV_BAD_QUOTE : CSV_PARTIAL;
            cell->text = string_between(start, at);
            at = skip_spaces(at + 1, end, dialect.delimiter);
            if (at < end && *at != dialect.delimiter && *at != '\n' && *at != '\r')
                return CSV_BAD_QUOTE;
        } else {
            at = scan_on(&window, at, end, dialect.delimiter);
            cell->text = string_between(start, at);
        }
        count++;
        if (UNLIKELY(cell == &spare) && spare.text.size > 0) {
            record->used = count;
            /* Stopping here keeps a file full of stray quotes from being scanned again for each line. */
            if (record->extent.lines > 1)
                return CSV_BAD_QUOTE;
        }
        if (at == end || *at != dialect.delimiter) {
            record->count = count;
            record->used = MAX_OF(record->used, MIN_OF(count, record->capacity));
            return end_line(at, end, is_last, &record->extent) ? CSV_WHOLE : CSV_PARTIAL;
        }
    }
}

spate_string csv_cell_value(const struct csv_cell *cell, struct buffer *scratch)
{
    if (!cell->has_doubled_quotes)
        return cell->text;
    scratch->size = 0;
    char *text = buffer_reserve(scratch, cell->text.size);
    size_t size = 0;
    for (size_t i = 0; i < cell->text.size; i += 1 + (cell->text.data[i] == '"'))
        text[size++] = cell->text.data[i];
    return (spate_string){text, size};
}
