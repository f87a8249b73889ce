/* Reads the sealed format. Each function is as in operators/formats/decoder.h. To go on from a position it
 * passes over the input from its start, for the header and the punctuations. */
#ifndef OPERATORS_FORMATS_SEALED_DECODER_H
#define OPERATORS_FORMATS_SEALED_DECODER_H

#include "operators/formats/decoder.h"

struct sealed_decoder *sealed_decoder_new(const struct format_options *options,
                                          struct decoder_position *position,
                                          struct decoder_listener listener);
void sealed_decoder_free(struct sealed_decoder *decoder); /* accepts NULL */
uint64_t sealed_decoder_wanted_offset(const struct sealed_decoder *decoder);
enum decoder_result sealed_decoder_decode(struct sealed_decoder *decoder, spate_string input, bool is_last,
                                          uint32_t most_rows, spate_batch **rows,
                                          struct error *error) MUST_CHECK;

#endif
