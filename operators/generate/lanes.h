/* Deals the row numbers out to lanes, which are generate's splits: lane k of `total` has k, k + total, and so
 * on. A task takes the rows of the lanes that it has open, in ascending order. */
#ifndef OPERATORS_GENERATE_LANES_H
#define OPERATORS_GENERATE_LANES_H

#include "engine/base/common.h"

struct lanes {
    uint32_t total;
    uint32_t open_count;
    int64_t *numbers;    /* of the open lanes, ascending */
    int64_t **positions; /* for each of those: how many of its rows were taken */

    /* Scratch: the same, for the open lanes that are furthest behind. */
    int64_t *last_numbers;
    int64_t **last_positions;
};

void lanes_init(struct lanes *lanes, uint32_t total);
void lanes_fini(struct lanes *lanes);

/* The position is the caller's, and is kept up to date until the lane is closed. */
void lanes_open(struct lanes *lanes, uint32_t number, int64_t *position);
void lanes_close(struct lanes *lanes, uint32_t number);

/* Takes the next rows below `end`, at most `wanted`, and returns how many. That is 0 only if there are none.
 */
uint32_t lanes_take(struct lanes *lanes, int64_t end, uint32_t wanted, int64_t *rows);

/* The row that would be taken next; INT64_MAX with no lane open. */
int64_t lanes_next_row(const struct lanes *lanes);

/* How many rows below `end` are still to be taken. */
int64_t lanes_rows_left(const struct lanes *lanes, int64_t end);

#endif
