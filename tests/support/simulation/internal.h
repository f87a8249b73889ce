/* What the files that make up the simulation share. */
#ifndef TESTS_SUPPORT_SIMULATION_INTERNAL_H
#define TESTS_SUPPORT_SIMULATION_INTERNAL_H

#include "engine/base/protobuf.h"
#include "engine/base/random.h"
#include "engine/task/task.h"
#include "tests/support/simulation/simulation.h"
#include "worker/runner/herald.h"

/* Links that share a slot share an order too, which real links never break either. */
enum {
    LINK_SLOTS = 1 << 12
};

/* What can hold an event back. */
enum route {
    ROUTE_NONE,
    ROUTE_WITHIN, /* the runner */
    ROUTE_UP,     /* from the runner to the coordinator */
    ROUTE_DOWN,
    ROUTE_TO_WORKER, /* about the runner, which may be frozen */
    ROUTE_PEER,      /* from the sender to the runner */
};

/* It owns its message, piece and control message. */
struct event {
    void (*happen)(struct simulation *simulation, struct event *event);
    enum route route;
    uint32_t coordinator; /* that a control message is from or for */
    struct fake_runner *runner, *sender;
    struct fake_task *task;
    uint64_t number;
    struct message *message;
    struct snapshot_piece *piece;
    void *control;
};

struct fake_worker {
    char name[16];
    int64_t away_until_ns;     /* from the coordinator */
    int64_t isolated_until_ns; /* from other workers */
    bool is_given_up;
};

/* The runners that are sent the same layout share it. */
struct shared_layout {
    Spate__Layout *message;
    uint32_t coordinator;
    bool *has_task;
    uint32_t id_count;
};

struct fake_attempt {
    struct fake_task **task_of_id;
    uint32_t id_count;
};

struct fake_runner {
    struct simulation *simulation;
    struct fake_worker *worker;
    uint32_t attempt;
    uint32_t number;
    uint32_t coordinator; /* the one that it talks to; 0 once that is done with it */
    uint32_t awaited_by;  /* a coordinator that has it in its record, and has not found it yet */
    bool is_booted, is_started, has_exited, was_killed;
    bool has_cut_links;
    int64_t frozen_until_ns;
    int64_t deaf_from_ns; /* to what a crashed coordinator had sent */
    bool keeps_reports;   /* its worker has those that a crashed coordinator missed, for the next one */
    Spate__FromRunner **outbox;
    size_t outbox_count;
    struct herald herald;
    const struct shared_layout *layout;
    struct fake_task **tasks;
    uint32_t task_count;

    struct snapshot snapshot;
    spate_string *segments;
    size_t unsent_bytes;
};

struct stored_segment {
    uint64_t id;
    uint32_t attempt, barrier;
    bool is_cut_short; /* by a full disk */
    bool is_damaged;
    struct buffer bytes;
};

struct backup {
    Spate__Checkpoint *latest, *earlier;
    Spate__Board *board; /* or NULL */
    struct stored_segment *segments;
    size_t segment_count;
    uint32_t last_attempt;
    uint64_t run;
    int64_t wall_ns;
};

struct disk {
    struct backup stored;
    Spate__Checkpoint *draft, *before_draft;
    int64_t full_until_ns;
    struct disk_totals totals;
    struct buffer *records; /* since the last vital one */
    size_t record_count;
};

struct answer {
    bool has_come;
    struct error error;
};

struct simulation {
    uint64_t sent_rows;
    struct simulation_config config;
    uint64_t random;
    const spate_operator **operators;
    struct plan *plan;
    struct job *job;      /* NULL while the coordinator is down */
    uint32_t coordinator; /* counts them from 1 */
    struct disk disk;

    int64_t now_ns, epoch_ns;
    struct appointment *agenda; /* a heap */
    size_t event_count, agenda_capacity;
    uint64_t event_sequence;
    int64_t link_free_at_ns[LINK_SLOTS];

    struct fake_worker *workers;
    uint32_t next_worker;
    struct fake_runner **runners; /* also those that have exited */
    uint32_t runner_count;
    struct fake_attempt *attempts; /* by their number */
    uint32_t attempt_count;
    struct shared_layout **layouts;
    uint32_t layout_count;

    struct buffer event_log;
    uint32_t sent_orders;      /* a bit for each kind */
    uint32_t unanswered_moves; /* of this coordinator and attempt */
    struct answer *answers;    /* by ticket, less one */
    uint64_t ticket_count;
};

/* simulation.c */
_Noreturn void simulation_abort(const struct simulation *simulation, const char *format, ...) PRINTF_LIKE(2);
int simulation_new_job(struct simulation *simulation, struct error *error) MUST_CHECK;

/* events.c */
int64_t random_duration(struct simulation *simulation, int64_t most_ns);
void event_schedule(struct simulation *simulation, int64_t delay_ns, struct event event);

/* After a random delay, but not before what was sent earlier on the same link. */
void event_transmit(struct simulation *simulation, uint64_t link, int64_t max_delay_ns, struct event event);

/* Lets the next event happen, unless it is after `until_ns`. */
bool event_run_next(struct simulation *simulation, int64_t until_ns);
void events_fini(struct simulation *simulation);

/* control.c: between the job and its runners. The first four are the job's host. */
const char *control_place(void *context, uint32_t stage, const char *preferred, struct error *error);
void control_start_runner(void *context, const char *worker, uint32_t attempt);
void control_kill_runner(void *context, const char *worker, uint32_t attempt);
void control_send(void *context, const char *worker, uint32_t attempt, const Spate__ToRunner *message);
struct fake_runner *control_find_runner(const struct simulation *simulation, const char *worker,
                                        uint32_t attempt);

/* The event happens only if the runner and the coordinator still know each other. */
void control_transmit(struct fake_runner *runner, enum route route, struct event event);
bool control_is_connected(const struct simulation *simulation, const struct event *event);
void control_tell(void *runner, const Spate__FromRunner *message);
void control_empty_outbox(struct fake_runner *runner, bool delivers);
void control_tell_exit(struct fake_runner *runner);
void control_end_runner(struct fake_runner *runner, const char *cause);
void control_fini(struct simulation *simulation);

/* runners.c */
struct fake_runner *fake_runner_new(struct simulation *simulation, struct fake_worker *worker,
                                    uint32_t attempt);
void fake_runner_boot(struct fake_runner *runner);
void fake_runner_apply_layout(struct fake_runner *runner, const struct shared_layout *shared);
void fake_runner_obey(struct fake_runner *runner, const Spate__ToRunner *message);
void fake_runner_exit(struct fake_runner *runner, bool is_killed);
void fake_runner_free(struct fake_runner *runner);
bool fake_runner_knows_task(const struct fake_runner *runner, uint32_t task);

/* NULL if no runner of its attempt has made it. */
struct fake_task *fake_runner_find_task(const struct fake_runner *runner, uint32_t task);

/* tasks.c */
struct fake_task *fake_task_new(struct fake_runner *runner, const Spate__TaskPlace *place);
void fake_task_start(struct fake_task *task);
void fake_task_post(struct fake_task *task, struct message *message);
void fake_task_stop(struct fake_task *task);
void fake_task_free(struct fake_task *task);
Spate__TaskMetrics *fake_task_describe(struct fake_task *task, struct arena *arena);

/* disk.c. The first two are the job's host. */
void disk_publish(void *context, const Spate__Checkpoint *checkpoint);
void disk_remember(void *context, const Spate__JobRecord *record, bool is_vital);
void disk_take_chunk(struct simulation *simulation, uint32_t attempt, const Spate__Chunk *chunk);

/* A copy, for the caller to free. */
spate_string disk_read_segment(struct simulation *simulation, uint64_t id);

/* Leaves what a new coordinator would find, and returns the record. */
Spate__JobRecord *disk_crash(struct simulation *simulation, bool is_power_cut);
void backup_copy(struct backup *copy, const struct backup *backup);
int disk_store_board(void *context, const Spate__Board *board, struct error *error);
void disk_fini(struct disk *disk);

#endif
