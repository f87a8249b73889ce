/* What a topology file asks of a join. */
#ifndef OPERATORS_JOIN_OPTIONS_H
#define OPERATORS_JOIN_OPTIONS_H

#include "engine/expr/expr.h"
#include "operators/common/window.h"

/* The inputs, in the order of `from`. */
enum {
    LEFT,
    RIGHT,
    SIDE_COUNT
};

enum join_kind {
    JOIN_INNER,
    JOIN_LEFT
};

enum join_method {
    JOIN_WITHIN,
    JOIN_FOREVER,
    JOIN_WINDOW,
    JOIN_TABLE
};

/* The fields that an input gives to a result: all of the left one's, and the right one's without its key. */
struct side {
    spate_schema schema;
    const uint32_t *fields; /* where they are in the input */
    uint32_t first_output;
    const uint32_t *key_fields;
};

/* Encrypted fields of the two inputs that the key or `where` compares. */
struct pairing {
    uint32_t fields[SIDE_COUNT];
    const char *names[SIDE_COUNT];
};

struct join_options {
    struct {
        const char *within, *table;
        const spate_node *window, *where;
        int64_t ttl_ns;
    } written;
    int kind; /* an enum join_kind */

    enum join_method method;
    spate_clock clock;
    int64_t reach_ns; /* `within` or `ttl` */
    struct window window;
    uint32_t table;
    bool is_table_awaited;

    uint32_t key_count;
    struct side sides[SIDE_COUNT];
    struct expr *condition; /* or NULL */

    const char *name;
    struct pairing *pairings;
    uint32_t pairing_count;
};

extern const spate_option join_option_table[];

int join_plan(spate_plan *plan, void *target);
void join_release(void *target);

#endif
