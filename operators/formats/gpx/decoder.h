/* Reads GPX. Each function is as in operators/formats/decoder.h. XML can be parsed only from its start, so to
 * go on from a position it passes over the points that end at or before it. */
#ifndef OPERATORS_FORMATS_GPX_DECODER_H
#define OPERATORS_FORMATS_GPX_DECODER_H

#include "operators/formats/decoder.h"

struct gpx_decoder *gpx_decoder_new(const struct format_options *options, struct decoder_position *position,
                                    struct decoder_listener listener);
void gpx_decoder_free(struct gpx_decoder *decoder); /* accepts NULL */
uint64_t gpx_decoder_wanted_offset(const struct gpx_decoder *decoder);
enum decoder_result gpx_decoder_decode(struct gpx_decoder *decoder, spate_string input, bool is_last,
                                       uint32_t most_rows, spate_batch **rows,
                                       struct error *error) MUST_CHECK;

#endif
