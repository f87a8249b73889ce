/* Options, and checking an operator against its topology. Part of spate.h. */
#ifndef SPATE_PLAN_H
#define SPATE_PLAN_H

#include "data.h"

SPATE_BEGIN_DECLARATIONS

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
    SPATE_OPTION_LIVE = 1 << 2,   /* `spate set` may change it; for numbers and bools. See on_set. */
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

/* As the topology file spells them: "op" or "op.stream"; "key", "shuffle", "all" and so on. */
const char *spate_plan_input_name(const spate_plan *plan, uint32_t input);
const char *spate_plan_input_grouping(const spate_plan *plan, uint32_t input);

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

/* Adds each of these fields, such as those of spate_plan_input for spate_put_tuple. */
int spate_plan_add_fields(spate_plan *plan, uint32_t stream, const spate_schema *fields);

/* Zeroed memory that lasts as long as the options. */
void *spate_plan_alloc(spate_plan *plan, size_t size);

/* Limits the operator to one task. `reason` completes "it runs as one task because ...". */
void spate_plan_single_task(spate_plan *plan, const char *reason);

/* As spate_plan_single_task, for a bolt that calls spate_hold_finish. No operator before it shares its task.
 */
void spate_plan_held_finish(spate_plan *plan, const char *reason);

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

/* Says that an endless spout calls spate_report_table, so that a bolt can wait for it as for a finite one. */
void spate_plan_loads(spate_plan *plan);

/* Says that an input is a table, whose rows are never late and which holds no watermark back. Returns whether
 * it is finite or, for a bolt with `on_table`, loads. If so, the watermark waits for its end, and so do the
 * other inputs as far as they can: rows of theirs that come earlier, as a few do each second, are for the
 * operator to keep until `on_input_end` or `on_table`. */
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
    SPATE_PATH_WATCH, /* as READ, for files that are replaced; a glob needs only its folder */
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

SPATE_END_DECLARATIONS
#endif
