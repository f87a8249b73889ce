/* What the files of this folder share: a chain's members, each of which an operator knows as its
 * `spate_task`. */
#ifndef ENGINE_OPERATOR_INSTANCE_H
#define ENGINE_OPERATOR_INSTANCE_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/operator/chain.h"
#include "engine/operator/expiry.h"
#include "engine/operator/spread.h"
#include "engine/operator/tap.h"
#include "engine/state/state.h"

/* One consumer of a stream: the next member, or else an exit. */
struct outlet {
    spate_task *member;
    uint32_t exit;
    bool is_direct;
};

/* One field of the rows that are being put. It repeats what its column says, to save each put two loads. */
struct field_writer {
    uint64_t set_in; /* the serial of the last row that set it */
    spate_type type; /* SPATE_STRING for every type with text */
    spate_column *column;
    void *values;
};

/* An output stream, and the batch that rows put one at a time collect in. */
struct spate_row {
    spate_task *task;
    const struct plan_stream *stream;
    struct outlet *outlets;
    uint32_t outlet_count;
    _Atomic uint64_t delivered_rows;

    spate_batch *batch;
    spate_column *targets;
    size_t text_bytes;

    bool is_open;
    bool has_own_time;   /* from spate_put_event_time */
    uint32_t open_width; /* 0 unless a row is open, so that one comparison guards each put */
    uint32_t set_count;
    uint64_t serial;
    struct field_writer *fields;
    uint32_t open_row; /* its number in the batch */
};

/* Which key the state functions refer to. */
struct current_key {
    enum {
        KEY_NONE,
        KEY_OF_ROW,
        KEY_OF_OLD_STATE, /* in `migrate`; `entry` is in the old state */
        KEY_RESOLVED
    } kind;
    struct state_entry entry;
};

struct state_access {
    struct state *keyed; /* a spout's holds the positions of its splits */
    struct state *broadcast;
    const struct state *old;
    size_t value_size; /* 0 until the first use */
    struct current_key current;

    struct key_batch *keys;
    bool keys_are_filled;
    bool batch_is_resolved;
    uint32_t guessed_rows; /* so many of `entries` are at least guesses */
    struct state_entry *entries;
    void **values;
    struct key_batch *name_key;
    bool is_visiting;
    struct buffer steady;
    struct arena scraps;
    struct expiry expiry;
};

struct spout {
    spate_split **splits;
    uint32_t split_count;
    uint32_t open_count;
    spate_split *selected;
    uint64_t counted_rows; /* those that the spread has been told of */
    int64_t latest_time;   /* of a spout that selects no splits */
    int64_t heard_ns;      /* when it last had a row */
    bool has_new_splits;   /* offered since `prepare`, and not yet opened */
    bool selects_splits, is_idle, is_disconnected;
    uint32_t rows_wanted;
    struct spout_turn turn;
};

struct backlog {
    pthread_mutex_t lock;          /* guards changes, and reading on other threads */
    _Atomic uint64_t offered_rows; /* produced or waiting */
    _Atomic uint64_t total_rows;   /* produced or still to come; 0 if that is not known */
    struct backlog_growth {
        int64_t since_ns;
        double rows_per_second, most_rows;
    } growth;
};

/* The ids that an acking spout has emitted, oldest first. */
struct pending {
    struct buffer ids;
    size_t covered_bytes; /* those from before the latest barrier */
};

/* How much of a chain's state the stored checkpoints have. */
struct saver {
    uint8_t *flags;        /* for each member: each group, then broadcast state */
    struct buffer *trails; /* likewise: the marks of what was saved since the last barrier */
    uint32_t unsaved_count;
    uint32_t next_unsaved, next_in_turn, next_patched;

    /* What to do before the next barrier, and how much of it is done. */
    uint64_t whole_bytes_due, whole_bytes_done;
    uint64_t visits_due, visits_done; /* to slots, for patches */
    uint64_t patch_bytes;

    uint32_t segment_count;
    uint32_t segment_barrier;
    uint64_t segment_size; /* handed over so far */
    struct snapshot_piece *piece;

    struct sealer sealer;
    struct buffer unsealed; /* the item that is being written */
};

struct member_metric {
    char name[SPATE_MAX_METRIC_NAME_BYTES + 1];
    bool is_gauge;
    _Atomic uint64_t count;
    _Atomic double level;
};

struct connection {
    enum connection_state {
        CONNECTION_NONE,
        CONNECTION_UP,
        CONNECTION_DOWN
    } state;
    int64_t since_ns;
    char reason[ERROR_MESSAGE_BYTES];
};

/* Those whose security punctuations its samples have lately shown, since the tap's last newcomer. */
struct shown_origins {
    uint32_t newcomers, rows, count;
    int64_t latest[16];
};

struct spate_task {
    struct chain *chain;
    const struct plan_operator *plan;
    void *context;
    void *live_options; /* its own copy of the plan's, if any of them is live */
    enum {
        MEMBER_NEW,
        MEMBER_PREPARING,
        MEMBER_RUNNING,
        MEMBER_SILENT, /* in a callback that may not emit */
        MEMBER_CLOSED
    } phase;

    /* What is being processed. `input_batch` has all the stream's fields. */
    const spate_batch *input_batch;
    const spate_batch *lent_batch; /* what a library's callback sees, with LENT_REFERENCES of the chain's */
    spate_string padded_text;      /* of the first column with text that a tuple has */
    uint32_t input;
    uint32_t row;
    int64_t event_time; /* of rows that are emitted with no tuple at hand */

    spate_row *streams;
    spate_row no_row; /* stands in after misuse */
    struct state_access state;

    spate_origin origin;
    struct buffer note;
    struct buffer sealed_note; /* kept until the note changes, so that a checkpoint at rest adds nothing */
    bool has_note;

    int64_t watermark;
    int64_t held_watermark; /* later operators' stay at or below it */
    int (*settle)(spate_task *task, bool is_pausing);
    int64_t tick_interval_ns;
    int64_t next_tick_ns;
    bool is_ticking;
    int (*watch_board)(spate_task *task);
    uint32_t watched_count;

    /* Written by the task's thread alone. */
    _Atomic uint64_t rows_in, rows_out, rejected, late, state_bytes;
    _Atomic uint32_t metric_count;
    struct member_metric *metrics;
    struct connection connection;

    struct tap *tap; /* NULL if nothing of it may be sampled */
    struct shown_origins shown_origins;
};

/* One more than is needed, so that a callback that drops one has not freed the batch. */
enum {
    LENT_REFERENCES = 2
};

struct live_changes {
    size_t known_count; /* of all the topology's */
    Spate__OptionChange **waiting;
    uint32_t waiting_count;
};

struct board {
    struct board_entry **entries;
    uint32_t count, settled_count;
    Spate__Constants **constants;
    uint32_t constant_count;
    bool must_post_again; /* a new coordinator knows of no post */
};

struct chain {
    struct chain_config config;
    struct live_changes changes;
    struct board board;
    struct key_space space;
    spate_task *members;
    spate_task *running; /* the member whose callback is innermost, or NULL */
    uint32_t member_count;
    struct chain_exit *exits;
    uint32_t exit_count;
    struct combiner **combiners; /* by exit; NULL for most */
    bool *owns_group;
    struct spread *spread;
    struct spout spout;
    struct pending pending;
    struct saver saver;
    /* In a handoff, for each member's groups in turn; else NULL. */
    bool *has_sent_preview;
    struct loaded_group **previews;
    uint32_t barrier; /* the latest that it has seen */
    bool has_released_watermark;
    uint32_t stored_barrier;
    bool wants_checkpoint, holds_finish;
    bool flush_may_wait;
    int *descriptors; /* for the next checkpoint to sync */
    uint32_t descriptor_count;
    struct backlog backlog;
    pthread_mutex_t connection_lock; /* guards changes to the members', and reading on other threads */
    _Atomic uint32_t live_splits;
    _Atomic uint64_t watermarks_seen, barriers_seen, punctuations_seen;
    struct error error;
    bool error_is_final;
    const char *protected_culprit;
};

static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t total = atomic_load_explicit(counter, memory_order_relaxed) + amount;
    atomic_store_explicit(counter, total, memory_order_relaxed);
}

static inline bool chain_is_spout(const struct chain *chain)
{
    return chain->members[0].plan->input_count == 0;
}

static inline uint32_t member_operator_index(const spate_task *task)
{
    return (uint32_t)(task->plan - task->chain->config.plan->operators);
}

/* Whether it is `rejected` or `late`, whose rows are not the operator's output. */
static inline bool stream_is_aside(const struct plan_operator *plan, uint32_t stream)
{
    return stream == plan->stream_count - 1 || (stream && stream == plan->late_stream);
}

static inline bool member_seals(const spate_task *task)
{
    return task->plan->is_protected && task->chain->config.snapshot_key;
}

/* A member's slots are its key groups, and after them its broadcast state. */
struct slot_place {
    struct state *state;
    uint32_t group;
};

static inline struct slot_place member_slot(const spate_task *task, uint32_t group)
{
    return group == task->chain->space.group_count ? (struct slot_place){task->state.broadcast, 0}
                                                   : (struct slot_place){task->state.keyed, group};
}

static inline int chain_status(const struct chain *chain)
{
    return UNLIKELY(chain->error.code) ? SPATE_FAILED : SPATE_OK;
}

/* chain.c. Every callback runs between these two. Leaving emits the rows that it left collected, and turns a
 * bad `status` into the chain's error. */
spate_task *member_enter(spate_task *task);
int member_leave(spate_task *task, spate_task *outer, const char *callback, int status);
int member_call(spate_task *task, const char *name, int (*callback)(spate_task *));
int member_process(spate_task *task, uint32_t input, const spate_batch *batch);
int chain_stopped(struct chain *chain);

/* emit.c */
void streams_init(spate_task *task);
void streams_fini(spate_task *task);
int streams_flush(spate_task *task);

/* keyed.c */
void state_access_init(spate_task *task);
void state_access_fini(spate_task *task);
void state_access_publish_size(spate_task *task);
const struct key_batch *state_access_name(spate_task *task, const struct key_space *space, spate_string name);
void state_access_fill_keys(spate_task *task, uint32_t input, const spate_batch *batch);

/* The bytes, or a copy of them if they lie in the current key's group, which may be about to move. */
spate_string state_access_steady(spate_task *task, spate_string bytes);

/* What adding to a list or a map returns after a failure. A library's operator gets bytes to write to, since
 * a crash would hide the message. */
void *state_access_no_item(spate_task *task, size_t size);

/* Fails the task if a list, map or the like that it passed is NULL, and says whether it is there. */
static inline bool member_has_argument(spate_task *task, const void *argument, const char *what)
{
    if (UNLIKELY(!argument))
        spate_give_up(task, "it passed NULL for %s", what);
    return argument != NULL;
}

static inline bool member_has_bytes(spate_task *task, spate_string bytes)
{
    return bytes.size == 0 || member_has_argument(task, bytes.data, "the data of a spate_string");
}

/* sampling.c. The first three are for a tap that is leased. A sink's samples are of its input. */
void sample_output(spate_task *task, uint32_t stream, const spate_batch *batch);
void sample_input(spate_task *task, uint32_t index, const spate_batch *batch);
void sample_mark(spate_task *task, Spate__Sample__Kind kind, int64_t value); /* a watermark or a barrier */

/* As json_append_row, for logs and samples: ciphertext is left out. */
void append_shown_row(struct buffer *json, const spate_schema *schema, const spate_batch *batch,
                      uint32_t row);

/* Ask once for each rejected row, and pass it on if so. */
bool sample_wants_rejection(spate_task *task);
void sample_rejection(spate_task *task, const char *position, spate_string raw, const char *reason);

/* census.c. Safe from any thread. */
void member_count_values(const spate_task *task, struct arena *arena, Spate__TaskMetrics__Operator *counts);
Spate__TaskMetrics__Tuples *chain_count_tuples(const struct chain *chain, struct arena *arena);

/* metrics.c. Safe from any thread. */
Spate__Metric **member_describe_metrics(const spate_task *task, struct arena *arena, size_t *count);

/* connection.c. Safe from any thread. NULL if it has reported none. */
Spate__TaskMetrics__Connection *member_describe_connection(const spate_task *task, struct arena *arena);

/* late.c. Returns a reference to the rows that are on time. */
spate_batch *late_rows_divert(spate_task *task, uint32_t input, const spate_batch *batch);

/* groups.c. Once it has finished, so that its last checkpoint does not save the room that its keys left. */
void member_drop_vacant_groups(spate_task *task);

/* partials.c */
void combiners_init(struct chain *chain);
void combiners_fini(struct chain *chain);
int combiners_flush(struct chain *chain);
int combiners_advance_one(struct chain *chain, uint32_t exit, int64_t watermark);

/* The receivers begin at their saved watermarks, which may be ahead of this chain's. */
void combiners_restore(struct chain *chain, const Spate__Checkpoint *checkpoint);

/* Checks a batch of partials, and counts the rows that they stand for. */
int partials_admit(spate_task *task, const spate_batch *batch);

/* saver.c */
void saver_init(struct chain *chain);
void saver_fini(struct chain *chain);
void saver_mark_member_unsaved(spate_task *task);
void saver_mark_group_unsaved(spate_task *task, uint32_t group);

/* Counts all that has changed since the last barrier as changed again. A group that leaves needs this before
 * its patch and its marks are written. */
void saver_recall_changes(const spate_task *task, uint32_t group);

/* A group that is handed off takes along the marks of what has changed since the last barrier. Its new task
 * then saves a patch like any other, and the whole group only at leisure. */
void saver_append_marks(const spate_task *task, uint32_t group, struct buffer *marks);
int saver_inherit(spate_task *task, uint32_t group, spate_string marks, struct error *error) MUST_CHECK;
void saver_forget_groups(struct chain *chain, const uint32_t *groups, uint32_t count);

/* commit.c. The first two give a note as it is stored, and open one that was stored sealed. */
spate_string note_as_stored(spate_task *task);
int note_open(spate_task *task, spate_string *note, struct arena *arena, struct error *error) MUST_CHECK;
void pending_acknowledge_all(spate_task *task);
void pending_fail_all(spate_task *task);

/* backlog.c. Only backlog_read includes the growth. It and the last are safe from any thread. */
uint64_t backlog_as_told(const spate_task *task);
void backlog_keep_part(spate_task *task, double part);
uint64_t backlog_read(struct chain *chain, uint64_t produced_rows);
bool backlog_read_rows_left(const struct chain *chain, uint64_t produced_rows, uint64_t *rows_left);

/* spout.c */
void spout_save_positions(spate_task *task);
void spout_init(spate_task *task);
void spout_fini(struct spout *spout);
int spout_open_owned_splits(spate_task *task);
void spout_close_unowned_splits(spate_task *task);
void spout_close_all_splits(spate_task *task);

/* event_time.c. Takes the spout's batch and returns it with event times, less the rows that have none. */
spate_batch *spout_stamp(spate_task *task, spate_batch *batch, spate_column **targets);

/* board.c */
void board_fini(struct board *board);

/* live.c */
void live_options_init(spate_task *task);
void live_options_fini(struct chain *chain);

/* groups.c */
void chain_drop_previews(struct chain *chain);
void chain_set_owned(struct chain *chain, const uint32_t *groups, uint32_t count, bool is_owned);

#endif
