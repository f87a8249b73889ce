/* A task's schedule, as `spate set` changes its rate. Each change adds a phase, so every task, and every
 * replay, arrives at the same schedule.
 *
 * A split that is ahead of a new rate, as any is that had no rate before, would have to pause until the
 * schedule got there. It is shifted instead: its row n is due when the schedule's row n - shift is. */
#ifndef OPERATORS_GENERATE_PACING_H
#define OPERATORS_GENERATE_PACING_H

#include "operators/generate/schedule.h"

/* Part of a split's position. */
struct pace_mark {
    int64_t shift;
    int64_t change_time; /* of the change that it was last aligned with; 0 for none */
};

struct pace_change {
    int64_t time;
    bool is_unpaced;
};

struct pacing {
    struct schedule schedule;
    int64_t start_time;
    int64_t length_ns;           /* or SCHEDULE_ENDLESS */
    struct pace_change *changes; /* the first stands for the file's schedule */
    uint32_t change_count;
    uint32_t current; /* the change that holds */
};

void pacing_init(struct pacing *pacing, const struct schedule *schedule, int64_t start_time);
void pacing_fini(struct pacing *pacing);

/* From `time` to the end of the schedule. With a rate of 0, every row is due. */
void pacing_set_rate(struct pacing *pacing, double rate, int64_t time);

/* Call it before the functions below. True if another change holds now, so that splits need aligning. */
bool pacing_advance(struct pacing *pacing, int64_t now);

static inline bool pacing_is_unpaced(const struct pacing *pacing)
{
    return pacing->changes[pacing->current].is_unpaced;
}

/* The rows of a split with this shift that are due are those below the result. */
int64_t pacing_rows_due(const struct pacing *pacing, int64_t now, int64_t shift);
int64_t pacing_due_time(const struct pacing *pacing, int64_t row, int64_t shift);

/* Rows a second; 0 while it is unpaced. */
double pacing_rate(const struct pacing *pacing, int64_t now);

/* `time`, or that of the next change if it is earlier. */
int64_t pacing_wake_time(const struct pacing *pacing, int64_t time);

struct pace_cursor {
    struct pace_mark *mark;
    int64_t previous, next; /* the split's rows; `previous` is negative if it has emitted none */
    int64_t stride;         /* about how far apart they are */
};

/* Brings the marks of a task's splits up to date. Call it also after a split was opened. */
void pacing_align(const struct pacing *pacing, int64_t now, const struct pace_cursor *cursors,
                  uint32_t count);

#endif
