/* Runs a decoder over bytes in memory, for the tests of the formats. */
#ifndef TESTS_SUPPORT_DECODING_H
#define TESTS_SUPPORT_DECODING_H

#include "operators/formats/decoder.h"
#include "tests/support/suite.h"

#define FIELDS(...) ((spate_schema){COUNT_OF(((spate_field[]){__VA_ARGS__})), (spate_field[]){__VA_ARGS__}})

/* Each lasts until the next call of decode_in_pieces. */
struct decoded {
    const char *rows;     /* as JSON Lines */
    const char *rejected; /* "LINE|RAW|REASON", a line each */
    const char *warnings; /* "LINE|MESSAGE", a line each */
    const char *failure;  /* or "" */
};

/* Seed 0 gives the decoder all at once. Another cuts the input at random, asks for few rows at a time, and
 * now and then goes on with a new decoder from the position alone. */
struct decoded decode_in_pieces(const struct format_options *options, spate_string input, uint64_t seed);

/* Also asserts that cutting and resuming change no row, rejection or failure. */
struct decoded decode(const struct format_options *options, spate_string input);

#endif
