#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>

#include "engine/base/memory.h"
#include "engine/data/convert.h"
#include "engine/data/json_value.h"

void table_heading(struct table *table, const char *titles)
{
    table->columns = 0;
    do {
        assert(table->columns < TABLE_MAX_COLUMNS);
        table->aligns_right[table->columns] = *titles == '>';
        titles += *titles == '>';
        size_t size = strcspn(titles, "|");
        table_cell(table, "%.*s", (int)size, titles);
        table->columns++;
        titles += size;
    } while (*titles++ == '|');
}

void table_cell(struct table *table, const char *format, ...)
{
    char *raw;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&raw, format, arguments);
    va_end(arguments);
    if (size < 0)
        memory_exhausted(strlen(format));

    struct buffer cell = {0};
    buffer_append_printable(&cell, raw, size);
    *ARRAY_PUSH(table->cells, table->cell_count) = string_copy(buffer_text(&cell));
    buffer_fini(&cell);
    free(raw);
}

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void print_row(const struct table *table, char *const *cells, const size_t *widths, FILE *stream)
{
    /* Spaces are held back until text follows them, so that no line ends with any. */
    size_t spaces = table->indent;
    for (size_t column = 0; column < table->columns; column++) {
        size_t padding = widths[column] - character_count(cells[column]);
        spaces += table->aligns_right[column] ? padding : 0;
        if (*cells[column]) {
            fprintf(stream, "%*s%s", (int)spaces, "", cells[column]);
            spaces = 0;
        }
        spaces += 2 + (table->aligns_right[column] ? 0 : padding);
    }
    fputc('\n', stream);
}

void table_print(struct table *table, FILE *stream)
{
    assert(table->columns && table->columns <= TABLE_MAX_COLUMNS && table->cell_count % table->columns == 0);
    size_t widths[TABLE_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table->cell_count; i++)
        widths[i % table->columns] = MAX_OF(widths[i % table->columns], character_count(table->cells[i]));
    for (size_t i = 0; i < table->cell_count; i += table->columns)
        print_row(table, table->cells + i, widths, stream);
    table_discard(table);
}

void table_discard(struct table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i]);
    free(table->cells);
    table->cells = NULL;
    table->cell_count = 0;
}

struct label count_label(uint64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct label label = {0};
    for (int i = 0, used = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            label.text[used++] = ',';
        label.text[used++] = digits[i];
    }
    return label;
}

struct label rate_label(double rate)
{
    struct label label = count_label((uint64_t)CLAMP(rate + 0.5, 0, 1e18));
    if (rate >= 0.05 && rate < 0.95)
        snprintf(label.text, sizeof label.text, "%.1f", rate);
    return label;
}

json_t *json_text_sized(const char *text, size_t size)
{
    return json_repaired_bytes(text, size);
}

json_t *json_text(const char *text)
{
    return text ? json_text_sized(text, strlen(text)) : json_null();
}

void print_json(json_t *value, FILE *stream)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (!text)
        memory_exhausted(0);
    /* Jansson leaves the controls U+0080 to U+009F as they are. */
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
            fprintf(stream, "\\u%04x", *++at);
        else
            fputc_unlocked(*at, stream);
    }
    fputc('\n', stream);
    free(text);
    json_decref(value);
}

int output_flush(struct error *error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    if (errno == EPIPE)
        return OUTPUT_CLOSED;
    return error_from_errno(error, "cannot write to standard output");
}
