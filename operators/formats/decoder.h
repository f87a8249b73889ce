/* Turns the bytes of one file or payload into rows. It does no I/O: the caller brings UTF-8, cut anywhere. */
#ifndef OPERATORS_FORMATS_DECODER_H
#define OPERATORS_FORMATS_DECODER_H

#include "engine/base/error.h"
#include "operators/formats/format.h"

enum {
    DECODER_MAX_ROW_BYTES = SPATE_MAX_VALUE_BYTES, /* without the line end */
    DECODER_LONG_ROW_SAMPLE_BYTES = 4096,          /* how much of a longer row is reported */
};

/* All that one row leaves for the next, so that a new decoder can go on from it. Zero at the start. */
struct decoder_position {
    uint64_t offset; /* bytes used */
    uint64_t lines;  /* line ends passed */
    char line_end;   /* of text and JSON Lines, once known */
    bool in_long_row;
    bool saw_decimal_comma;
    bool guessed_decimal_point; /* in a value such as 1.234 */
    bool saw_header_again;
    bool warned;
    uint16_t rows_taken; /* of the sealed line at `offset` */
};

struct decoder_listener {
    void *context;
    /* Lines count from 1. A result other than 0 stops the decoder. */
    int (*reject)(void *context, uint64_t line, spate_string raw, const char *reason);
    void (*warn)(void *context, uint64_t line, const char *message);
    /* For the sealed format: a security punctuation whose signature holds. As `reject`, it can stop. */
    int (*announce)(void *context, spate_string punctuation);
};

/* One that ignores everything, for any format but sealed. */
struct decoder_listener decoder_deaf_listener(void);

enum decoder_result {
    DECODER_MORE,    /* call again */
    DECODER_HUNGRY,  /* no whole row is left: call again with more bytes */
    DECODER_END,     /* the last bytes are used */
    DECODER_FAILED,  /* the input cannot be read at all; see the error */
    DECODER_STOPPED, /* by the listener */
};

/* `options` and `position` must outlive the decoder, which keeps the position up to date. */
struct decoder *decoder_new(const struct format_options *options, struct decoder_position *position,
                            struct decoder_listener listener);
void decoder_free(struct decoder *decoder);

/* Where the next input must start. That is the position's offset, except that a new decoder may need to see
 * the header again first. */
uint64_t decoder_wanted_offset(const struct decoder *decoder);

/* Takes up to `most_rows` rows, good or bad, off `input`, which `is_last` if nothing follows it. They come as
 * a batch that the caller owns, or NULL if there were no good ones. */
enum decoder_result decoder_decode(struct decoder *decoder, spate_string input, bool is_last,
                                   uint32_t most_rows, spate_batch **rows, struct error *error) MUST_CHECK;

/* Makes it end before the first row that begins at this offset or later; 0 is for none. Not for sealed rows
 * or GPX. */
void decoder_set_limit(struct decoder *decoder, uint64_t offset);

/* As decoder_decode, but it only moves the position, and leaves out most of what the listener would hear. */
enum decoder_result decoder_skim(struct decoder *decoder, spate_string input, bool is_last,
                                 struct error *error) MUST_CHECK;

/* For whole messages, in any format but sealed and GPX: adds up to `most_rows` rows, good or bad, to a batch
 * that has room for them, and takes them off `rest`. Reset the position for each message. CSV with a header
 * needs a new decoder for each. */
enum decoder_result decoder_append(struct decoder *decoder, spate_string *rest, spate_batch *batch,
                                   uint32_t most_rows, struct error *error) MUST_CHECK;

#endif
