/* The first spate.h of version 1, without its comments. Libraries that were built against it must keep
 * working, so it never changes. */
#ifndef SPATE_H
#define SPATE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#pragma GCC visibility push(default)
#define SPATE_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define SPATE_ABI_VERSION 1
enum {
    SPATE_BATCH_ROWS = 2048,
    SPATE_BATCH_BYTES = 256 << 10,
    SPATE_MAX_VALUE_BYTES = 16 << 20,
    SPATE_MAX_FIELDS = 1024,
    SPATE_MAX_STATE_BYTES = 64 << 10,
    SPATE_MAX_PENDING = 1 << 18,
    SPATE_PADDING = 64,
    SPATE_DEFAULT_STREAM = 0,
};
enum {
    SPATE_OK = 0,
    SPATE_FAILED = -1,
    SPATE_WAIT = 1,
    SPATE_END = 2,
};
typedef struct spate_task spate_task;
typedef struct spate_row spate_row;
typedef struct spate_split spate_split;
typedef struct spate_plan spate_plan;
typedef struct spate_node spate_node;
typedef enum spate_type {
    SPATE_INT,
    SPATE_FLOAT,
    SPATE_BOOL,
    SPATE_STRING,
    SPATE_BYTES,
    SPATE_TIME,
    SPATE_JSON,
} spate_type;
typedef struct spate_string {
    const char *data;
    size_t size;
} spate_string;
typedef struct spate_field {
    const char *name;
    spate_type type;
    /* Set where the values are ciphertext, or say who sealed the row. They can be passed on, with
     * spate_plan_add_fields and spate_put_tuple. */
    const struct spate_seal *seal;
} spate_field;
typedef struct spate_schema {
    uint32_t count;
    const spate_field *fields;
} spate_schema;
const char *spate_type_name(spate_type type);
int spate_schema_find(const spate_schema *schema, const char *name);
static inline bool spate_type_has_text(spate_type type)
{
    return type == SPATE_STRING || type == SPATE_BYTES || type == SPATE_JSON;
}
typedef struct spate_column {
    spate_type type;
    uint32_t capacity;
    uint8_t *validity;
    union {
        void *values;
        int64_t *ints;
        double *floats;
        uint8_t *bools;
        uint32_t *offsets;
    };
    char *text;
    size_t text_capacity;
} spate_column;
typedef struct spate_batch {
    uint32_t rows;
    uint32_t width;
    spate_column **columns;
    spate_column *times;
} spate_batch;
spate_column *spate_column_new(spate_type type, uint32_t capacity);
spate_column *spate_column_ref(const spate_column *column);
void spate_column_unref(spate_column *column);
void spate_column_reserve_text(spate_column *column, size_t size);
void spate_column_set_string(spate_column *column, uint32_t row, spate_string value);
void spate_column_set_null(spate_column *column, uint32_t row);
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
spate_batch *spate_batch_new(uint32_t width, uint32_t rows);
spate_batch *spate_batch_new_for(const spate_schema *schema, uint32_t capacity);
spate_batch *spate_batch_ref(const spate_batch *batch);
void spate_batch_unref(spate_batch *batch);
spate_batch *spate_batch_take(const spate_batch *batch, const uint16_t *rows, uint32_t count);
spate_batch *spate_batch_slice(const spate_batch *batch, uint32_t first, uint32_t count);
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
spate_string spate_get_string(const spate_tuple *tuple, uint32_t field);
int64_t spate_event_time(const spate_tuple *tuple);
bool spate_is_late(const spate_task *task, const spate_batch *batch, uint32_t row);
uint32_t spate_input(const spate_task *task);
spate_row *spate_row_begin(spate_task *task, uint32_t stream);
void spate_put_null(spate_row *row, uint32_t field);
void spate_put_int(spate_row *row, uint32_t field, int64_t value);
void spate_put_float(spate_row *row, uint32_t field, double value);
void spate_put_bool(spate_row *row, uint32_t field, bool value);
void spate_put_time(spate_row *row, uint32_t field, int64_t value);
void spate_put_string(spate_row *row, uint32_t field, spate_string value);
int spate_emit(spate_row *row);
void spate_put_event_time(spate_row *row, int64_t time);
bool spate_output_has_times(const spate_task *task, uint32_t stream);
int spate_emit_direct(spate_row *row, uint32_t target);
int spate_emit_batch(spate_task *task, uint32_t stream, spate_batch *batch);
int spate_reject(const spate_tuple *tuple, const char *reason, ...) SPATE_PRINTF(2);
int spate_reject_raw(spate_task *task, const char *position, spate_string raw, const char *reason, ...)
    SPATE_PRINTF(4);
void *spate_context(spate_task *task);
const void *spate_options(const spate_task *task);
const spate_schema *spate_output_schema(const spate_task *task, uint32_t stream);
int spate_fail(spate_task *task, const char *format, ...) SPATE_PRINTF(2);
int spate_give_up(spate_task *task, const char *format, ...) SPATE_PRINTF(2);
void spate_log(spate_task *task, const char *format, ...) SPATE_PRINTF(2);
int64_t spate_now(const spate_task *task);
int64_t spate_start_time(const spate_task *task);
int64_t spate_watermark(const spate_task *task);
uint32_t spate_task_id(const spate_task *task);
uint32_t spate_key_groups(const spate_task *task);
int spate_sleep(spate_task *task, int64_t duration_ns);
void spate_tick_every(spate_task *task, int64_t interval_ns);
void *spate_state(spate_task *task, size_t size);
void *const *spate_state_batch(spate_task *task, size_t size);
void spate_select_row(spate_task *task, uint32_t row);
spate_string spate_tail(spate_task *task);
void *spate_tail_resize(spate_task *task, size_t size);
typedef uint32_t spate_block;
spate_string spate_block_read(spate_task *task, spate_block block);
void *spate_block_write(spate_task *task, spate_block block, size_t offset, size_t size);
int spate_block_resize(spate_task *task, spate_block *block, size_t size);
typedef struct spate_list {
    spate_block block;
} spate_list;
typedef struct spate_map {
    spate_block block;
} spate_map;
typedef struct spate_cursor {
    spate_string key;
    spate_string value;
    uint32_t at, next;
} spate_cursor;
int spate_list_push(spate_task *task, spate_list *list, spate_string item);
void *spate_list_add(spate_task *task, spate_list *list, size_t size);
uint32_t spate_list_count(spate_task *task, const spate_list *list);
bool spate_list_next(spate_task *task, const spate_list *list, spate_cursor *cursor);
void *spate_list_change(spate_task *task, const spate_list *list, const spate_cursor *cursor);
void spate_list_pop(spate_task *task, spate_list *list, uint32_t count);
void spate_list_retain(spate_task *task, spate_list *list, bool (*keep)(void *context, spate_string item),
                       void *context);
void spate_list_clear(spate_task *task, spate_list *list);
void *spate_map_put(spate_task *task, spate_map *map, spate_string key, size_t size);
spate_string spate_map_get(spate_task *task, const spate_map *map, spate_string key);
bool spate_map_remove(spate_task *task, spate_map *map, spate_string key);
uint32_t spate_map_count(spate_task *task, const spate_map *map);
bool spate_map_next(spate_task *task, const spate_map *map, spate_cursor *cursor);
void spate_map_clear(spate_task *task, spate_map *map);
void spate_state_delete(spate_task *task);
int spate_state_each(spate_task *task, int (*visit)(spate_task *task, void *state));
void spate_put_key(spate_row *row, uint32_t first_field);
typedef enum spate_clock {
    SPATE_EVENT_TIME,
    SPATE_PROCESSING_TIME,
} spate_clock;
void spate_timer_set(spate_task *task, spate_clock clock, int64_t time);
void spate_timer_cancel(spate_task *task, spate_clock clock);
void *spate_broadcast_write(spate_task *task, spate_string name, size_t size);
const void *spate_broadcast_read(spate_task *task, spate_string name, size_t size);
void spate_broadcast_delete(spate_task *task, spate_string name);
void spate_split_offer(spate_task *task, const char *name, uint64_t number);
const char *spate_split_name(const spate_split *split);
uint64_t spate_split_number(const spate_split *split);
void *spate_split_position(spate_split *split);
void spate_split_select(spate_task *task, spate_split *split);
void spate_split_exhausted(spate_task *task, spate_split *split);
void spate_split_caught_up(spate_task *task, spate_split *split);
void spate_set_connected(spate_task *task, bool is_connected);
uint32_t spate_rows_wanted(const spate_task *task);
void spate_wake_at(spate_task *task, int64_t time);
void spate_wake_on_readable(spate_task *task, int descriptor);
void spate_set_backlog(spate_task *task, uint64_t rows);
int spate_emit_with_id(spate_row *row, uint64_t id);
typedef enum spate_start {
    SPATE_START_FRESH,
    SPATE_START_RECOVERY,
    SPATE_START_SAVEPOINT,
    SPATE_START_SCALING,
} spate_start;
typedef struct spate_origin {
    spate_start start;
    uint32_t attempt;
    uint64_t run;
    uint64_t checkpoint;
    bool has_checkpoints;
    bool accepts_loss;
    uint32_t note_count;
    const spate_string *notes;
} spate_origin;
const spate_origin *spate_task_origin(const spate_task *task);
uint64_t spate_last_checkpoint(const spate_task *task);
void spate_save_note(spate_task *task, spate_string note);
void spate_sync_with_checkpoint(spate_task *task, int descriptor);
typedef enum spate_option_type {
    SPATE_OPTION_INT,
    SPATE_OPTION_FLOAT,
    SPATE_OPTION_BOOL,
    SPATE_OPTION_STRING,
    SPATE_OPTION_PATH,
    SPATE_OPTION_DURATION,
    SPATE_OPTION_SIZE,
    SPATE_OPTION_CHOICE,
    SPATE_OPTION_FIELDS,
    SPATE_OPTION_NODE,
} spate_option_type;
enum {
    SPATE_OPTION_REQUIRED = 1 << 0,
    SPATE_OPTION_SECRET = 1 << 1,
};
typedef struct spate_option {
    const char *name;
    spate_option_type type;
    size_t offset;
    const char *fallback;
    const char *minimum;
    const char *maximum;
    const char *choices;
    uint32_t flags;
    const char *help;
} spate_option;
typedef enum spate_node_kind {
    SPATE_NODE_TEXT,
    SPATE_NODE_LIST,
    SPATE_NODE_MAP,
} spate_node_kind;
spate_node_kind spate_node_kind_of(const spate_node *node);
const char *spate_node_text(const spate_node *node);
bool spate_node_was_quoted(const spate_node *node);
uint32_t spate_node_count(const spate_node *node);
const spate_node *spate_node_at(const spate_node *node, uint32_t index);
const spate_node *spate_node_key_at(const spate_node *map, uint32_t index);
const spate_node *spate_node_find(const spate_node *map, const char *key);
uint32_t spate_plan_input_count(const spate_plan *plan);
const spate_schema *spate_plan_input(const spate_plan *plan, uint32_t input);
const spate_schema *spate_plan_key(const spate_plan *plan);
const uint32_t *spate_plan_key_fields(const spate_plan *plan, uint32_t input);
const spate_node *spate_plan_option(const spate_plan *plan, const char *name);
int spate_plan_read_options(spate_plan *plan, const spate_node *map, const spate_option *table, void *target);
int spate_plan_add_stream(spate_plan *plan, const char *name);
int spate_plan_add_field(spate_plan *plan, uint32_t stream, const char *name, spate_type type,
                         const spate_node *where);
void *spate_plan_alloc(spate_plan *plan, size_t size);
void spate_plan_single_task(spate_plan *plan, const char *reason);
void spate_plan_keyed_state(spate_plan *plan);
bool spate_plan_has_event_time(const spate_plan *plan);
uint32_t spate_plan_most_tasks(const spate_plan *plan);
int spate_plan_late_stream(spate_plan *plan, bool diverts);
void spate_plan_finite(spate_plan *plan);
bool spate_plan_table_input(spate_plan *plan, uint32_t input);
void spate_plan_no_timers(spate_plan *plan);
void spate_plan_no_commits(spate_plan *plan);
void spate_plan_state_layout(spate_plan *plan, const char *description);
typedef enum spate_path_use {
    SPATE_PATH_READ,
    SPATE_PATH_WRITE,
} spate_path_use;
void spate_plan_path(spate_plan *plan, const char *path, spate_path_use use);
void spate_plan_shared_paths(spate_plan *plan);
bool spate_plan_has_checkpoints(const spate_plan *plan);
typedef enum spate_guarantee {
    SPATE_AT_MOST_ONCE = 1,
    SPATE_AT_LEAST_ONCE,
    SPATE_EXACTLY_ONCE,
} spate_guarantee;
void spate_plan_guarantee(spate_plan *plan, spate_guarantee guarantee, const char *reason);
int spate_plan_error(spate_plan *plan, const spate_node *where, const char *format, ...) SPATE_PRINTF(3);
typedef enum spate_kind {
    SPATE_KIND_SPOUT,
    SPATE_KIND_BOLT,
} spate_kind;
typedef struct spate_stream {
    const char *name;
    const char *fields;
} spate_stream;
enum {
    SPATE_SINGLE_TASK = 1 << 0,
    SPATE_SEPARATE_INPUTS = 1 << 1,
    SPATE_REOPENS_SPLITS = 1 << 2,
};
typedef struct spate_operator {
    uint32_t struct_size;
    uint32_t abi_version;
    spate_kind kind;
    const char *name;
    const char *summary;
    uint32_t flags;
    const char *inputs;
    const char *outputs;
    const spate_stream *streams;
    const char *emits;
    const spate_option *options;
    size_t options_size;
    size_t context_size;
    int (*plan)(spate_plan *plan, void *options);
    void (*release)(void *options);
    int (*prepare)(spate_task *task);
    void (*cleanup)(spate_task *task);
    int (*execute)(spate_task *task, const spate_tuple *tuple);
    int (*execute_batch)(spate_task *task, const spate_batch *batch);
    int (*on_timer)(spate_task *task, spate_clock clock, int64_t time);
    int (*on_tick)(spate_task *task);
    int (*flush)(spate_task *task);
    int (*finish)(spate_task *task);
    size_t position_size;
    int (*open_split)(spate_task *task, spate_split *split);
    void (*close_split)(spate_task *task, spate_split *split);
    int (*next_tuple)(spate_task *task);
    uint32_t state_version;
    int (*migrate)(spate_task *task, uint32_t old_version, spate_string old_state, spate_string old_tail);
    int (*checkpoint)(spate_task *task, uint64_t number);
    int (*commit)(spate_task *task, uint64_t number);
    void (*ack)(spate_task *task, uint64_t id);
    void (*fail)(spate_task *task, uint64_t id);
    int (*on_input_end)(spate_task *task, uint32_t input);
} spate_operator;
#define SPATE_OPERATOR_(kind_, name_, ...)                                                \
    __attribute__((visibility("default")))                                                \
    const spate_operator spate_operator_##name_ = {.struct_size = sizeof(spate_operator), \
                                                   .abi_version = SPATE_ABI_VERSION,      \
                                                   .kind = (kind_),                       \
                                                   .name = #name_,                        \
                                                   __VA_ARGS__}
#define SPATE_SPOUT(name, ...) SPATE_OPERATOR_(SPATE_KIND_SPOUT, name, __VA_ARGS__)
#define SPATE_BOLT(name, ...) SPATE_OPERATOR_(SPATE_KIND_BOLT, name, __VA_ARGS__)
#pragma GCC visibility pop
#endif
