/* Which of decrypt's rows may differ from what plaintext would have given, judged by the board alone. */
#ifndef OPERATORS_CONFIDENTIAL_DOUBTS_H
#define OPERATORS_CONFIDENTIAL_DOUBTS_H

#include "operators/confidential/consumer.h"
#include "operators/confidential/server_policy.h"
#include "operators/confidential/tenures.h"

/* Zero at first. */
struct doubts {
    size_t punctuations_read;
    struct tenures tenures; /* of the trusted streams that can reach it */
    struct period *periods; /* in which a doubt of the lineage applies; ascending and apart */
    size_t period_count;
    struct server_policy policy;
    struct restriction *restrictions;
    size_t restriction_count;
    bool has_warned;
};

/* After consumer_update. It warns when a doubt first applies. */
void doubts_update(struct doubts *doubts, spate_task *task, struct consumer *consumer);
void doubts_fini(struct doubts *doubts);

/* For a stream without event time, any time will do. */
bool doubts_apply(const struct doubts *doubts, int64_t time);

/* Whether the server policy may have withheld a part of a result at this time, given the origins of those
 * that came. It goes by the rules and not by what the gate did, which would tell of the rows withheld. */
bool doubts_of_withheld_parts(const struct doubts *doubts, int64_t time, const int64_t *origins,
                              size_t count);

#endif
