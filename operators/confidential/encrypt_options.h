/* The options of `encrypt`, and what planning makes of them. */
#ifndef OPERATORS_CONFIDENTIAL_ENCRYPT_OPTIONS_H
#define OPERATORS_CONFIDENTIAL_ENCRYPT_OPTIONS_H

#include "engine/crypto/seal.h"

struct protected_field {
    uint32_t index; /* in the input, and in the output */
    struct spate_seal seal;
    const char *policy;      /* its own, normalised; or NULL */
    const char *secret_path; /* or NULL for the provider's secret */
};

struct encrypt_options {
    const char *key_path, *authority_path;
    const char *policy; /* normalised, once planned */
    const char *stream;
    const spate_node *fields_node, *clear_node;
    const spate_node *require_node; /* the planner reads it */

    struct protected_field *fields;
    uint32_t field_count;
};

extern const spate_option encrypt_option_table[];

int encrypt_plan(spate_plan *plan, void *untyped);

#endif
