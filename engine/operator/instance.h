/* What the files of this folder share: a chain's members, each of which an operator knows as its
 * `spate_task`. */
#ifndef ENGINE_OPERATOR_INSTANCE_H
#define ENGINE_OPERATOR_INSTANCE_H

#include <stdatomic.h>

#include "engine/operator/chain.h"
#include "engine/state/state.h"

/* One consumer of a stream: the next member, or else an exit. */
struct outlet {
    spate_task *member;
    uint32_t exit;
    bool is_direct;
};

/* An output stream, and the batch that rows put one at a time collect in. */
struct spate_row {
    spate_task *task;
    const struct plan_stream *stream;
    struct outlet *outlets;
    uint32_t outlet_count;

    spate_batch *batch;
    spate_column *targets;
    size_t text_bytes;

    bool is_open;
    uint32_t open_width; /* 0 unless a row is open, so that one comparison guards each put */
    uint32_t set_count;
    uint64_t serial;
    uint64_t *set_in; /* per field: the serial of the last row that set it */
};

/* Which key the state functions refer to. */
struct current_key {
    enum {
        KEY_NONE,
        KEY_OF_ROW,
        KEY_RESOLVED
    } kind;
    struct state_entry entry;
};

struct state_access {
    struct state *keyed; /* a spout's holds the positions of its splits */
    struct state *broadcast;
    size_t value_size; /* 0 until the first use */
    struct current_key current;

    struct key_batch *keys;
    bool keys_are_filled;
    bool batch_is_resolved;
    struct state_entry *entries;
    void **values;
    struct key_batch *name_key;
    bool is_visiting;
    struct arena scraps;
};

struct spout {
    spate_split **splits;
    uint32_t split_count;
    uint32_t open_count;
    spate_split *selected;
    int64_t latest_time; /* of a spout that selects no splits */
    bool selects_splits;
    uint32_t rows_wanted;
    struct spout_turn turn;
};

struct spate_task {
    struct chain *chain;
    const struct plan_operator *plan;
    void *context;
    enum {
        MEMBER_NEW,
        MEMBER_PREPARING,
        MEMBER_RUNNING,
        MEMBER_CLOSED
    } phase;

    /* What is being processed. `input_batch` has all the stream's fields. */
    const spate_batch *input_batch;
    uint32_t input;
    uint32_t row;
    int64_t event_time; /* of rows that are emitted with no tuple at hand */

    spate_row *streams;
    spate_row no_row; /* stands in after misuse */
    struct state_access state;

    int64_t watermark;
    int64_t tick_interval_ns;
    int64_t next_tick_ns;

    /* Written by the task's thread alone. */
    _Atomic uint64_t rows_in, rows_out, rejected, state_bytes;
};

struct chain {
    struct chain_config config;
    struct key_space space;
    spate_task *members;
    uint32_t member_count;
    struct chain_exit *exits;
    uint32_t exit_count;
    bool *owns_group;
    struct spout spout;
    _Atomic uint64_t backlog;
    struct error error;
};

static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t total = atomic_load_explicit(counter, memory_order_relaxed) + amount;
    atomic_store_explicit(counter, total, memory_order_relaxed);
}

static inline int chain_status(const struct chain *chain)
{
    return UNLIKELY(chain->error.code) ? SPATE_FAILED : SPATE_OK;
}

/* chain.c. Every callback runs between these two. Leaving emits the rows that it left collected, and turns a
 * bad `status` into the chain's error. */
spate_task *member_enter(spate_task *task);
int member_leave(spate_task *task, spate_task *outer, const char *callback, int status);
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

/* spout.c */
void spout_init(spate_task *task);
void spout_fini(struct spout *spout);
int spout_open_owned_splits(spate_task *task);
void spout_close_unowned_splits(spate_task *task);
void spout_close_all_splits(spate_task *task);

/* Takes the spout's batch and returns it with event times, less the rows that have none. */
spate_batch *spout_stamp(spate_task *task, spate_batch *batch, spate_column **targets);

#endif
