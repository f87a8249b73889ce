/* The descriptor that declares an operator. Part of spate.h. */
#ifndef SPATE_OPERATOR_H
#define SPATE_OPERATOR_H

#include "plan.h"
#include "rows.h"
#include "state.h"

SPATE_BEGIN_DECLARATIONS

/* ---- The descriptor ---- */

typedef enum spate_kind {
    SPATE_KIND_SPOUT,
    SPATE_KIND_BOLT,
} spate_kind;

typedef struct spate_stream {
    const char *name; /* NULL ends the list */
    const char *fields;
} spate_stream;

enum {
    SPATE_SINGLE_TASK = 1 << 0, /* never runs as more than one task */
    SPATE_SEPARATE_INPUTS =
        1 << 1, /* its inputs may differ in their fields; tell them apart by spate_input */
    /* A split that has a saved position is opened even if it is no longer offered, so that the spout can
     * tell what became of it. Its number is then that of its key group. */
    SPATE_REOPENS_SPLITS = 1 << 2,
};

/* All but the first four members are optional. New members are only ever added at the end. */
typedef struct spate_operator {
    uint32_t struct_size;
    uint32_t abi_version;
    spate_kind kind;
    const char *name;
    const char *summary;
    uint32_t flags;

    const char *inputs;          /* "name: type, ...": the fields that it reads, bound by name */
    const char *outputs;         /* the fields of the default stream */
    const spate_stream *streams; /* further streams, numbered from 1 */
    const char *emits;           /* for help: what it emits, where `plan` decides that */

    const spate_option *options;
    size_t options_size;
    size_t context_size;

    /* Checks the options and inputs, and adds output fields. `release` frees what it left in the options,
     * also when it failed. */
    int (*plan)(spate_plan *plan, void *options);
    void (*release)(void *options);

    /* Called once per task. `cleanup` follows even a failed `prepare`, but not a crash. Neither may emit. */
    int (*prepare)(spate_task *task);
    void (*cleanup)(spate_task *task);

    /* A bolt has one of these two. The batch is borrowed. */
    int (*execute)(spate_task *task, const spate_tuple *tuple);
    int (*execute_batch)(spate_task *task, const spate_batch *batch);

    int (*on_timer)(spate_task *task, spate_clock clock, int64_t time);
    int (*on_tick)(spate_task *task);

    /* The task has run out of work for now, or is about to stop: write out what is buffered. */
    int (*flush)(spate_task *task);

    /* All input has ended and every event-time timer has fired. */
    int (*finish)(spate_task *task);

    /* Spouts. next_tuple emits some rows and returns SPATE_OK, SPATE_WAIT or SPATE_END; it should not block.
     */
    size_t position_size;
    int (*open_split)(spate_task *task, spate_split *split);
    void (*close_split)(spate_task *task, spate_split *split);
    int (*next_tuple)(spate_task *task);

    /* Raise the version when the layout of state changes. `migrate` then gets each key's old state, with that
     * key as the current one, and writes the new through spate_state. The key keeps its timers and its
     * blocks. */
    uint32_t state_version;
    int (*migrate)(spate_task *task, uint32_t old_version, spate_string old_state, spate_string old_tail);

    /* `checkpoint` follows `flush` when the task has processed all the rows that the checkpoint covers, and
     * no others. `commit` says that this checkpoint is stored, which stands for the earlier ones too; it can
     * be skipped by a crash, so `prepare` must finish its work. Both also come after `finish`; neither may
     * emit. */
    int (*checkpoint)(spate_task *task, uint64_t number);
    int (*commit)(spate_task *task, uint64_t number);

    /* For ids from spate_emit_with_id, in their order. `fail` comes before `cleanup` for those that no stored
     * checkpoint is known to cover, so the source can send them again. Without checkpoints, `ack` comes at
     * once. */
    void (*ack)(spate_task *task, uint64_t id);
    void (*fail)(spate_task *task, uint64_t id);

    /* One input has no more rows. A task that starts later, by recovery or scaling, is told again. */
    int (*on_input_end)(spate_task *task, uint32_t input);

    /* How long keyed state lives, and the items of its lists and maps; 0 is for ever. See state.h. */
    int64_t state_ttl_ns;
    int64_t item_ttl_ns;

    /* `spate set` has changed a live option, and spate_options has the new value. `time` is the same for
     * every task and a moment ahead, for those that must switch together. A task that starts later is told of
     * every change so far, in order, after `prepare`. It may not emit. */
    int (*on_set)(spate_task *task, const char *option, int64_t time);

    /* News of an endless table; see spate_report_table. It can be repeated. The edition is 0 unless nothing
     * but chained built-ins without state lie between the spout and this bolt. */
    int (*on_table)(spate_task *task, uint32_t input, int64_t edition, bool is_whole);
} spate_operator;

#ifdef __cplusplus
#define SPATE_LINKAGE_ extern "C"
#else
#define SPATE_LINKAGE_
#endif

#define SPATE_OPERATOR_(kind_, name_, ...)                                                \
    SPATE_LINKAGE_ __attribute__((visibility("default")))                                 \
    const spate_operator spate_operator_##name_ = {.struct_size = sizeof(spate_operator), \
                                                   .abi_version = SPATE_ABI_VERSION,      \
                                                   .kind = (kind_),                       \
                                                   .name = #name_,                        \
                                                   __VA_ARGS__}

/* Declares the operator that a topology names as `use: ./library.so:name`. In C++, give the members in
 * the order above. */
#define SPATE_SPOUT(name, ...) SPATE_OPERATOR_(SPATE_KIND_SPOUT, name, __VA_ARGS__)
#define SPATE_BOLT(name, ...) SPATE_OPERATOR_(SPATE_KIND_BOLT, name, __VA_ARGS__)

SPATE_END_DECLARATIONS
#endif
