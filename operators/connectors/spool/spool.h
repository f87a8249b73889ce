/* The disk spool, as a receiver sees it. A source that cannot replay appends each message here, syncs, and
 * only then acknowledges it. Any thread may call these; spout.h has the other side. */
#ifndef OPERATORS_CONNECTORS_SPOOL_SPOOL_H
#define OPERATORS_CONNECTORS_SPOOL_SPOOL_H

#include "operators/connectors/common/payload.h"

enum {
    SPOOL_MAX_MESSAGE_BYTES = 64 << 20 /* with its metadata */
};

struct spool;

enum spool_result {
    SPOOL_TAKEN,
    SPOOL_FULL,      /* nothing was taken: push back, and try again */
    SPOOL_TOO_LARGE, /* beyond SPOOL_MAX_MESSAGE_BYTES */
    SPOOL_CLOSED,    /* the task is stopping, or fails since the disk did */
};

/* Copies the message, whose `number` the spool sets, with the metadata that payload_wants. It is taken while
 * the spool is below its size, so the last one may pass that. A message is kept whole or not at all. */
enum spool_result spool_append(struct spool *spool, const struct payload_message *message) MUST_CHECK;

/* Blocks until all that was appended before is on disk, and hands that to the spout. Append what has arrived
 * and then sync once; threads that sync together share the wait. False means: acknowledge nothing. */
bool spool_sync(struct spool *spool) MUST_CHECK;

/* Whether an append would be taken now. */
bool spool_has_room(struct spool *spool);

/* The same, after waiting up to this long for it. It returns early when the spool closes. */
bool spool_wait_for_room(struct spool *spool, int64_t timeout_ns);

/* For a receiver's poll: readable once the task is stopping. */
int spool_closing_descriptor(const struct spool *spool);
bool spool_is_closing(struct spool *spool);

/* ---- What a receiver tells its task, which only the task's own thread may pass on ---- */

/* As outage_note and outage_end. A client calls the first of these in `prepare`. A listener calls none, and
 * counts as connected. */
void spool_note_connecting(struct spool *spool);
void spool_note_outage(struct spool *spool, const char *format, ...) PRINTF_LIKE(2);
void spool_note_connected(struct spool *spool);

/* As spate_log and spate_give_up. Lines beyond a few a turn are dropped. */
void spool_log(struct spool *spool, const char *format, ...) PRINTF_LIKE(2);
void spool_give_up(struct spool *spool, const char *format, ...) PRINTF_LIKE(2);

/* As spate_counter_add, for a static name. */
void spool_count(struct spool *spool, const char *name, int64_t amount);

#endif
