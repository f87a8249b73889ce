/* A cluster in one thread: the real job and the real tasks, on a fake clock, network and disk whose delays
 * come from a seed. The same seed gives the same run. docs/simulator.md describes it. */
#ifndef TESTS_SUPPORT_SIMULATION_SIMULATION_H
#define TESTS_SUPPORT_SIMULATION_SIMULATION_H

#include "coordinator/job/job.h"
#include "engine/base/clock.h"
#include "engine/topology/plan.h"

/* The wall clock at the start: 2020-01-01T00:00:00Z. */
#define SIMULATION_EPOCH_NS (INT64_C(1577836800) * SECOND_NS)
#define SIMULATION_WORKER_TIMEOUT_NS (10 * SECOND_NS)

struct simulation;

/* The checkpoints that a simulation had stored. */
struct backup;

struct simulation_config {
    const char *topology;                   /* the text of the file */
    const char *folder;                     /* where relative paths start; NULL for the root */
    const spate_operator *const *operators; /* ended by NULL; beside the built-in ones */
    uint64_t seed;
    uint32_t workers;     /* 1 if left out */
    bool places_in_turn;  /* rather than at random */
    int64_t max_delay_ns; /* of a message; a few take ten times as long */
    bool has_slow_links;  /* on which all do */
    /* The most that a turn appears to take to the task itself. About 10 ms makes for the smallest windows. */
    int64_t max_turn_ns;
    bool ignores_descriptors; /* spouts wake by the fake clock alone, and so cost no real time */

    bool has_disk;            /* without one there are no checkpoints, and the first failure is final */
    int64_t max_disk_ns;      /* to store a piece of state, or to publish a checkpoint */
    size_t saving_pass_bytes; /* as in chain_config; a small state is patched ahead only if it is small too */
    /* To begin with, or NULL. It implies a disk. The topology must have the same operators. */
    const struct backup *backup;
    bool is_savepoint; /* as in job_origin */

    void (*on_event)(void *context, const struct job_event *event); /* or NULL */
    void *context;
};

/* Plans the topology and starts its job. */
int simulation_new(const struct simulation_config *config, struct simulation **made,
                   struct error *error) MUST_CHECK;
void simulation_free(struct simulation *simulation);

/* Runs for this much fake time, or until the job has ended, and returns whether it has. */
bool simulation_run(struct simulation *simulation, int64_t duration_ns);

/* Runs until tasks are sent the next order of this kind, and returns false if that takes longer. */
bool simulation_run_to_order(struct simulation *simulation, Spate__Order__Kind kind, int64_t patience_ns);

/* ---- Requests. Each runs until it is answered; one that takes an hour fails the test. ---- */

int simulation_scale(struct simulation *simulation, const char *operator_name, uint32_t parallelism,
                     struct error *error) MUST_CHECK;
int simulation_pause(struct simulation *simulation, struct error *error) MUST_CHECK;
int simulation_resume(struct simulation *simulation, bool accepts_loss, struct error *error) MUST_CHECK;
int simulation_checkpoint(struct simulation *simulation, struct error *error) MUST_CHECK;

/* For a request made straight to the job. simulation_await gives its answer, or an error if the coordinator
 * crashes first. */
uint64_t simulation_ticket(struct simulation *simulation);
void simulation_answer(void *context, uint64_t ticket, const struct error *error);
int simulation_await(struct simulation *simulation, uint64_t ticket, struct error *error) MUST_CHECK;

/* ---- Faults. Each strikes now, and does nothing if it finds nothing to strike. ---- */

/* The number of a worker on which a task of the operator, or of any if that is NULL, was last started. */
uint32_t simulation_worker_of(struct simulation *simulation, const char *operator_name);

/* Its operators still get `cleanup`, which frees their memory. */
void simulation_kill_runner(struct simulation *simulation, uint32_t worker);
void simulation_freeze_runner(struct simulation *simulation, uint32_t worker, int64_t duration_ns);

/* What its runner sends to others and gets from them is lost from now on, until that is noticed. */
void simulation_cut_links(struct simulation *simulation, uint32_t worker);

enum outage {
    OUTAGE_CRASH,     /* its runners die with it */
    OUTAGE_FREEZE,    /* so do its runners, which wake with it */
    OUTAGE_CONTROL,   /* it cannot reach the coordinator, and rows flow on */
    OUTAGE_PARTITION, /* it can reach nobody, and its runners go on alone */
};

/* After SIMULATION_WORKER_TIMEOUT_NS the worker is given up. Its old runners are killed soon after its
 * return. */
void simulation_lose_worker(struct simulation *simulation, uint32_t number, enum outage outage,
                            int64_t duration_ns);

/* Runs until another has taken the job up. A power cut also undoes some of the records that were not vital.
 */
void simulation_crash_coordinator(struct simulation *simulation, int64_t duration_ns, bool is_power_cut);
void simulation_fill_disk(struct simulation *simulation, int64_t duration_ns);

/* Flips a bit in the newest segment of the latest checkpoint, and returns whether there is one. */
bool simulation_damage_checkpoint(struct simulation *simulation);

/* ---- Questions ---- */

/* It lasts until the coordinator crashes. */
struct job *simulation_job(const struct simulation *simulation);

/* Since the start. */
int64_t simulation_now(const struct simulation *simulation);

/* What each live task of the chain that begins with this operator would report now. */
Spate__FromRunner__Metrics simulation_measure(struct simulation *simulation, const char *operator_name,
                                              struct arena *arena);

/* From task to task, where a partial result counts as one. */
uint64_t simulation_sent_rows(const struct simulation *simulation);

/* A line for each event of the job so far, such as "scale-out count 1 3". */
const char *simulation_events(struct simulation *simulation);

/* Prints a line with the time if SPATE_TRACE is set, as happens for every event of the job. */
void simulation_trace(const struct simulation *simulation, const char *format, ...) PRINTF_LIKE(2);

/* Whether it began at a savepoint, and has not got a checkpoint of its own. */
bool simulation_is_at_savepoint(const struct simulation *simulation);

struct disk_totals {
    uint64_t checkpoints, failed_checkpoints;
    uint64_t highest_checkpoint; /* its number, as operators know it */
    uint64_t patches, pieces_ahead;
    uint64_t written_bytes;
    uint64_t peak_bytes; /* of one checkpoint's segments */
};

const struct disk_totals *simulation_disk(const struct simulation *simulation);

/* Without any damage that was done to it. It outlasts the simulation. */
struct backup *simulation_backup(const struct simulation *simulation);
void backup_free(struct backup *backup);

#endif
