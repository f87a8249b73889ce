/* What a runner tells the coordinator. It remembers what matters, to repeat it to a coordinator that
 * restarts. Its functions are for the runner's loop unless they say otherwise. */
#ifndef WORKER_RUNNER_HERALD_H
#define WORKER_RUNNER_HERALD_H

#include <pthread.h>

#include "engine/base/error.h"
#include "engine/base/memory.h"
#include "proto/runner.pb-c.h"

#define HERALD_ALL_TASKS UINT32_MAX

struct herald_host {
    void *context;
    void (*send)(void *context, const Spate__FromRunner *message);
    /* Fills in the metrics of one task, or of HERALD_ALL_TASKS. */
    void (*describe)(void *context, uint32_t task, struct arena *arena, Spate__FromRunner__Metrics *metrics);
};

struct task_report {
    uint32_t task;
    Spate__TaskReport__Kind kind;
    uint32_t id;
};

struct herald {
    struct herald_host host;

    Spate__FromRunner__Listening listening;
    bool is_listening;
    uint32_t layout_version;
    struct task_report *told; /* each task's latest of every kind */
    uint32_t told_count;
    uint32_t started_count;
    uint64_t digest; /* these three are of the metrics that were last offered */
    int64_t worked_ns;
    uint32_t offers_at_rest;
    uint32_t offers_without_spreads;
    struct error told_failure;
    Spate__FromRunner__Failure__Kind told_failure_kind;

    pthread_mutex_t lock; /* guards what the tasks' threads leave */
    struct task_report *left;
    uint32_t left_count;
    Spate__FromRunner__Post **left_posts;
    uint32_t left_post_count;
    struct error left_failure;
    Spate__FromRunner__Failure__Kind left_failure_kind;
};

void herald_init(struct herald *herald, struct herald_host host);
void herald_fini(struct herald *herald);

/* What `listening` points to is borrowed. It is NULL for a runner without peers. */
void herald_tell_listening(struct herald *herald, const Spate__FromRunner__Listening *listening);
void herald_tell_configured(struct herald *herald, const Spate__Layout *layout);
void herald_tell_metrics(struct herald *herald, uint32_t task);

/* For the regular metrics. While no task has work it sends only every fourth, as each wakes five threads.
 * Spreads, which take up to 7 bytes a key group, likewise go with every fourth if they are large. */
void herald_offer_metrics(struct herald *herald);

/* Only the first failure is told; the later ones follow from it. */
void herald_tell_failure(struct herald *herald, Spate__FromRunner__Failure__Kind kind, const char *text);
void herald_repeat(struct herald *herald);

/* Safe from any thread. The loop then passes them on with herald_tell_news. */
void herald_leave_report(struct herald *herald, struct task_report report);
void herald_leave_post(struct herald *herald, uint32_t task, const Spate__Notice *notice);
void herald_leave_failure(struct herald *herald, Spate__FromRunner__Failure__Kind kind,
                          const struct error *error);
void herald_tell_news(struct herald *herald);

#endif
