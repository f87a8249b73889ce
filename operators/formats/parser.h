/* What the parsers of the formats share. Only operators/formats includes this. */
#ifndef OPERATORS_FORMATS_PARSER_H
#define OPERATORS_FORMATS_PARSER_H

#include "operators/formats/decoder.h"
#include "operators/formats/scan.h"

struct parser {
    size_t state_size;
    void (*init)(struct decoder *decoder); /* optional, as are the next two */
    void (*fini)(struct decoder *decoder);

    /* Looks at the start of the input, also on resuming. Returns DECODER_MORE once rows can follow. */
    enum decoder_result (*read_header)(struct decoder *decoder);

    /* Takes one row or more off the input, which is not empty. */
    enum decoder_result (*read_rows)(struct decoder *decoder);
    void (*at_end)(struct decoder *decoder); /* optional */
};

extern const struct parser text_parser, csv_parser, jsonl_parser;

struct decoder {
    const struct format_options *options;
    const struct parser *parser;
    void *state; /* the parser's, zero at first */
    struct decoder_position *position;
    struct decoder_listener listener;
    bool needs_header;
    bool has_ended;          /* of many messages, the first */
    uint64_t limit;          /* see decoder_set_limit */
    uint64_t checked_offset; /* up to here the unread input is known to be UTF-8 */
    size_t *text_hints;      /* by field: the text in its last column */
    struct buffer scratch;   /* for a value that had to be unescaped */
    struct buffer reason;
    struct sealed_decoder *sealed; /* if set, it does all the work */
    struct gpx_decoder *gpx;       /* likewise */

    /* During decoder_decode */
    const char *at, *end;
    const char *checked_end;
    const char *batch_end; /* a row that starts here or later is left for the next batch */
    bool is_last;
    uint32_t rows_left;
    spate_batch *batch;
    struct error *error;
};

static inline uint64_t decoder_bytes_to_limit(const struct decoder *decoder)
{
    return decoder->limit ? decoder->limit - MIN_OF(decoder->limit, decoder->position->offset) : UINT64_MAX;
}

/* A row's bytes, from `decoder->at` on. */
struct extent {
    const char *end;  /* before the line end */
    const char *next; /* after it */
    uint32_t lines;
};

static inline void decoder_skip(struct decoder *decoder, struct extent row)
{
    decoder->at = row.next;
    decoder->position->lines += row.lines;
    decoder->rows_left--;
}

/* Every column has been given its value. */
static inline enum decoder_result decoder_accept(struct decoder *decoder, struct extent row)
{
    decoder->batch->rows++;
    decoder_skip(decoder, row);
    return DECODER_MORE;
}

static inline bool decoder_has_room(const struct decoder *decoder)
{
    return decoder->rows_left > 0 && decoder->at < decoder->batch_end;
}

/* Each of these reports the row, forgets any values that it has set, and skips it. */
enum decoder_result decoder_reject(struct decoder *decoder, struct extent row, const char *format, ...)
    PRINTF_LIKE(3);
enum decoder_result decoder_reject_value(struct decoder *decoder, struct extent row, uint32_t field,
                                         spate_string value, const char *problem);

/* Rejects the current line, whose end need not have arrived. */
enum decoder_result decoder_reject_long_row(struct decoder *decoder);

/* About the current line. */
void decoder_warn(struct decoder *decoder, const char *format, ...) PRINTF_LIKE(2);

/* Moves `checked_end` on, over as much UTF-8 as there is in this batch's input and up to `end`. */
void decoder_check_utf8(struct decoder *decoder, const char *end);

/* Whether the input is UTF-8 up to `end`. */
static inline bool decoder_is_utf8(struct decoder *decoder, const char *end)
{
    if (UNLIKELY(end > decoder->checked_end))
        decoder_check_utf8(decoder, end);
    return end <= decoder->checked_end;
}

/* Finds the current line of text or JSON Lines. If it is not all there or too long, returns false and sets
 * what read_rows is to return. */
bool decoder_find_line(struct decoder *decoder, struct extent *line, enum decoder_result *result);

/* Appends a user's text for a message: in quotes, as UTF-8 on one line, and cut short if it is long. */
void append_quoted_sample(struct buffer *message, spate_string text);

#endif
