/*
 * spate.h: all that the author of a spout or a bolt needs.
 *
 *     static int execute(spate_task *task, const spate_tuple *in)
 *     {
 *         int64_t *seen = spate_state(task, sizeof *seen);
 *         spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
 *         spate_put_string(out, 0, spate_get_string(in, 0));
 *         spate_put_int(out, 1, ++*seen);
 *         return spate_emit(out);
 *     }
 *
 *     SPATE_BOLT(count, .summary = "Running count per word", .inputs = "word: string",
 *                .outputs = "word: string, n: int", .execute = execute);
 *
 * Threads: the callbacks of one task run on one thread, one at a time. Tasks of the same operator run side by
 * side, so keep what changes in spate_context() or in state, never in globals.
 *
 * Failure: a callback returns SPATE_OK, or SPATE_FAILED to fail its task. Misuse of a function here fails the
 * task with a message too; the function then returns something harmless, so its result needs no check.
 */
#ifndef SPATE_H
#define SPATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#define SPATE_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define SPATE_ABI_VERSION 1

enum {
    SPATE_BATCH_ROWS = 2048,          /* no batch has more rows */
    SPATE_BATCH_BYTES = 256 << 10,    /* emit a batch once its text passes this */
    SPATE_MAX_VALUE_BYTES = 16 << 20, /* one string, bytes or json value */
    SPATE_MAX_FIELDS = 1024,          /* of one stream */
    SPATE_MAX_STATE_BYTES = 64 << 10, /* the fixed part of one key's state */
    SPATE_MAX_PENDING = 1 << 18,      /* ids of one task that wait for `ack` */
    SPATE_PADDING = 64,               /* bytes that may be read and written past a column's capacity */
    SPATE_DEFAULT_STREAM = 0,
};

enum {
    SPATE_OK = 0,
    SPATE_FAILED = -1,
    SPATE_WAIT = 1, /* from next_tuple: nothing to emit now */
    SPATE_END = 2,  /* from next_tuple: every open split is exhausted */
};

typedef struct spate_task spate_task;   /* one running copy of an operator */
typedef struct spate_row spate_row;     /* an output row being written */
typedef struct spate_split spate_split; /* a part of a spout's input, such as a file or a partition */
typedef struct spate_plan spate_plan;   /* an operator being checked against its topology */
typedef struct spate_node spate_node;   /* a value in the topology file */

/* ---- Values ---- */

typedef enum spate_type {
    SPATE_INT,
    SPATE_FLOAT,
    SPATE_BOOL,
    SPATE_STRING, /* UTF-8 */
    SPATE_BYTES,
    SPATE_TIME, /* nanoseconds since the Unix epoch, UTC */
    SPATE_JSON, /* the text of one JSON value */
} spate_type;

/* Borrowed bytes, not terminated by a zero. */
typedef struct spate_string {
    const char *data;
    size_t size;
} spate_string;

typedef struct spate_field {
    const char *name;
    spate_type type;
} spate_field;

typedef struct spate_schema {
    uint32_t count;
    const spate_field *fields;
} spate_schema;

const char *spate_type_name(spate_type type);

/* The field's index, or -1. */
int spate_schema_find(const spate_schema *schema, const char *name);

static inline bool spate_type_has_text(spate_type type)
{
    return type == SPATE_STRING || type == SPATE_BYTES || type == SPATE_JSON;
}

/* ---- Columns and batches ----
 * Both are reference counted. Write only to one that you made and have not yet emitted or shared. */

/* Arrow's layout, except that a bool takes a byte. The value under a null is readable and means nothing. */
typedef struct spate_column {
    spate_type type;
    uint32_t capacity; /* rows */
    uint8_t *validity; /* bit `row` is clear for a null; NULL when there are none */
    union {
        void *values;
        int64_t *ints; /* int, time */
        double *floats;
        uint8_t *bools;    /* 0 or 1 */
        uint32_t *offsets; /* string, bytes, json: a row's text is [offsets[row], offsets[row + 1]), from 0 */
    };
    char *text;
    size_t text_capacity;
} spate_column;

typedef struct spate_batch {
    uint32_t rows;
    uint32_t width;
    spate_column **columns; /* the batch owns one reference to each */
    /* Each row's event time, or NULL where the stream has none. A null marks a late row, which keeps its
     * time. */
    spate_column *times;
} spate_batch;

spate_column *spate_column_new(spate_type type, uint32_t capacity);
spate_column *spate_column_ref(const spate_column *column);
void spate_column_unref(spate_column *column);

/* Makes `text` hold at least `size` bytes, keeping those in it. */
void spate_column_reserve_text(spate_column *column, size_t size);

/* The rows of a column with text must be set in order, nulls too. */
void spate_column_set_string(spate_column *column, uint32_t row, spate_string value);
void spate_column_set_null(spate_column *column, uint32_t row);

/* A new column of the listed rows, which may repeat. */
spate_column *spate_column_take(const spate_column *column, const uint16_t *rows, uint32_t count);

static inline bool spate_column_is_null(const spate_column *column, uint32_t row)
{
    return column->validity && !(column->validity[row / 8] >> (row % 8) & 1);
}

static inline spate_string spate_column_string(const spate_column *column, uint32_t row)
{
    return (spate_string){column->text + column->offsets[row],
                          column->offsets[row + 1] - column->offsets[row]};
}

/* A batch whose columns are NULL, for the caller to set. */
spate_batch *spate_batch_new(uint32_t width, uint32_t rows);

/* A batch of no rows, with an empty column of `capacity` for each field. */
spate_batch *spate_batch_new_for(const spate_schema *schema, uint32_t capacity);
spate_batch *spate_batch_ref(const spate_batch *batch);
void spate_batch_unref(spate_batch *batch);

/* A new batch of the listed rows, with their event times. */
spate_batch *spate_batch_take(const spate_batch *batch, const uint16_t *rows, uint32_t count);
spate_batch *spate_batch_slice(const spate_batch *batch, uint32_t first, uint32_t count);

/* ---- Reading tuples ----
 * Fields count from 0 in the order of the descriptor's `inputs`, or of the input stream when it has none.
 * A null reads as zero or as empty. A tuple and its strings last until the callback returns. */

typedef struct spate_tuple {
    const spate_batch *batch;
    uint32_t row;
    spate_task *task;
} spate_tuple;

bool spate_is_null(const spate_tuple *tuple, uint32_t field);
int64_t spate_get_int(const spate_tuple *tuple, uint32_t field);
double spate_get_float(const spate_tuple *tuple, uint32_t field);
bool spate_get_bool(const spate_tuple *tuple, uint32_t field);
int64_t spate_get_time(const spate_tuple *tuple, uint32_t field);
spate_string spate_get_string(const spate_tuple *tuple, uint32_t field); /* also bytes and json */

/* The tuple's event time, or the processing time where its stream has none. */
int64_t spate_event_time(const spate_tuple *tuple);

/* Whether the row came after its split's watermark had passed its time. See also spate_plan_late_stream. */
bool spate_is_late(const spate_task *task, const spate_batch *batch, uint32_t row);

/* Which entry of the operator's `from` the current tuple or batch came by. */
uint32_t spate_input(const spate_task *task);

/* ---- Emitting ----
 * Emitting blocks while later operators have no room. It returns SPATE_FAILED once the task has failed or is
 * being stopped; return that from the callback. */

/* Set every field, then emit. The row inherits the event time of the current tuple or timer. */
spate_row *spate_row_begin(spate_task *task, uint32_t stream);
void spate_put_null(spate_row *row, uint32_t field);
void spate_put_int(spate_row *row, uint32_t field, int64_t value);
void spate_put_float(spate_row *row, uint32_t field, double value);
void spate_put_bool(spate_row *row, uint32_t field, bool value);
void spate_put_time(spate_row *row, uint32_t field, int64_t value);
void spate_put_string(spate_row *row, uint32_t field, spate_string value); /* also bytes and json; copied */
int spate_emit(spate_row *row);

/* Gives the row another event time, if its stream has any. One below spate_watermark makes it late. */
void spate_put_event_time(spate_row *row, int64_t time);

/* For batches: whether the stream's rows carry event times. */
bool spate_output_has_times(const spate_task *task, uint32_t stream);

/* For a consumer with `grouping: direct`: the row goes to its task number `target`, modulo how many it has.
 */
int spate_emit_direct(spate_row *row, uint32_t target);

/* Takes the caller's reference, also on failure. Set `times` to carry the input's event times on. */
int spate_emit_batch(spate_task *task, uint32_t stream, spate_batch *batch);

/* Sends a bad row to the `rejected` stream. Returns SPATE_OK, or fails the task under `on_reject: fail`. */
int spate_reject(const spate_tuple *tuple, const char *reason, ...) SPATE_PRINTF(2);
int spate_reject_raw(spate_task *task, const char *position, spate_string raw, const char *reason, ...)
    SPATE_PRINTF(4);

/* ---- The task ---- */

/* `context_size` bytes of this task's own, zero at first. They are not handed off. */
void *spate_context(spate_task *task);

/* The struct that the option table and `plan` filled. All tasks share it. */
const void *spate_options(const spate_task *task);
const spate_schema *spate_output_schema(const spate_task *task, uint32_t stream);

/* Fails the task with a message, and the topology starts again from its last checkpoint. Returns
 * SPATE_FAILED. */
int spate_fail(spate_task *task, const char *format, ...) SPATE_PRINTF(2);

/* The same where trying again cannot help: the topology fails at once. */
int spate_give_up(spate_task *task, const char *format, ...) SPATE_PRINTF(2);

/* Writes a line to the topology's log. */
void spate_log(spate_task *task, const char *format, ...) SPATE_PRINTF(2);

/* The processing time, and the time at which the topology started; the latter is the same for every task. */
int64_t spate_now(const spate_task *task);
int64_t spate_start_time(const spate_task *task);

/* No row with an earlier event time is still to come, late ones aside. INT64_MIN at first. */
int64_t spate_watermark(const spate_task *task);

/* Unique among the tasks of the topology. */
uint32_t spate_task_id(const spate_task *task);
uint32_t spate_key_groups(const spate_task *task);

/* Blocks, which counts as busy. Returns SPATE_FAILED early when the task is being stopped. */
int spate_sleep(spate_task *task, int64_t duration_ns);

/* Calls on_tick this often; 0 turns it off. */
void spate_tick_every(spate_task *task, int64_t interval_ns);

/* ---- Keyed state ----
 * State belongs to the current key: that of the tuple, the timer, or spate_state_each. It moves with its key
 * when the operator scales, so it must hold no pointers. An operator that is limited to one task needs no
 * `key`; all its rows then share one. */

/* The key's state, zero at first and aligned to 8 bytes. `size` is the same in every call. The pointer lasts
 * until the key changes. */
void *spate_state(spate_task *task, size_t size);

/* In execute_batch: the state of every row's key. The array and its pointers last until the callback returns
 * or deletes a key. NULL on failure. */
void *const *spate_state_batch(spate_task *task, size_t size);

/* In execute_batch: makes this row's key the current one. */
void spate_select_row(spate_task *task, uint32_t row);

/* Beside its fixed state a key has a tail: bytes that can grow, empty at first and aligned to 8. Resizing
 * keeps the old bytes and zeroes new ones; it returns NULL on failure. A tail's address lasts until any tail
 * is resized or a key is added. Use spate_state before these. */
spate_string spate_tail(spate_task *task);
void *spate_tail_resize(spate_task *task, size_t size);

/* A key can also have any number of blocks, whose numbers it keeps in its state or in other blocks; 0 is
 * none. Addresses last as the tail's do. Only what spate_block_write has returned may be changed, since a
 * checkpoint saves nothing else. Resizing keeps the old bytes and zeroes new ones; it adds a block if the
 * number is 0, and frees it and sets the number to 0 if the size is. The number must not itself lie in a
 * block during that call. */
typedef uint32_t spate_block;

spate_string spate_block_read(spate_task *task, spate_block block);
void *spate_block_write(spate_task *task, spate_block block, size_t offset,
                        size_t size); /* NULL on failure */
int spate_block_resize(spate_task *task, spate_block *block, size_t size);

/* Lists and maps of bytes, each in a block of the current key. Make them members of the key's state; zero is
 * empty. Items, keys and values are aligned to 8, and their addresses last until any list, map or block grows
 * or shrinks. One key's list or map holds up to about 500 MB. */
typedef struct spate_list {
    spate_block block;
} spate_list;

typedef struct spate_map {
    spate_block block;
} spate_map;

/* for (spate_cursor at = {0}; spate_list_next(task, &list, &at);) visits in the order of adding. Add and
 * remove nothing meanwhile, except by spate_map_remove. */
typedef struct spate_cursor {
    spate_string key; /* in a map */
    spate_string value;
    uint32_t at, next;
} spate_cursor;

int spate_list_push(spate_task *task, spate_list *list, spate_string item);
void *spate_list_add(spate_task *task, spate_list *list,
                     size_t size); /* a zeroed item to fill; NULL on failure */
uint32_t spate_list_count(spate_task *task, const spate_list *list);
bool spate_list_next(spate_task *task, const spate_list *list, spate_cursor *cursor);
void *spate_list_change(spate_task *task, const spate_list *list, const spate_cursor *cursor);
void spate_list_pop(spate_task *task, spate_list *list, uint32_t count); /* the oldest */
void spate_list_retain(spate_task *task, spate_list *list, bool (*keep)(void *context, spate_string item),
                       void *context);
void spate_list_clear(spate_task *task, spate_list *list);

/* The value, to change. It is zeroed if the key is new or had a value of another size. NULL on failure. */
void *spate_map_put(spate_task *task, spate_map *map, spate_string key, size_t size);
spate_string spate_map_get(spate_task *task, const spate_map *map,
                           spate_string key); /* NULL data if absent */
bool spate_map_remove(spate_task *task, spate_map *map, spate_string key);
uint32_t spate_map_count(spate_task *task, const spate_map *map);
bool spate_map_next(spate_task *task, const spate_map *map, spate_cursor *cursor);
void spate_map_clear(spate_task *task, spate_map *map);

/* Forgets the key: its state, tail, blocks and timers. */
void spate_state_delete(spate_task *task);

/* Calls `visit` with each key of this task as the current one, until it returns other than SPATE_OK. */
int spate_state_each(spate_task *task, int (*visit)(spate_task *task, void *state));

/* Puts the fields of the current key in the row, from `first_field` on. */
void spate_put_key(spate_row *row, uint32_t first_field);

/* A key has one timer on each clock. Setting it replaces the earlier time. Use spate_state before these. */
typedef enum spate_clock {
    SPATE_EVENT_TIME,
    SPATE_PROCESSING_TIME,
} spate_clock;

void spate_timer_set(spate_task *task, spate_clock clock, int64_t time);
void spate_timer_cancel(spate_task *task, spate_clock clock);

/* ---- Broadcast state ----
 * A table that every task holds a copy of, and that new tasks inherit. Write to it only for rows that came by
 * `grouping: all`. `size` is the same in every call, and a pointer lasts until the next write. */

void *spate_broadcast_write(spate_task *task, spate_string name, size_t size);
const void *spate_broadcast_read(spate_task *task, spate_string name, size_t size); /* NULL if absent */
void spate_broadcast_delete(spate_task *task, spate_string name);

/* ---- Spouts ----
 * In `prepare`, every task offers the same splits. The engine opens each on one task, and moves it, with its
 * position, when the spout scales. A spout that offers none gets a single one. */

/* Splits with consecutive numbers spread evenly over tasks. A name must always get the same number. */
void spate_split_offer(spate_task *task, const char *name, uint64_t number);
const char *spate_split_name(const spate_split *split);
uint64_t spate_split_number(const spate_split *split);

/* `position_size` bytes, zero at first, at an address that lasts while the split is open. Whenever a callback
 * returns, they must say where to go on after the rows emitted so far. */
void *spate_split_position(spate_split *split);

/* Says that the rows emitted from now on come from this split, which gives it a watermark of its own. */
void spate_split_select(spate_task *task, spate_split *split);

/* Says that the split has no more rows, so it no longer holds the watermark back. */
void spate_split_exhausted(spate_task *task, spate_split *split);

/* SPATE_WAIT with no backlog says that every split has been read as far as it goes for now, and only then can
 * one turn idle. A spout that other splits keep busy says so of one split with this. */
void spate_split_caught_up(spate_task *task, spate_split *split);

/* While it is not connected to its source, silence neither makes it idle nor lets time follow the clock. */
void spate_set_connected(spate_task *task, bool is_connected);

/* How many rows next_tuple should emit at most, 1 to SPATE_BATCH_ROWS. It keeps queues short. */
uint32_t spate_rows_wanted(const spate_task *task);

/* Before returning SPATE_WAIT: when to be called again. With neither, that is after 10 ms. */
void spate_wake_at(spate_task *task, int64_t time);
void spate_wake_on_readable(spate_task *task, int descriptor);

/* How many rows are waiting at the source for this task; an estimate will do. */
void spate_set_backlog(spate_task *task, uint64_t rows);

/* For a source that cannot be rewound, such as a queue: emits the row, and calls `ack` with the id once a
 * checkpoint covers it. next_tuple is not called while SPATE_MAX_PENDING ids are waiting for that. */
int spate_emit_with_id(spate_row *row, uint64_t id);

/* ---- Checkpoints ----
 * State and positions are saved and restored with no code in the operator. The rest of this section is for
 * operators that change the world outside. A checkpoint's number has its attempt in the upper 32 bits, and
 * rises. */

typedef enum spate_start {
    SPATE_START_FRESH,     /* from the beginning, perhaps after an attempt that took no checkpoint */
    SPATE_START_RECOVERY,  /* from this run's latest checkpoint: undo what was done after it */
    SPATE_START_SAVEPOINT, /* from another run's state, which may be old: undo nothing */
    SPATE_START_SCALING,   /* added while the topology runs */
} spate_start;

typedef struct spate_origin {
    spate_start start;
    uint32_t attempt;     /* rises with each restart; a task of an earlier attempt may still be alive */
    uint64_t run;         /* random, and the same in every attempt */
    uint64_t checkpoint;  /* the number of the one that was restored, or 0 */
    bool has_checkpoints; /* whether they are taken regularly; if not, `commit` comes only at the end */
    bool accepts_loss;    /* a person has agreed to go on without the files of a lost worker */
    uint32_t note_count;  /* from all tasks of this operator; the notes last until `prepare` returns */
    const spate_string *notes;
} spate_origin;

const spate_origin *spate_task_origin(const spate_task *task);

/* What the task does now is covered by every checkpoint of this attempt with a higher number than this. */
uint64_t spate_last_checkpoint(const spate_task *task);

/* In `checkpoint`: stores up to SPATE_MAX_STATE_BYTES with it, in place of this task's earlier note. */
void spate_save_note(spate_task *task, spate_string note);

/* Makes the next checkpoint, or in `checkpoint` that one, wait until this file or folder is on disk, while
 * the task goes on. A task that retires first waits for it then. The descriptor is duplicated. */
void spate_sync_with_checkpoint(spate_task *task, int descriptor);

/* ---- Options ----
 * One row per key under `with`. Values are stored at `offset` in a zeroed struct of `options_size` bytes. */

typedef enum spate_option_type {
    SPATE_OPTION_INT,      /* int64_t */
    SPATE_OPTION_FLOAT,    /* double */
    SPATE_OPTION_BOOL,     /* bool */
    SPATE_OPTION_STRING,   /* const char * */
    SPATE_OPTION_PATH,     /* const char *, made absolute; "-" and a final slash are kept */
    SPATE_OPTION_DURATION, /* int64_t, nanoseconds */
    SPATE_OPTION_SIZE,     /* int64_t, bytes */
    SPATE_OPTION_CHOICE,   /* int: an index into `choices` */
    SPATE_OPTION_FIELDS,   /* spate_schema, from {name: type, ...} */
    SPATE_OPTION_NODE,     /* const spate_node *, for `plan` to read */
} spate_option_type;

enum {
    SPATE_OPTION_REQUIRED = 1 << 0,
    SPATE_OPTION_SECRET = 1 << 1, /* its value appears in no message */
};

typedef struct spate_option {
    const char *name; /* NULL ends the table */
    spate_option_type type;
    size_t offset;
    const char *fallback; /* the default, as a user would write it; without one the value stays zero */
    const char *minimum;  /* likewise */
    const char *maximum;
    const char *choices; /* "text|csv|jsonl"; for SPATE_OPTION_NODE, the shape to show in help */
    uint32_t flags;
    const char *help; /* one sentence */
} spate_option;

typedef enum spate_node_kind {
    SPATE_NODE_TEXT,
    SPATE_NODE_LIST,
    SPATE_NODE_MAP,
} spate_node_kind;

/* Nodes last as long as the options. */
spate_node_kind spate_node_kind_of(const spate_node *node);
const char *spate_node_text(const spate_node *node); /* NULL unless it is text */
bool spate_node_was_quoted(const spate_node *node);
uint32_t spate_node_count(const spate_node *node);
const spate_node *spate_node_at(const spate_node *node, uint32_t index);
const spate_node *spate_node_key_at(const spate_node *map, uint32_t index);
const spate_node *spate_node_find(const spate_node *map, const char *key); /* NULL if absent */

/* ---- Planning ----
 * `plan` runs on every machine that checks or runs the topology, so it must give the same answer everywhere
 * and touch no data. */

uint32_t spate_plan_input_count(const spate_plan *plan);
const spate_schema *spate_plan_input(const spate_plan *plan, uint32_t input);
const spate_schema *spate_plan_key(const spate_plan *plan); /* no fields without a `key` */

/* Where each field of the key is in one input, or NULL if that has no key. It lasts as long as the options.
 */
const uint32_t *spate_plan_key_fields(const spate_plan *plan, uint32_t input);

/* The value of one key under `with`, or NULL if the user left it out. */
const spate_node *spate_plan_option(const spate_plan *plan, const char *name);

/* Reads a nested map by an option table. */
int spate_plan_read_options(spate_plan *plan, const spate_node *map, const spate_option *table, void *target);

/* Adds an output stream and returns its number, or SPATE_FAILED. */
int spate_plan_add_stream(spate_plan *plan, const char *name);

/* Adds a field to a stream. `where`, which may be NULL, is blamed if the name is taken. */
int spate_plan_add_field(spate_plan *plan, uint32_t stream, const char *name, spate_type type,
                         const spate_node *where);

/* Zeroed memory that lasts as long as the options. */
void *spate_plan_alloc(spate_plan *plan, size_t size);

/* Limits the operator to one task. `reason` completes "it runs as one task because ...". */
void spate_plan_single_task(spate_plan *plan, const char *reason);

/* Says that the operator keeps keyed state, so that a grouping that would scatter a key is refused. */
void spate_plan_keyed_state(spate_plan *plan);

/* Whether a spout has `time`, or a bolt's rows come with event times. Name a table first. */
bool spate_plan_has_event_time(const spate_plan *plan);

/* The most tasks that the topology file gives it, by `parallelism` or `scale`. */
uint32_t spate_plan_most_tasks(const spate_plan *plan);

/* Adds the stream `late`. If `diverts`, late rows go there, are counted, and never reach the operator. The
 * stream has the input's fields or, with SPATE_SEPARATE_INPUTS, `input`, `time` and the `row` as JSON. */
int spate_plan_late_stream(spate_plan *plan, bool diverts);

/* Says that a spout's input ends. */
void spate_plan_finite(spate_plan *plan);

/* Says that an input is a table, whose rows are never late and which holds no watermark back. Returns whether
 * it is finite. If so, the watermark waits for its end, and so do the other inputs as far as they can: rows
 * of theirs that come earlier, as a few do at each checkpoint, are for the operator to keep until
 * `on_input_end`. */
bool spate_plan_table_input(spate_plan *plan, uint32_t input);

/* Says that with these options it sets no timers, despite its on_timer, which saves 16 bytes a key. */
void spate_plan_no_timers(spate_plan *plan);

/* Says that with these options it has nothing to commit, despite its `commit`. */
void spate_plan_no_commits(spate_plan *plan);

/* Describes the meaning of its state, where the options decide that. Saved state with another description is
 * refused rather than misread. */
void spate_plan_state_layout(spate_plan *plan, const char *description);

typedef enum spate_path_use {
    SPATE_PATH_READ,  /* the file, or a match of the glob, must exist */
    SPATE_PATH_WRITE, /* the folder that holds it must exist */
} spate_path_use;

/* Places the operator's tasks on a worker that has the path. */
void spate_plan_path(spate_plan *plan, const char *path, spate_path_use use);

/* Says that its paths name the same files on every worker that has them. Otherwise its tasks stay on the
 * worker where they started. */
void spate_plan_shared_paths(spate_plan *plan);

/* False under `checkpoint: off`. */
bool spate_plan_has_checkpoints(const spate_plan *plan);

typedef enum spate_guarantee {
    SPATE_AT_MOST_ONCE = 1, /* a recovery may lose rows */
    SPATE_AT_LEAST_ONCE,    /* or repeat them */
    SPATE_EXACTLY_ONCE,
} spate_guarantee;

/* For `spate check`: what a spout or a sink promises, and why. Without it a spout is judged by whether it has
 * positions or `ack`, and a bolt that emits nothing is taken to be at-least-once. */
void spate_plan_guarantee(spate_plan *plan, spate_guarantee guarantee, const char *reason);

/* Refuses the topology, naming the file and line of `where`, or of the operator if that is NULL. Returns
 * SPATE_FAILED. */
int spate_plan_error(spate_plan *plan, const spate_node *where, const char *format, ...) SPATE_PRINTF(3);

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
} spate_operator;

#define SPATE_OPERATOR_(kind_, name_, ...)                                                \
    __attribute__((visibility("default")))                                                \
    const spate_operator spate_operator_##name_ = {.struct_size = sizeof(spate_operator), \
                                                   .abi_version = SPATE_ABI_VERSION,      \
                                                   .kind = (kind_),                       \
                                                   .name = #name_,                        \
                                                   __VA_ARGS__}

/* Declares the operator that a topology names as `use: ./library.so:name`. */
#define SPATE_SPOUT(name, ...) SPATE_OPERATOR_(SPATE_KIND_SPOUT, name, __VA_ARGS__)
#define SPATE_BOLT(name, ...) SPATE_OPERATOR_(SPATE_KIND_BOLT, name, __VA_ARGS__)

#pragma GCC visibility pop
#endif
