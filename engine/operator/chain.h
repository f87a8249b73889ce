/* A chain: the operators of one stage, as one task runs them. It calls their callbacks, passes batches from
 * each to the next, and holds their state. It knows nothing of channels or threads.
 *
 * The functions that return int return SPATE_OK or SPATE_FAILED. A failure is for good, and chain_error says
 * why. */
#ifndef ENGINE_OPERATOR_CHAIN_H
#define ENGINE_OPERATOR_CHAIN_H

#include "engine/base/buffer.h"
#include "engine/checkpoint/sealing.h"
#include "engine/checkpoint/snapshot.h"
#include "engine/state/key.h"
#include "engine/topology/plan.h"

struct chain;
struct tap;

/* Where rows leave the chain: one input of an operator in a later stage. */
struct chain_exit {
    uint32_t operator_index;
    uint32_t input;
};

struct chain_host {
    void *context;
    /* Both are borrowed. `targets` is set for rows emitted directly. False means that the task is being
     * stopped. */
    bool (*output)(void *context, uint32_t exit, const spate_batch *batch, const spate_column *targets);
    bool (*sleep)(void *context, int64_t duration_ns, bool is_blocked);
    int64_t (*wall_ns)(void *context);                         /* safe from any thread */
    void (*save)(void *context, struct snapshot_piece *piece); /* takes it */
    /* For the board; NULL where there is none. The second waits until messages have come, or returns false.
     */
    void (*post)(void *context, const Spate__Notice *notice);
    bool (*await_news)(void *context);
};

struct chain_config {
    const struct plan *plan;
    uint32_t stage;
    uint32_t task;
    uint32_t rank;               /* among the tasks of its stage */
    const uint32_t *task_counts; /* by stage; borrowed. Only delegation.h needs these two. */
    uint64_t seed;
    int64_t start_time_ns;
    spate_origin origin; /* without notes */
    uint32_t barrier;
    /* For this many bytes of changes it passes over the groups once more between barriers; 0 for the usual.
     */
    size_t saving_pass_bytes;
    const struct snapshot_key *snapshot_key; /* borrowed; without it nothing is sealed */
    struct tap *taps;                        /* by operator of the plan; borrowed, and may be NULL */
    struct chain_host host;
};

/* It owns no key groups at first. */
struct chain *chain_new(const struct chain_config *config);

/* Closes splits and calls `cleanup`, on the thread that ran the chain. */
void chain_close(struct chain *chain);
void chain_free(struct chain *chain);

const struct chain_exit *chain_exits(const struct chain *chain, uint32_t *count);
const struct error *chain_error(const struct chain *chain);

/* Whether another attempt would end in the same error. */
bool chain_error_is_final(const struct chain *chain);

/* The name of the operator at fault if the error may quote protected rows, and else NULL. */
const char *chain_protected_culprit(const struct chain *chain);

/* Fails the chain for a reason of the engine's own, unless it has failed already. Returns SPATE_FAILED. */
int chain_fail(struct chain *chain, const char *format, ...) PRINTF_LIKE(2);

/* ---- Running ---- */

/* `checkpoint`, which has the operators' notes, may be NULL. */
int chain_prepare(struct chain *chain, const Spate__Checkpoint *checkpoint);
int chain_push(struct chain *chain, uint32_t input, const spate_batch *batch);
int chain_end_input(struct chain *chain, uint32_t input);

/* After it has been pushed or pulled rows, so that what it measures of them can fade. The time is steady. */
void chain_pass_time(struct chain *chain, int64_t now_ns);

/* Notes those of the topology's changes to live options that are new to it, which is safe inside a callback.
 * Applying them needs a prepared chain. */
void chain_note_changes(struct chain *chain, Spate__OptionChange *const *all, size_t count);
int chain_apply_changes(struct chain *chain);

/* Takes the notices from number `first` on, which is safe inside a callback. The second calls the operators
 * that watch the board, if it has grown, and returns whether it did. */
void chain_take_notices(struct chain *chain, uint32_t first, Spate__Notice *const *notices, size_t count,
                        uint32_t settled_count);
void chain_take_constants(struct chain *chain, Spate__Constants *const *constants, size_t count);
bool chain_run_watchers(struct chain *chain);
uint32_t chain_notice_count(const struct chain *chain);

/* As in spate_report_table. Zero says nothing. */
struct table_news {
    int64_t edition;
    bool is_whole;
};

int chain_tell_table(struct chain *chain, uint32_t input, struct table_news news);

struct spout_turn {
    uint32_t rows;
    int64_t wake_at_ns; /* after SPATE_WAIT; NEVER_NS if only the descriptor matters */
    int descriptor;     /* or -1 */
    int64_t watermark;
    bool is_idle; /* later stages should not wait for its watermark */
    struct table_news table;
};

/* Asks the spout for about `rows_wanted` rows. Also returns SPATE_WAIT or SPATE_END. */
int chain_pull(struct chain *chain, uint32_t rows_wanted, struct spout_turn *turn);

/* Opens its own among the splits that a tick has offered, and returns whether there were any. */
bool chain_open_new_splits(struct chain *chain);

/* Says that nothing holds the spout back, so its backlog is no longer taken to grow. */
void chain_rest(struct chain *chain);

/* The watermark of what comes after the chain's first member, given that member's. */
int64_t chain_onward_watermark(const struct chain *chain, int64_t watermark);

/* Raises the watermark, and fires the event-time timers that it passes. */
int chain_advance(struct chain *chain, int64_t watermark);

/* When the next tick or processing-time timer is due, or NEVER_NS; and running those that are. */
int64_t chain_next_alarm(struct chain *chain);
int chain_run_alarms(struct chain *chain, int64_t now_ns);

int chain_flush(struct chain *chain);

/* The same when nothing depends on it, so that an operator may keep its output a little longer. */
int chain_flush_at_leisure(struct chain *chain);

/* Flushes, and waits for the rows that members have handed to something else. See delegation.h. */
int chain_settle(struct chain *chain, bool is_pausing);

/* Meanwhile they hold the onward watermark at this, or else it is INT64_MAX. The second says whether a hold
 * has risen since it was last asked; the chain must then be advanced again. */
int64_t chain_held_watermark(const struct chain *chain);
bool chain_take_release(struct chain *chain);

/* At the end of all input, or else because the task retires. */
int chain_finish(struct chain *chain, bool has_input_ended);

/* ---- Key groups ---- */

/* Takes on groups whose state, if they have any, has been loaded, and opens their splits. */
int chain_adopt_groups(struct chain *chain, const uint32_t *groups, uint32_t count);

/* A preview is a copy of groups that stay in use. Once the receiver has loaded it, only their later changes
 * have to travel while rows wait. It leaves out those for which that would save little. */
void chain_write_preview(struct chain *chain, const uint32_t *groups, uint32_t count, struct buffer *parcel);
int chain_load_preview(struct chain *chain, spate_string parcel);

/* Closes the groups' splits, appends their state to `parcel`, and forgets it. */
void chain_release_groups(struct chain *chain, const uint32_t *groups, uint32_t count, struct buffer *parcel);
void chain_copy_broadcast_state(const struct chain *chain, struct buffer *parcel);
int chain_load_parcel(struct chain *chain, spate_string parcel);

bool chain_owns_every_group(const struct chain *chain);

/* Marks the rows whose key group the chain owns, and returns how many those are. The input is grouped by key.
 */
uint32_t chain_mark_owned_rows(struct chain *chain, uint32_t input, const spate_batch *batch, bool *is_owned);

/* ---- Checkpoints ---- */

/* Loads these groups and the broadcast state, migrating them if their version has changed. */
int chain_restore(struct chain *chain, const struct snapshot *snapshot, const uint32_t *groups,
                  uint32_t count);

/* Keeps a spout's splits from being opened. Their positions stay in its state. */
void chain_forget_splits(struct chain *chain);

/* Whether an operator has asked for a checkpoint since the last barrier, and whether one puts off the end. */
bool chain_wants_checkpoint(const struct chain *chain);
bool chain_holds_finish(const struct chain *chain);

/* Tells the operators that a barrier has come. */
int chain_reach_barrier(struct chain *chain, uint32_t barrier);

/* Then hands the host what has changed, and the summary, which it completes. */
void chain_save(struct chain *chain, Spate__Saved summary);

/* Or else syncs the operators' files itself. */
void chain_skip_saving(struct chain *chain);

/* The first is safe inside a callback. */
void chain_note_stored(struct chain *chain, uint32_t barrier);
int chain_commit(struct chain *chain, uint32_t barrier);

/* Says that no stored checkpoint has the present state of these groups, or of any; they will be saved whole,
 * unless a parcel then brings the marks of their changes. */
void chain_mark_unsaved(struct chain *chain, const uint32_t *groups, uint32_t count);
void chain_rebase(struct chain *chain, uint32_t barrier);
bool chain_has_unsaved_groups(const struct chain *chain);

/* Saves a little between barriers. `progress` is the share of the time to the next that has passed. It
 * returns whether more is due already. During a rescale it leaves out what can wait. */
bool chain_can_save_ahead(const struct chain *chain);
bool chain_save_ahead(struct chain *chain, double progress, bool is_handing_off);

/* The ids of an acking spout that wait for a checkpoint, and those of them from after the latest barrier. */
uint32_t chain_pending_ids(const struct chain *chain, uint32_t *uncovered);

/* ---- Safe from any thread ---- */

/* The counters of each member. */
Spate__TaskMetrics__Operator **chain_describe_members(const struct chain *chain, struct arena *arena);

/* Fills in those, and what it knows of its input. */
void chain_measure(struct chain *chain, struct arena *arena, Spate__TaskMetrics *metrics);

/* The operator whose callback this thread is in, or NULL. Safe in a signal handler. */
const char *chain_running_operator(void);

#endif
