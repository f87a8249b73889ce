/* The trade-off between cost, latency and satisfaction: the placements that no other beats in one of them
 * without losing in another. */
#ifndef CLI_PLANNING_SWEEP_H
#define CLI_PLANNING_SWEEP_H

#include "cli/planning/view.h"

struct sweep {
    enum placement_status status;    /* optimal if the points are proven to be all of them */
    struct error reason;             /* for any other status */
    const struct placement **points; /* by rising cost, then latency */
    size_t point_count;
    struct sweep_search **searches;
    size_t search_count;
};

/* It stays within the request's bounds, and within its time limit for all searches together. */
int sweep_run(const struct placement_request *request, struct sweep *sweep, struct error *error) MUST_CHECK;
void sweep_fini(struct sweep *sweep);

/* These ignore the view's own placement. */
json_t *sweep_as_json(const struct sweep *sweep, struct view view);
void sweep_print(const struct sweep *sweep, struct view view, FILE *stream);

#endif
