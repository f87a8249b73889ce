/* Lists of named, typed fields, as files and descriptors spell them. Results live in the arena. */
#ifndef ENGINE_CONFIG_FIELDS_H
#define ENGINE_CONFIG_FIELDS_H

#include "engine/base/buffer.h"
#include "engine/config/node.h"

/* Sets the type and the seal of a field that has its name. */
int field_read_type(spate_field *field, const char *text, struct arena *arena,
                    struct error *error) MUST_CHECK;

/* From "name: type, ...". NULL or blank text has no fields. Errors name no place. */
int fields_parse(const char *text, struct arena *arena, spate_schema *schema, struct error *error) MUST_CHECK;

/* From a map {name: type, ...}. */
int fields_read(const spate_node *map, struct arena *arena, spate_schema *schema,
                struct error *error) MUST_CHECK;

/* Appends "name: type, ...". */
void fields_append(struct buffer *text, const spate_schema *schema);

/* Appends to the error which field `typed` was probably meant to be. */
void fields_suggest(const spate_schema *schema, const char *typed, struct error *error);

#endif
