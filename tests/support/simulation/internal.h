/* What the files that make up the simulation share. */
#ifndef TESTS_SUPPORT_SIMULATION_INTERNAL_H
#define TESTS_SUPPORT_SIMULATION_INTERNAL_H

#include "engine/base/random.h"
#include "engine/task/task.h"
#include "tests/support/simulation/simulation.h"

/* Links that share a slot share an order too, which real links never break either. */
enum {
    LINK_SLOTS = 1 << 14
};

struct event {
    int64_t time_ns;
    uint64_t sequence;
    void (*happen)(struct simulation *simulation, struct event *event);
    struct fake_runner *runner;
    struct fake_task *task;
    uint64_t number;
    struct message *message;
    struct buffer bytes;
};

struct fake_runner {
    struct simulation *simulation;
    char *worker;
    uint32_t attempt;
    uint32_t number;
    bool is_started, has_exited;
    Spate__ToRunner *layout;
    struct fake_task **tasks;
    uint32_t task_count;
};

struct simulation {
    struct simulation_config config;
    uint64_t random;
    const spate_operator **operators;
    struct plan *plan;
    struct job *job;

    int64_t now_ns;
    struct event *events; /* a heap */
    size_t event_count;
    uint64_t event_sequence;
    int64_t link_free_at_ns[LINK_SLOTS];

    struct fake_runner **runners; /* also those that have exited */
    uint32_t runner_count;
    struct fake_task **task_of_id;
    uint32_t task_id_count;

    char placed_worker[16];
    struct buffer event_log;
    bool is_scaling;
    struct error scale_error;
};

/* events.c */
void event_schedule(struct simulation *simulation, int64_t delay_ns, struct event event);

/* After a random delay, but not before what was sent earlier on the same link. */
void event_transmit(struct simulation *simulation, uint64_t link, struct event event);

/* Lets the next event happen, unless it is after `until_ns`. */
bool event_run_next(struct simulation *simulation, int64_t until_ns);
void events_fini(struct simulation *simulation);

/* runners.c */
void fake_runner_start(void *context, const char *worker, uint32_t attempt);
void fake_runner_kill(void *context, const char *worker, uint32_t attempt);
void fake_runner_send(void *context, const char *worker, uint32_t attempt, const Spate__ToRunner *message);
void fake_runner_stop(struct fake_runner *runner);
void fake_runner_free(struct fake_runner *runner);
void fake_runner_report(struct fake_runner *runner, uint32_t task, Spate__TaskReport__Kind kind, uint32_t id);
void fake_runner_fail(struct fake_runner *runner, const struct error *error);

/* tasks.c */
struct fake_task *fake_task_new(struct fake_runner *runner, const Spate__TaskPlace *place);
void fake_task_start(struct fake_task *task);
void fake_task_post(struct fake_task *task, struct message *message);
void fake_task_stop(struct fake_task *task);
void fake_task_free(struct fake_task *task);
Spate__TaskMetrics *fake_task_describe(struct fake_task *task, struct arena *arena);

#endif
