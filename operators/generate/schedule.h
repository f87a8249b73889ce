/* When each row is due, in nanoseconds from the start. It is all in integers, so that every task agrees. */
#ifndef OPERATORS_GENERATE_SCHEDULE_H
#define OPERATORS_GENERATE_SCHEDULE_H

#include "engine/base/common.h"

/* As a count of rows or as a length of time. */
#define SCHEDULE_ENDLESS INT64_MAX

struct phase {
    int64_t rate_millionths; /* of a row a second */
    int64_t start_ns, end_ns;
    int64_t first_row, end_row;
};

/* With no phases, every row is due at once. */
struct schedule {
    struct phase *phases;
    uint32_t count;
};

/* `phases` must have room for it. */
void schedule_add_phase(struct schedule *schedule, double rate, int64_t length_ns);

/* Ends it at this time, which is before its end. */
void schedule_cut(struct schedule *schedule, int64_t elapsed_ns);

int64_t schedule_total_rows(const struct schedule *schedule);
int64_t schedule_end_ns(const struct schedule *schedule);

/* For a row below the total. */
int64_t schedule_due_ns(const struct schedule *schedule, int64_t row);

/* How many rows are due at or before this time. */
int64_t schedule_rows_due(const struct schedule *schedule, int64_t elapsed_ns);

/* Rows a second at this time; 0 outside the phases. */
double schedule_rate(const struct schedule *schedule, int64_t elapsed_ns);

static inline int64_t saturating_sum(int64_t a, int64_t b)
{
    return a > SCHEDULE_ENDLESS - b ? SCHEDULE_ENDLESS : a + b;
}

#endif
