/* The options of `publish`. */
#ifndef OPERATORS_NAMED_PUBLISH_OPTIONS_H
#define OPERATORS_NAMED_PUBLISH_OPTIONS_H

#include "engine/named/secrecy.h"
#include "engine/topology/plan.h"

struct publish_options {
    const char *name;
    int64_t retain;
    const spate_node *readers, *functions;

    /* Planned */
    char *uri;
    spate_schema fields;
    struct stream_policy policy; /* without a key's id */
    struct plan_node node;
};

extern const spate_option publish_option_table[];
int publish_plan(spate_plan *plan, void *untyped);
void publish_release(void *untyped);

#endif
