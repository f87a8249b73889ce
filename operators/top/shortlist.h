/* The best rows so far of the current key, in one stretch of time. Rows are added in any order, and whenever
 * there are twice as many as needed the rest are cut, so a row costs O(log n) on average. */
#ifndef OPERATORS_TOP_SHORTLIST_H
#define OPERATORS_TOP_SHORTLIST_H

#include "operators/top/contender.h"

enum {
    TOP_MAX_TIED_ROWS = 1000000 /* in one shortlist */
};

/* Zero is empty. One that lies in a block must be copied out to be changed. */
struct shortlist {
    spate_list contenders;
    uint32_t kept; /* how many the last cut left, the worst of them first; 0 before the first cut */
    char bar[16];  /* the start of that one's score, which turns most rows away without a look at the list */
};

/* Contenders of any number of shortlists. They last until the state changes. */
struct ranking {
    const struct contender **items;
    size_t count, capacity;
    struct buffer copies;
};

/* Whether n rows are known to have a better score. */
bool shortlist_excludes(spate_task *task, const struct shortlist *shortlist,
                        const struct contender *contender);

/* These use `scratch` and leave it empty. Merging empties `from`. */
int shortlist_add(spate_task *task, struct shortlist *shortlist, const struct contender *contender,
                  struct ranking *scratch) MUST_CHECK;
int shortlist_merge(spate_task *task, struct shortlist *shortlist, struct shortlist *from,
                    struct ranking *scratch) MUST_CHECK;

/* The rank that a new row would get. Any above `n` stands for all of those. */
int64_t shortlist_rank(spate_task *task, const struct shortlist *shortlist,
                       const struct contender *contender);

void ranking_gather(spate_task *task, struct ranking *ranking, const struct shortlist *shortlist);

/* Sorts what was gathered, and keeps the top. */
void ranking_settle(struct ranking *ranking, const struct top_options *options);
void ranking_fini(struct ranking *ranking);

#endif
