/* How commands print: aligned tables for people and JSON for scripts. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <jansson.h>
#include <stdio.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "engine/base/units.h"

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
void table_discard(struct table *table);

/* Short text that is returned by value: printf("%s", count_label(rows).text). */
struct label {
    char text[40];
};

struct label count_label(uint64_t count); /* 1,234,567 */
struct label rate_label(double rate);     /* likewise, but 0.4 below one */

/* A JSON string, with U+FFFD for bytes that are not UTF-8; JSON's null for NULL. */
json_t *json_text(const char *text);
json_t *json_text_sized(const char *text, size_t size);

/* Prints the value as one line and releases it. */
void print_json(json_t *value, FILE *stream);

/* A command's result when the reader of its output has gone, as `head` does. It then ends quietly. */
enum {
    OUTPUT_CLOSED = -2
};

/* Flushes standard output. Returns 0, OUTPUT_CLOSED or an error. */
int output_flush(struct error *error) MUST_CHECK;

#endif
