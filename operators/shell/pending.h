/* The tuples that a bolt has taken on and its script has not yet acked, in the order of their ids. A tuple is
 * queued, then sent, then known to have been read. Zero is valid. */
#ifndef OPERATORS_SHELL_PENDING_H
#define OPERATORS_SHELL_PENDING_H

#include "operators/shell/emission.h"

struct pending_tuple {
    int64_t id;
    char *values; /* a JSON array, owned; NULL once it is gone */
    size_t size;
    uint64_t number; /* among the task's rows, from 1 */
    uint32_t input, failures;
    struct event_stamp stamp;
    int64_t watermark; /* the task's, when it came */
};

struct pending_tuples {
    struct pending_tuple *tuples;
    size_t first, unsent, end, capacity; /* indexes; there are gaps between `first` and `end` */
    size_t count, unread_count, bytes;
    int64_t last_id, sent_id, read_id;
};

/* Queues it under a new id. Pointers to the others do not outlast this. */
void pending_tuples_add(struct pending_tuples *pending, struct pending_tuple tuple);

/* Hands the tuple to the caller, who must free or add it. */
struct pending_tuple pending_tuples_remove(struct pending_tuples *pending, struct pending_tuple *tuple);

/* These give NULL if there is none. They see only tuples that were sent. */
struct pending_tuple *pending_tuples_find(const struct pending_tuples *pending, int64_t id);
struct pending_tuple *pending_tuples_oldest(const struct pending_tuples *pending);

/* The one tuple that the script can have been working on, or NULL if that is not clear. */
struct pending_tuple *pending_tuples_suspect(const struct pending_tuples *pending);

/* The next that is queued, or NULL. It counts as sent from now on. */
const struct pending_tuple *pending_tuples_send(struct pending_tuples *pending);

void pending_tuples_mark_read(struct pending_tuples *pending, int64_t id);

/* Queues them all again, for another process. */
void pending_tuples_rewind(struct pending_tuples *pending);

/* INT64_MAX if there are none. */
int64_t pending_tuples_lowest_watermark(const struct pending_tuples *pending);
void pending_tuples_fini(struct pending_tuples *pending);

#endif
