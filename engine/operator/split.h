/* A spout's splits, for spout.c and event_time.c. */
#ifndef ENGINE_OPERATOR_SPLIT_H
#define ENGINE_OPERATOR_SPLIT_H

#include "engine/operator/instance.h"

struct spate_split {
    char *name;
    uint64_t number;
    uint32_t group;
    bool is_open, is_exhausted;
    bool is_live;      /* open, and it may have more rows */
    bool is_caught_up; /* the spout has said so in this turn */
    bool is_idle, is_absent;
    int64_t heard_ns; /* when it last had a row, or was opened */
    /* The rest is what is stored. */
    int64_t latest_time;
    int64_t position[];
};

/* NULL, after failing the task, if it is a bolt. */
struct spout *spout_of(spate_task *task, const char *caller);

/* Emitted or rejected, including those that are still collecting in a batch. */
uint64_t spout_rows_produced(const spate_task *task);

/* Credits the selected split with the rows since the last call. */
void spout_count_rows(spate_task *task);
void split_set_live(spate_task *task, spate_split *split, bool is_live);

/* Fills in the watermark and idleness at the end of a turn, and may bring its next one forward. */
void spout_tell_time(spate_task *task, bool is_waiting, struct spout_turn *turn);

#endif
