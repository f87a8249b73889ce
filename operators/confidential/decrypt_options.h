/* decrypt's options, checked against its input. */
#ifndef OPERATORS_CONFIDENTIAL_DECRYPT_OPTIONS_H
#define OPERATORS_CONFIDENTIAL_DECRYPT_OPTIONS_H

#include "engine/topology/sealing.h"

struct field_list {
    uint32_t count;
    uint32_t *fields; /* of the input */
};

struct decrypt_options {
    const char *key_path;
    const spate_node *providers_node, *accept_node;

    const char *name;
    const char **provider_paths;
    uint32_t provider_count;
    const spate_schema *input;
    spate_schema
        opened; /* the input's fields in the clear; a sum that is yet to be merged is a struct total */
    struct field_list origins, outputs;
};

extern const spate_option decrypt_option_table[];

int decrypt_plan(spate_plan *plan, void *untyped);

#endif
