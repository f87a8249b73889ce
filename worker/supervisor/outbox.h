/* What a worker has reported of its runners and the coordinator has not acknowledged. It outlasts a session,
 * so that the next one can carry it. Zero is an empty outbox. */
#ifndef WORKER_SUPERVISOR_OUTBOX_H
#define WORKER_SUPERVISOR_OUTBOX_H

#include "engine/net/session.h"
#include "worker/supervisor/runner_ids.h"

struct outbox {
    struct letter *oldest;
    struct letter *newest;
    size_t output_bytes; /* the memory that runners' output takes; the owner bounds it */
    size_t total_bytes;  /* likewise, with their messages */
};

void outbox_fini(struct outbox *outbox);

/* Sends the report, unless `session` is NULL, and keeps it if it is about a runner. */
void outbox_send(struct outbox *outbox, struct session *session, const Spate__FromWorker *report);

/* Drops the reports of which the session has had every segment acknowledged. */
void outbox_trim(struct outbox *outbox, const struct session *session);

/* Adds the runners that it has reports of. */
void outbox_list_runners(const struct outbox *outbox, struct runner_ids *ids);

/* For a new session: sends the reports of these runners again, in order, and drops the others. */
void outbox_resend(struct outbox *outbox, struct session *session, const struct runner_ids *kept);

#endif
