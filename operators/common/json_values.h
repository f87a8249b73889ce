/* The JSON values that a user's code gives, and the fields that they become. */
#ifndef OPERATORS_COMMON_JSON_VALUES_H
#define OPERATORS_COMMON_JSON_VALUES_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

/* Takes the next element off a valid array, or off what earlier calls left of one. Of an object,
 * it takes names and values in turn. */
bool json_next_element(spate_string *array, spate_string *element);

/* What a string stands for, or the text of any other value. It may refer to `storage`. */
spate_string json_text_of(spate_string value, bool as_bytes, struct buffer *storage);

/* Sets one field of the row from a valid JSON value, unless that does not suit the field's type. */
int json_put_field(spate_row *row, const spate_schema *schema, uint32_t index, spate_string value,
                   struct buffer *storage, struct error *error) MUST_CHECK;

#endif
