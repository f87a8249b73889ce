/* A task: one chain of operators with its input and output channels.
 *
 * It is a state machine without I/O or locks. Its host gives it messages and turns, and it answers through
 * the host's functions. In a runner the host is a thread; in tests it is a simulated network. */
#ifndef ENGINE_TASK_TASK_H
#define ENGINE_TASK_TASK_H

#include "engine/operator/chain.h"
#include "engine/task/message.h"
#include "proto/runner.pb-c.h"

struct task;

enum task_activity {
    TASK_BUSY,    /* it did some work, and may have more */
    TASK_IDLE,    /* it waits for input */
    TASK_BLOCKED, /* it waits for a later stage */
    TASK_RETIRED, /* it has handed everything off, and gets no more turns */
    TASK_FAILED,  /* see task_error; it gets no more turns */
};

struct task_host {
    void *context;
    /* Takes the message. It never blocks: credit bounds what is in flight. */
    void (*send)(void *context, struct message *message);
    void (*report)(void *context, Spate__TaskReport__Kind kind, uint32_t id);
    void (*post)(void *context, const Spate__Notice *notice); /* to the coordinator; borrowed */
    int64_t (*wall_ns)(void *context);
    int64_t (*steady_ns)(void *context);
    int64_t (*blocked_ns)(void *context); /* how long the task has waited as TASK_BLOCKED, in all */
    /* Waits inside a turn, until the timeout or until it has given the task some messages. It returns false
     * if the task is being stopped. Without this function a turn never waits, and all that it emits is
     * queued. */
    bool (*pause)(void *context, enum task_activity activity, int64_t timeout_ns);
    /* Takes the piece, and never blocks. While it is backed up it gets only what a barrier needs. */
    void (*save)(void *context, struct snapshot_piece *piece);
    bool (*saving_is_backed_up)(void *context);
};

struct task_config {
    const struct plan *plan;
    const Spate__Layout *layout; /* fits the plan, and is read only by task_new */
    const Spate__TaskPlace *place;
    const struct snapshot *snapshot;         /* of the layout's checkpoint, or NULL; borrowed until STARTED */
    size_t saving_pass_bytes;                /* as in chain_config */
    const struct snapshot_key *snapshot_key; /* likewise */
    struct tap *taps;                        /* likewise */
    struct task_host host;
};

/* What should end the wait of a task that is idle or blocked, beside a message. */
struct task_wait {
    int64_t until_wall_ns; /* or NEVER_NS */
    int descriptor;        /* to become readable, or -1 */
};

/* A task that owns no key group is one that a handoff is adding. It stays silent until that reaches it. */
struct task *task_new(const struct task_config *config);

/* Runs the operators' `cleanup`. Call it on the thread that gave the task its turns. */
void task_close(struct task *task);
void task_free(struct task *task);

/* Takes the message. Call it between turns, or from `pause`. */
void task_deliver(struct task *task, struct message *message);

/* Does one piece of work, about 10 ms at most unless an operator blocks. */
enum task_activity task_turn(struct task *task, struct task_wait *wait);

const struct error *task_error(const struct task *task);
Spate__FromRunner__Failure__Kind task_failure_kind(const struct task *task);

/* Safe from any thread. */
const struct chain *task_chain(const struct task *task);

/* All but how its time was spent, which only its host knows. */
Spate__TaskMetrics *task_describe(const struct task *task, struct arena *arena);

#endif
