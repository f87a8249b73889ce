/* Describes operators from their descriptors, so that help and the manual cannot drift from the code. */
#ifndef CLI_SHARED_DESCRIBE_H
#define CLI_SHARED_DESCRIBE_H

#include <jansson.h>
#include <spate.h>
#include <stdio.h>

/* [{"name", "type"}, ...] */
json_t *schema_json(const spate_schema *schema);

/* The descriptors are ones that the catalog has accepted. */
json_t *describe_as_json(const spate_operator *descriptor);
void describe_as_text(const spate_operator *descriptor, FILE *stream);
void describe_as_list(const spate_operator *descriptors, size_t count, FILE *stream);
void describe_as_markdown(const spate_operator *descriptors, size_t count, FILE *stream);

#endif
