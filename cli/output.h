/* How commands print: aligned tables for people and JSON for scripts. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <jansson.h>
#include <stdio.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

enum {
    TABLE_MAX_COLUMNS = 16
};

/* Set `columns` and zero the rest, or call table_heading. Then add the cells, row by row. */
struct table {
    size_t columns;
    size_t indent;
    bool aligns_right[TABLE_MAX_COLUMNS];
    char **cells;
    size_t cell_count;
};

/* Sets the columns and the first row from titles such as "NAME|>ROWS", where `>` aligns to the right. */
void table_heading(struct table *table, const char *titles);

/* Control characters are escaped. */
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);

/* Prints the table and frees its cells. */
void table_print(struct table *table, FILE *stream);

/* Short text that is returned by value: printf("%s", count_label(rows).text). */
struct label {
    char text[40];
};

struct label count_label(uint64_t count);         /* 1,234,567 */
struct label size_label(uint64_t bytes);          /* 1.5 MiB */
struct label duration_label(int64_t duration_ns); /* 250 ms, 2.5 s, 3 min 20 s */
struct label time_label(int64_t time_ns); /* 2020-01-01T00:00:00Z, with a fraction unless it is zero */

/* Appends the text with its control characters escaped, so that it cannot drive a terminal. */
void buffer_append_printable(struct buffer *buffer, const char *text, size_t size);

/* A JSON string, with U+FFFD for bytes that are not UTF-8; JSON's null for NULL. */
json_t *json_text(const char *text);

/* Prints the value as one line and releases it. */
void print_json(json_t *value, FILE *stream);

/* Flushes standard output. If its reader has gone, as `head` does, the error has an empty message. */
int output_flush(struct error *error) MUST_CHECK;

#endif
