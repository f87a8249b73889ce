/* One coordinator's time as the leader. */
#ifndef COORDINATOR_ELECTION_TERM_H
#define COORDINATOR_ELECTION_TERM_H

#include "engine/base/common.h"

/* Its functions are safe from any thread. */
struct term {
    uint64_t number; /* a revision of etcd, so a later leader has a higher one */
    void *context;

    /* Whether it may act now. Once this is false it stays so. */
    bool (*holds)(void *context, uint64_t number);

    /* Ends it early. */
    void (*give_up)(void *context, uint64_t number, const char *reason);
};

static inline bool term_holds(const struct term *term)
{
    return term->holds(term->context, term->number);
}

#endif
