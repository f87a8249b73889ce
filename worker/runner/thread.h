/* The thread that gives one task its turns, and the mailbox through which others reach it. */
#ifndef WORKER_RUNNER_THREAD_H
#define WORKER_RUNNER_THREAD_H

#include "engine/task/task.h"
#include "worker/runner/discretion.h"
#include "worker/runner/keeper.h"

struct task_thread;

/* All are called on the task's thread. */
struct thread_handler {
    struct keeper *keeper;
    struct discretion *discretion; /* NULL where nothing is concealed */
    void *send_context;
    void (*send)(void *send_context, struct message *message);
    void *context;
    void (*report)(void *context, uint32_t task, Spate__TaskReport__Kind kind, uint32_t id);
    void (*post)(void *context, uint32_t task, const Spate__Notice *notice);
    void (*fail)(void *context, Spate__FromRunner__Failure__Kind kind, const struct error *error);
    void (*ended)(void *context); /* the thread can be freed without waiting */
};

/* The config's host is left for this to fill in. */
int task_thread_new(struct task_config config, const struct thread_handler *handler,
                    struct task_thread **made, struct error *error) MUST_CHECK;

/* Does nothing the second time. */
int task_thread_start(struct task_thread *thread, struct error *error) MUST_CHECK;

/* Takes the message. Safe from any thread. */
void task_thread_post(struct task_thread *thread, struct message *message);

/* Asks it to end at its next turn or wait. */
void task_thread_stop(struct task_thread *thread);

/* Also true of one that was never started. */
bool task_thread_has_ended(const struct task_thread *thread);

/* It must have ended. */
void task_thread_free(struct task_thread *thread);

Spate__TaskMetrics *task_thread_describe(struct task_thread *thread, struct arena *arena);

#endif
