/* Jansson values from text that may not be UTF-8, such as a message that quotes bad input. */
#ifndef ENGINE_DATA_JSON_VALUE_H
#define ENGINE_DATA_JSON_VALUE_H

#include <jansson.h>

/* NULL gives null. */
json_t *json_repaired(const char *text);
json_t *json_repaired_bytes(const char *text, size_t size);

/* The text of an object or an array, which the caller frees. */
char *json_compact(const json_t *value);

#endif
