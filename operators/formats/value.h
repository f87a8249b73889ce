/* Sets a column's value from text, as people and spreadsheets spell it. */
#ifndef OPERATORS_FORMATS_VALUE_H
#define OPERATORS_FORMATS_VALUE_H

#include "operators/formats/parser.h"

extern const char value_is_not_utf8[];

/* Any type but string and bytes. Returns NULL or the problem, as the parsers of convert.h do. */
const char *value_parse(struct decoder *decoder, spate_column *column, uint32_t row, spate_string text);

/* An int or float without separators and with a decimal point. */
const char *value_parse_plain_number(spate_column *column, uint32_t row, spate_string text);

/* Such as NA. */
bool value_is_usual_null_word(spate_string text);

/* "", or the end of a message that names the option which would make the value readable. */
const char *value_remedy(spate_string text, const char *problem);

static inline bool value_is_null_word(const struct decoder *decoder, spate_string text)
{
    const char *word = decoder->options->null;
    return UNLIKELY(word) && strlen(word) == text.size && memcmp(word, text.data, text.size) == 0;
}

/* Sets text that lies in the decoder's input. */
static inline void value_copy(const struct decoder *decoder, spate_column *column, uint32_t row,
                              spate_string text)
{
    enum {
        SHORT_BYTES = 32
    };
    uint32_t start = column->offsets[row];
    if (text.size > SHORT_BYTES || decoder->end - text.data < SHORT_BYTES ||
        start + text.size > column->text_capacity) {
        spate_column_set_string(column, row, text);
        return;
    }
    memcpy(column->text + start, text.data, SHORT_BYTES); /* the column's padding absorbs the excess */
    column->offsets[row + 1] = start + (uint32_t)text.size;
}

#endif
