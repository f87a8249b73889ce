/* The opened parts of one result, in decrypt's state, and the rows that they make. */
#ifndef OPERATORS_CONFIDENTIAL_GROUPS_H
#define OPERATORS_CONFIDENTIAL_GROUPS_H

#include "operators/confidential/doubts.h"
#include "operators/confidential/opening.h"
#include "operators/top/shortlist.h"

/* Zero is empty. One that lies in a map must be copied out to be changed. */
struct group {
    spate_list parts; /* of a ranking, its contenders */
    int64_t time;     /* of the newest */
    bool has_denied_value;
    bool has_denied_order; /* a field of `by` */
};

/* What is known of all the groups that end together. */
struct verdict {
    bool has_several_origins;
    bool may_lack_parts;
};

/* Room to work in. Zero at first. */
struct group_scratch {
    struct buffer bytes, origins;
    struct ranking ranking;
    spate_batch *rows;
    uint32_t row_capacity;
};

void group_scratch_fini(struct group_scratch *scratch);

/* Stands for all the origins of a row. */
uint64_t part_origin(const struct decrypt_options *options, const spate_batch *batch, uint32_t row);

/* Adds a row that has just been opened, in place of a running result of the same origin. */
int group_add_part(spate_task *task, struct group *group, const struct opener *opener, uint32_t row,
                   struct group_scratch *scratch) MUST_CHECK;

/* Results that come at the end take the task's event time, as they do in `aggregate`. */
int group_emit_result(spate_task *task, const struct group *group, struct verdict verdict,
                      const struct doubts *doubts, struct group_scratch *scratch) MUST_CHECK;

#endif
