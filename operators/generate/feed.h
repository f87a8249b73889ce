/* The row numbers that a task of `generate` is to emit: those of its lanes, as they fall due. */
#ifndef OPERATORS_GENERATE_FEED_H
#define OPERATORS_GENERATE_FEED_H

#include "operators/generate/lanes.h"
#include "operators/generate/pacing.h"

struct lane_position {
    int64_t taken;
    struct pace_mark mark;
};

struct feed {
    struct lanes lanes;
    struct pacing pacing;
    int64_t count;                    /* or SCHEDULE_ENDLESS */
    struct lane_position **positions; /* by lane */
    bool needs_aligning;
    bool is_skewed; /* the open lanes differ in their shifts; else `shift` is that of all */
    int64_t shift;
    uint32_t turn;
};

void feed_init(struct feed *feed, uint32_t lane_count, int64_t count, const struct schedule *schedule,
               int64_t start_time);
void feed_fini(struct feed *feed);
void feed_open(struct feed *feed, uint32_t lane, struct lane_position *position);

/* Takes up to `wanted` rows that are due, and says how many more are. */
uint32_t feed_take(struct feed *feed, int64_t now, uint32_t wanted, int64_t *rows, int64_t *backlog);

/* What will fall due in the open lanes after `now`. */
struct feed_outlook {
    bool is_bottomless; /* every row is due already, and there is no last */
    double rows_per_second;
    uint64_t rows_to_come;
};

struct feed_outlook feed_outlook(const struct feed *feed, int64_t now);

/* For a row of an open lane. */
int64_t feed_due_time(const struct feed *feed, int64_t row);

/* When to take rows again. False if there will be no more, and the last phase is over. */
bool feed_next_time(const struct feed *feed, int64_t now, int64_t *time);

#endif
