/* Values of any size in etcd, which only the leader of one term can write.
 *
 * Changes gather in a batch. Each transaction holds only if the term does, and only right after the one
 * before it, so a try that etcd applies late changes nothing. A call keeps trying for as long as the term
 * holds. Any failure but that of ledger_check_room ends the term, since the caller's own state is then in
 * doubt. */
#ifndef COORDINATOR_STORE_ETCD_LEDGER_H
#define COORDINATOR_STORE_ETCD_LEDGER_H

#include "coordinator/election/term.h"
#include "coordinator/etcd/settings.h"
#include "engine/base/buffer.h"

enum {
    LEDGER_PART_BYTES = 256 << 10, /* a larger value is kept in parts */
    LEDGER_MAX_PARTED_BYTES = 512 << 20
};

struct ledger;

typedef int ledger_visitor(void *context, const struct buffer *value, struct error *error);

/* Borrows the settings. */
int ledger_new(const struct etcd_settings *settings, struct term term, struct ledger **result,
               struct error *error) MUST_CHECK;
void ledger_free(struct ledger *ledger);

/* Whether that much more can be kept in parts. */
int ledger_check_room(const struct ledger *ledger, size_t size, struct error *error) MUST_CHECK;

/* Both take the key. Their failures show at the commit. A batch is atomic, unless it has more than 40 keys or
 * half a mebibyte in values that have no parts: it is then stored in pieces, in order. */
void ledger_put(struct ledger *ledger, char *key, const void *bytes, size_t size);
void ledger_delete(struct ledger *ledger, char *key);
int ledger_commit(struct ledger *ledger, struct error *error) MUST_CHECK;

/* Removes all values. */
int ledger_clear(struct ledger *ledger, struct error *error) MUST_CHECK;

/* Takes the key. `value->data` stays NULL if there is none. */
int ledger_get(struct ledger *ledger, char *key, struct buffer *value, struct error *error) MUST_CHECK;

/* Visits the values of the keys that begin with FOLDER/, in their order. */
int ledger_list(struct ledger *ledger, const char *folder, ledger_visitor *visit, void *context,
                struct error *error) MUST_CHECK;

#endif
