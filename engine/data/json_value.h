/* Jansson values from text that may not be UTF-8, such as a message that quotes bad input. */
#ifndef ENGINE_DATA_JSON_VALUE_H
#define ENGINE_DATA_JSON_VALUE_H

#include <jansson.h>

/* NULL gives null. */
json_t *json_repaired(const char *text);

#endif
