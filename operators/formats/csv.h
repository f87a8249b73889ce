/* The parts of the CSV parser: cutting a record into cells, and finding the header. */
#ifndef OPERATORS_FORMATS_CSV_H
#define OPERATORS_FORMATS_CSV_H

#include "operators/formats/parser.h"

enum {
    CSV_MAX_COLUMNS = 16384,  /* as many as a spreadsheet has */
    CSV_MAX_HEADER_LINE = 30, /* the header is among this many rows */
};

struct csv_dialect {
    char delimiter;
    bool padded; /* spaces follow each delimiter, and are not part of the cell */
    bool has_no_quoting;
};

struct csv_cell {
    spate_string text; /* without the enclosing quotes */
    bool quoted;
    bool has_doubled_quotes;
};

struct csv_record {
    struct csv_cell *cells;
    uint32_t capacity;
    uint32_t count; /* cells beyond the capacity are counted and not kept */
    uint32_t used;  /* the count without empty cells beyond the capacity */
    struct extent extent;
};

enum csv_cut {
    CSV_WHOLE,
    CSV_PARTIAL,   /* the record goes on beyond the input */
    CSV_BAD_QUOTE, /* in the cell after `count` good ones */
};

enum csv_cut csv_cut_record(struct csv_dialect dialect, const char *at, const char *end, bool is_last,
                            struct csv_record *record);

/* The line at `at`, whatever quotes it has. False if its end is still to come. */
bool csv_find_line(const char *at, const char *end, bool is_last, struct extent *line);

/* The cell's value, in `scratch` if it has to be unescaped. */
spate_string csv_cell_value(const struct csv_cell *cell, struct buffer *scratch);

/* "Pickup Zone" is like pickup_zone. */
bool csv_names_are_alike(spate_string one, spate_string other);

/* What the header says of the rows below it. */
struct csv_layout {
    struct csv_dialect dialect;
    uint32_t columns;
    uint32_t named_columns; /* without nameless ones at the end */
    uint32_t *column_of_field;
    struct buffer header; /* as it is written; empty without one */
};

/* Of a decoder of CSV that is past its header. */
const struct csv_layout *csv_layout_of(const struct decoder *decoder);

/* As a parser's read_header. Fills the layout, whose memory is the caller's. */
enum decoder_result csv_read_header(struct decoder *decoder, struct csv_layout *layout);

#endif
