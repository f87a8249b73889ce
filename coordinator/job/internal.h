/* What the files that make up a job share. */
#ifndef COORDINATOR_JOB_INTERNAL_H
#define COORDINATOR_JOB_INTERNAL_H

#include "coordinator/job/job.h"
#include "coordinator/scaler/scaler.h"
#include "engine/base/clock.h"
#include "engine/base/memory.h"

enum runner_state {
    RUNNER_STARTING,
    RUNNER_LISTENING,
    RUNNER_RUNNING,
    RUNNER_LEAVING, /* it has no tasks, and its peers are being told to forget it */
    RUNNER_EXITING,
};

struct job_runner {
    char *worker;
    enum runner_state state;
    bool has_retired; /* all of its tasks have */
    char *endpoint, *public_key;
    uint32_t layout_version; /* the latest that it has confirmed */
    int64_t deadline_ns;     /* for starting or exiting */
};

struct operator_counts {
    uint64_t rows_in, rows_out, rejected, state_bytes;
};

/* From a task's metrics. The rates are smoothed over about half a second. */
struct task_load {
    int64_t elapsed_ns, busy_ns, blocked_ns;
    uint64_t rows;
    bool is_measured;
    double busy, blocked, rows_per_second;
    int64_t watermark;
    uint64_t backlog;
    struct operator_counts *operators;
};

struct job_task {
    uint32_t id;
    uint32_t stage;
    char *worker;
    uint32_t group_count;
    uint32_t awaited; /* a bit for each kind of report that is due from it */
    bool has_finished;
    struct task_load load;
};

struct job_stage {
    uint32_t *operators; /* indexes into the graph's */
    uint32_t operator_count;
    struct job_task **tasks; /* oldest first */
    uint32_t task_count;
    uint32_t *owners;                /* the routing table */
    struct operator_counts *retired; /* what tasks that are gone had counted */
    struct scaler scaler;
};

struct rescale {
    uint32_t stage;
    uint32_t operator_index; /* the one that was named */
    uint32_t parallelism;
    uint64_t ticket; /* 0 if the scaler asked */
    char reason[160];
    bool has_begun;
    uint32_t old_parallelism;
};

enum step_phase {
    STEP_NONE,
    STEP_PREPARING_GIVER,
    STEP_STARTING_RUNNER,
    STEP_ANNOUNCING_RECEIVER,
    STEP_PREPARING_OTHERS,
    STEP_MOVING,
};

struct job_step {
    enum step_phase phase;
    Spate__Step message;
    struct job_task *giver, *receiver;
    bool was_refused;
    int64_t deadline_ns;
};

struct job {
    const Spate__Graph *graph;
    struct job_host host;
    uint64_t seed;
    int64_t start_time_ns;
    int64_t now_ns;
    int64_t wall_offset_ns;
    uint32_t attempt;

    enum job_state state;
    enum job_state outcome; /* what JOB_STOPPING leads to */
    struct error failure;

    struct job_stage *stages;
    struct job_task **task_of_id; /* NULL for those that have retired */
    uint32_t task_id_count;
    uint32_t awaited_tasks, unfinished_tasks;

    struct job_runner **runners;
    uint32_t runner_count;
    uint32_t layout_version;

    struct rescale *rescales; /* the first is the current one */
    uint32_t rescale_count;
    struct job_step step;

    bool is_stop_wanted;
    int64_t stop_deadline_ns;
    uint32_t barrier;
    bool is_aligning;
    bool is_abandoned; /* it is being stopped without waiting for anything */
};

#define REPORT_BIT(kind) (1U << SPATE__TASK_REPORT__KIND__##kind)

/* job.c */
void job_advance(struct job *job, int64_t now_ns);
void job_fail(struct job *job, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
void job_record(struct job *job, struct job_event event);

/* graph.c */
int graph_validate(const Spate__Graph *graph, struct error *error) MUST_CHECK;
bool graph_stage_reads(const Spate__Graph *graph, uint32_t stage, uint32_t from_stage);

/* tasks.c */
void stages_init(struct job *job);
void stages_fini(struct job *job);
int tasks_place_all(struct job *job, struct error *error) MUST_CHECK;
struct job_task *task_add(struct job *job, uint32_t stage, const char *worker);
void task_remove(struct job *job, struct job_task *task);
struct job_task *task_find(const struct job *job, uint32_t id, const char *worker);
void task_await(struct job *job, struct job_task *task, uint32_t reports);
void task_heard(struct job *job, struct job_task *task, uint32_t reports);
bool tasks_are_on(const struct job *job, const char *worker);

/* runners.c */
struct job_runner *runner_find(const struct job *job, const char *worker);
void runner_start(struct job *job, const char *worker);
void runner_dismiss(struct job *job, struct job_runner *runner, int64_t patience_ns);
void runner_remove(struct job *job, struct job_runner *runner);
void runners_check_deadlines(struct job *job);
bool runners_are_listening(const struct job *job);

/* Tells every runner where everything runs. When all have confirmed it, runners_settle starts the new ones,
 * dismisses those that have no tasks, and returns true. */
void runners_send_layout(struct job *job);
bool runners_settle(struct job *job);

/* Sends the order, and notes that these reports are due. */
void order_task(struct job *job, struct job_task *task, Spate__Order order, uint32_t reports);

/* rescale.c */
void rescales_advance(struct job *job);
void rescales_abandon(struct job *job);
void rescales_consult_scalers(struct job *job);

/* step.c */
enum step_result {
    STEP_PENDING,
    STEP_DONE,
    STEP_REFUSED
};

/* Without a receiver, one is added. The step takes `groups`. */
void step_begin(struct job *job, struct job_task *giver, struct job_task *receiver, uint32_t *groups,
                uint32_t group_count);
enum step_result step_advance(struct job *job, struct error *error);
void step_fini(struct job_step *step);

/* load.c */
void load_update(struct job *job, struct job_task *task, const Spate__TaskMetrics *metrics);

/* False until every task of the stage has been measured, and once one has finished. */
bool load_of_stage(const struct job *job, uint32_t stage, struct stage_load *load);

#endif
