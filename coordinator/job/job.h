/* A job: one submitted topology, from placement to its end. It starts runners, hands key groups off, scales
 * by its thresholds and stops.
 *
 * It is a state machine without I/O. Events come in through the functions below, with the steady time, and
 * actions leave through the host, whose functions must not call back into the job. */
#ifndef COORDINATOR_JOB_JOB_H
#define COORDINATOR_JOB_JOB_H

#include <jansson.h>

#include "engine/base/error.h"
#include "proto/runner.pb-c.h"

struct job;

enum job_state {
    JOB_STARTING,
    JOB_RUNNING,
    JOB_STOPPING, /* on its way to one of the next three */
    JOB_FINISHED,
    JOB_STOPPED,
    JOB_FAILED,
};

struct job_event {
    const char *kind; /* "start", "scale-out", "scale-in", "scale-refused", "finish", "stop", "fail" */
    const char *operator_name; /* or NULL */
    uint32_t from;             /* parallelism before and after; both 0 where that does not apply */
    uint32_t to;
    const char *reason;
};

struct job_host {
    void *context;

    /* The worker for one more task of the stage, or NULL with the reason. The name need only last until the
     * next call. Tasks placed earlier already show in job_task_count. */
    const char *(*place)(void *context, uint32_t stage, struct error *error);

    /* Each runner that is started ends in one call of job_runner_exited, also if its worker is lost. */
    void (*start_runner)(void *context, const char *worker, uint32_t attempt);
    void (*kill_runner)(void *context, const char *worker, uint32_t attempt);
    void (*send)(void *context, const char *worker, uint32_t attempt, const Spate__ToRunner *message);

    void (*record)(void *context, const struct job_event *event);

    /* Ends the job_scale that was given this ticket. `error` is NULL on success. */
    void (*scaled)(void *context, uint64_t ticket, const struct error *error);
};

/* Refuses a graph that is not well formed. The job borrows `graph` for its life. Nothing happens until
 * job_start. */
int job_new(const Spate__Graph *graph, const struct job_host *host, uint64_t seed, struct job **job,
            struct error *error) MUST_CHECK;
void job_free(struct job *job);

/* ---- Events. The state may have changed after any of them. ---- */

/* Places the tasks and starts their runners. On failure nothing was started. */
int job_start(struct job *job, int64_t now_ns, int64_t wall_ns, struct error *error) MUST_CHECK;
void job_receive(struct job *job, int64_t now_ns, const char *worker, uint32_t attempt,
                 const Spate__FromRunner *message);

/* `cause` is NULL after exit status 0, else such as "it was killed by SIGKILL" or "its worker was lost".
 * Report it after all of the runner's messages and output. */
void job_runner_exited(struct job *job, int64_t now_ns, const char *worker, uint32_t attempt,
                       const char *cause);

/* Call it a few times a second until the job has ended. */
void job_tick(struct job *job, int64_t now_ns);

/* Either refuses at once, or calls `scaled` once, possibly before it returns. Requests queue behind each
 * other. `ticket` is not 0. */
int job_scale(struct job *job, int64_t now_ns, const char *operator_name, uint32_t parallelism,
              uint64_t ticket, struct error *error) MUST_CHECK;

/* Stops the spouts, lets the rows in flight reach the sinks, and ends. A second call does not wait for them.
 */
void job_stop(struct job *job, int64_t now_ns);

/* ---- Questions ---- */

enum job_state job_state(const struct job *job);

/* Why it failed, or NULL. */
const struct error *job_failure(const struct job *job);

/* The tasks on the worker, of one stage or of JOB_ANY_STAGE. None once the job has ended. */
#define JOB_ANY_STAGE UINT32_MAX
uint32_t job_task_count(const struct job *job, const char *worker, uint32_t stage);

/* What `spate status --json` prints. The caller owns it. */
json_t *job_status(const struct job *job, int64_t now_ns);

#endif
