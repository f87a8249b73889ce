/* Turns rows into the lines of a format. The options are those of format_plan_writing. */
#ifndef OPERATORS_FORMATS_ENCODER_H
#define OPERATORS_FORMATS_ENCODER_H

#include "operators/formats/format.h"

/* Appends what comes before the first row, if anything. */
void encode_header(struct buffer *buffer, const struct format_options *options);

/* Appends the rows, each with its line end. */
void encode_rows(struct buffer *buffer, const struct format_options *options, const spate_batch *batch);
void encode_row(struct buffer *buffer, const struct format_options *options, const spate_batch *batch,
                uint32_t row);

#endif
