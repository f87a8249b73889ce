/* decrypt's options, checked against its input. */
#ifndef OPERATORS_CONFIDENTIAL_DECRYPT_OPTIONS_H
#define OPERATORS_CONFIDENTIAL_DECRYPT_OPTIONS_H

#include "engine/topology/gates.h"
#include "engine/topology/sealing.h"
#include "operators/top/options.h"

struct field_list {
    uint32_t count;
    uint32_t *fields; /* of the input */
};

struct decrypt_options {
    const char *key_path;
    const spate_node *providers_node, *accept_node;

    const char *name;
    const struct query *queries;
    uint32_t query_count;
    const char **provider_paths;
    uint32_t provider_count;
    const spate_schema *input;
    spate_schema
        opened; /* the input's fields in the clear; a sum that is yet to be merged is a struct total */
    struct field_list origins, outputs;

    bool has_lineage;       /* so it adds `partial` */
    struct lineage lineage; /* of all its inputs */
    struct sealed_sources sources;

    bool merges, has_unmergeable;
    struct top_options grouping; /* its `by` is the fields of a group */
    struct top_options ranking;  /* it has no `by` unless the parts are a ranking's */
};

extern const spate_option decrypt_option_table[];

int decrypt_plan(spate_plan *plan, void *untyped);

#endif
