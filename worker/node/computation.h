/* One computation, as the function that it runs sees it. */
#ifndef WORKER_NODE_COMPUTATION_H
#define WORKER_NODE_COMPUTATION_H

#include "worker/node/internal.h"

enum progress {
    PROGRESS_READY,
    PROGRESS_WAITING, /* return it; the step is called again, and must then ask for the same thing first */
    PROGRESS_FAILED,  /* the computation's answer says why */
};

struct computation_function {
    size_t state_size;
    enum progress (*step)(
        struct computation *computation); /* PROGRESS_READY once it has written the answer's text */
    void (*release)(struct computation *computation); /* or NULL */
};

extern const struct computation_function origin_function, distance_function, average_function,
    together_function, lua_function;

struct computation {
    struct station *station;
    struct formula call; /* by its first step, an argument that was a call of one value is that value */
    struct rights rights;
    void *state; /* zero at first */
    struct answer answer;
    struct chore turn;

    /* The rest is for computations.c and reading.c. */
    struct table_item item;
    uint64_t epoch;
    struct buffer key;
    size_t owner_size; /* the start of the key, which says whose results these are, and of which code */
    struct arena arena, asked_arena;
    const struct computation_function *function;
    struct ndn_key principal;
    struct ring demands;
    uint32_t settled_count; /* of the arguments */
    uint32_t reads_left;    /* in this turn */
    struct demand demand;
    struct formula asked;
    uint64_t prefetched;
    bool is_probing;
    struct prober prober;
};

#define computation_fail(computation, ...) \
    (answer_refuse(&(computation)->answer, REFUSAL_FAILED, __VA_ARGS__), PROGRESS_FAILED)

/* A checked argument of a built-in. */
uint64_t computation_number(const struct computation *computation, uint32_t index);

/* What these give is JSON, and lasts until the next of them. */
enum progress computation_element(struct computation *computation, const struct formula *stream,
                                  uint64_t number, spate_string *element);
enum progress computation_value(struct computation *computation, const struct formula *call,
                                spate_string *value);

/* The same, when the elements up to `end` will be read next. */
enum progress computation_element_of_range(struct computation *computation, const struct formula *stream,
                                           uint64_t number, uint64_t end, spate_string *element);

/* They may be somewhat behind. */
enum progress computation_bounds(struct computation *computation, const struct formula *stream,
                                 struct bounds *bounds);

/* Whether this call is being computed here now, for the same caller. */
bool computation_is_under_way(const struct computation *computation, const struct formula *call);

/* Partial results, for later calls of the same function with the same first `count` arguments and by the same
 * caller. They are kept as long as there is room. */
void computation_remember(struct computation *computation, uint32_t count, uint64_t label, const void *bytes,
                          size_t size);
bool computation_recall(struct computation *computation, uint32_t count, uint64_t label, void *bytes,
                        size_t size) MUST_CHECK;

#endif
