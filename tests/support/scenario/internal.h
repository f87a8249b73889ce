/* What the files that make up a scenario share. */
#ifndef TESTS_SUPPORT_SCENARIO_INTERNAL_H
#define TESTS_SUPPORT_SCENARIO_INTERNAL_H

#include "engine/base/buffer.h"
#include "engine/base/random.h"
#include "tests/support/scenario/outside.h"
#include "tests/support/scenario/probes.h"
#include "tests/support/scenario/scenario.h"

enum {
    MAX_TASKS = 4 /* of one operator, unless the scenario is a wide one */
};

/* The counters of status that must come out exact. */
enum {
    SOURCE_ROWS,
    AUDIT_ROWS,
    SINK_ROWS,
    COUNTER_COUNT
};

struct scenario {
    uint64_t seed, random;
    struct scenario_totals *totals;

    uint32_t splits, rows, keys, key_groups;
    uint32_t rule_splits, rule_rows;
    uint32_t ballast_bytes; /* of each key, so that there is enough to save ahead of barriers */
    uint32_t relays, relay_groupings[2];
    uint32_t checkpoint_ms; /* 0 for `off` */
    uint32_t wide_tasks;    /* of the tally; 0 unless the scenario is a wide one */
    bool has_ledger, has_queue;
    int64_t length_ns; /* of the input, if nothing holds it up */
    const char *scalable[10];
    uint32_t scalable_count;
    struct buffer topology;

    struct simulation_config config;
    struct simulation *simulation;
    uint64_t last_ticket;
    uint32_t fault_kinds; /* a bit for each that may strike */
    bool may_restart, may_fail;
    bool wants_savepoint;
    uint64_t counted_earlier[COUNTER_COUNT]; /* by the runs before a savepoint */
};

static inline uint32_t pick(struct scenario *scenario, uint32_t low, uint32_t high)
{
    return low + random_below(&scenario->random, high - low + 1);
}

/* scenario.c */
_Noreturn void scenario_blame(struct scenario *scenario, const char *format, ...) PRINTF_LIKE(2);

/* topology.c. It is written anew for each start, with other parallelisms. */
void topology_choose(struct scenario *scenario);
void topology_write(struct scenario *scenario);

/* mischief.c. Lets some time pass, and then rescales or lets a fault strike, unless the job has ended. */
void mischief_choose(struct scenario *scenario);
void mischief_make(struct scenario *scenario);
void mischief_rescale(struct scenario *scenario, const char *operator_name, uint32_t parallelism);

/* verdict.c */
void verdict_on_event(void *context, const struct job_event *event);
void verdict_on_answers(struct scenario *scenario);
void verdict_on_storage(struct scenario *scenario);
void verdict_on_results(struct scenario *scenario);
void verdict_note_savepoint(struct scenario *scenario);

#endif
