/* Stands for election through a lease of etcd, on a thread of its own.
 *
 * The leader renews its lease, and then writes the key `pulse` on condition that it still leads. It acts
 * until a little less than the lease's length after it began the last such round, by its own clock. A
 * successor acts only when the whole length has passed since it first saw the last pulse, so the two never
 * overlap, even if the lease is revoked early. */
#ifndef COORDINATOR_ELECTION_ELECTION_H
#define COORDINATOR_ELECTION_ELECTION_H

#include "coordinator/election/term.h"
#include "coordinator/etcd/settings.h"
#include "engine/net/keyfile.h"

/* All is borrowed. */
struct election_config {
    const struct etcd_settings *etcd;
    const char *address; /* by which members reach this coordinator */
    void *context;
    void (*on_change)(void *context); /* from any thread: the view may differ */
};

struct election_view {
    struct term term;                /* its number is 0 for a standby */
    char leader[ADDRESS_TEXT_BYTES]; /* empty if none is known */
    struct roster roster;
};

struct election;

int election_start(const struct election_config *config, struct election **result,
                   struct error *error) MUST_CHECK;
void election_view(struct election *election, struct election_view *view);

/* Says that nothing acts under that term any more, so that a successor need not wait. Until then this
 * coordinator does not stand again, and with `rests` not for a lease's length after. */
void election_release(struct election *election, uint64_t term, bool rests);

/* Resigns, and waits for the thread. Each term that a view has shown must have been released. */
void election_stop(struct election *election);

/* After election_stop, once no term's functions will be called again. It accepts NULL. */
void election_free(struct election *election);

#endif
