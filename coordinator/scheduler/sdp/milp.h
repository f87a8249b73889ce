/* A mixed-integer linear program, and the interface of the module that solves one. The module is loaded on
 * demand, so that nothing else links GLPK. */
#ifndef COORDINATOR_SCHEDULER_SDP_MILP_H
#define COORDINATOR_SCHEDULER_SDP_MILP_H

#include "engine/base/common.h"

/* From 0 to `most`, which may be INFINITY. */
struct milp_column {
    double most, cost;
    bool is_integer;
};

/* Either may be infinite. */
struct milp_row {
    double least, most;
};

struct milp_entry {
    uint32_t row, column;
    double value;
};

/* The sum of the columns' costs is minimised. */
struct milp {
    struct milp_column *columns;
    struct milp_row *rows;
    struct milp_entry *entries; /* a solver needs at most one for each row and column */
    uint32_t column_count, row_count, entry_count;
    double cutoff; /* that of a solution known already, or INFINITY; only better ones count */
};

struct milp_result {
    bool is_complete; /* nothing is better than `values`, or than the cutoff if there are none */
    bool has_values;
    double *values;    /* the caller's, for each column */
    char failure[160]; /* empty unless it stopped for another reason than time */
};

enum {
    MILP_SOLVER_VERSION = 1
};

/* The module exports one, as `spate_milp_solver`. */
struct milp_solver {
    uint32_t version;
    /* Any thread may call it. The deadline is on the monotonic clock. */
    void (*solve)(const struct milp *milp, int64_t deadline_ns, struct milp_result *result);
};

/* Loads lib/spate/glpk.so on the first call. NULL, with the reason, if it cannot. */
const struct milp_solver *milp_solver_load(const char **reason);

uint32_t milp_add_column(struct milp *milp, double most, bool is_integer);
uint32_t milp_add_row(struct milp *milp, double least, double most);
void milp_add_entry(struct milp *milp, uint32_t row, uint32_t column, double value);

/* Adds up the entries that share a row and a column. */
void milp_merge_entries(struct milp *milp);
void milp_fini(struct milp *milp);

#endif
