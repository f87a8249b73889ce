#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"

void buffer_append_printable(struct buffer *buffer, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = text[i];
        if (byte < ' ' || byte == 0x7f)
            buffer_printf(buffer, "\\x%02x", byte);
        else
            buffer_append_byte(buffer, text[i]);
    }
}

void table_heading(struct table *table, const char *titles)
{
    for (table->columns = 0; *titles; table->columns++) {
        assert(table->columns < TABLE_MAX_COLUMNS);
        table->aligns_right[table->columns] = *titles == '>';
        titles += *titles == '>';
        size_t size = strcspn(titles, "|");
        table_cell(table, "%.*s", (int)size, titles);
        titles += size + (titles[size] == '|');
    }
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

struct label size_label(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    struct label label;
    snprintf(label.text, sizeof label.text, "%.*f %s", unit ? 1 : 0, size, units[unit]);
    return label;
}

struct label duration_label(int64_t duration_ns)
{
    struct label label;
    int seconds = (int)CLAMP(duration_ns / SECOND_NS, 0, INT32_MAX);
    if (seconds < 1)
        snprintf(label.text, sizeof label.text, "%d ms", (int)(MAX_OF(duration_ns, 0) / MILLISECOND_NS));
    else if (seconds < 60)
        snprintf(label.text, sizeof label.text, "%.1f s", (double)duration_ns / SECOND_NS);
    else if (seconds < 3600)
        snprintf(label.text, sizeof label.text, "%d min %d s", seconds / 60, seconds % 60);
    else if (seconds < 86400)
        snprintf(label.text, sizeof label.text, "%d h %d min", seconds / 3600, seconds / 60 % 60);
    else
        snprintf(label.text, sizeof label.text, "%d d %d h", seconds / 86400, seconds / 3600 % 24);
    return label;
}

struct label time_label(int64_t time_ns)
{
    int64_t fraction = time_ns % SECOND_NS;
    time_t seconds = time_ns / SECOND_NS - (fraction < 0);
    struct tm civil;
    struct label label;
    size_t size = strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &civil));
    if (fraction) {
        size += snprintf(label.text + size, sizeof label.text - size, ".%09d",
                         (int)(fraction < 0 ? fraction + SECOND_NS : fraction));
        while (label.text[size - 1] == '0')
            size--;
    }
    snprintf(label.text + size, sizeof label.text - size, "Z");
    return label;
}

/* The size of the character that the text starts with, or 0 if that is not UTF-8. Jansson is the judge. */
static size_t valid_character_size(const char *text)
{
    for (size_t size = 1; size <= 4 && text[size - 1]; size++) {
        json_t *character = json_stringn(text, size);
        if (character) {
            json_decref(character);
            return size;
        }
    }
    return 0;
}

json_t *json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (value || !text)
        return value;
    struct buffer mended = {0};
    while (*text) {
        size_t size = valid_character_size(text);
        buffer_append(&mended, size ? text : "\xef\xbf\xbd", size ? size : 3);
        text += size ? size : 1;
    }
    value = json_string(buffer_text(&mended));
    buffer_fini(&mended);
    return value;
}

void print_json(json_t *value, FILE *stream)
{
    json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(value);
}

int output_flush(struct error *error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    if (errno == EPIPE)
        return error_set(error, ERROR_FAILED, "%s", "");
    return error_from_errno(error, "cannot write to standard output");
}
