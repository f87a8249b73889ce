#include "engine/operator/combiner.h"

#include "engine/crypto/cipher.h"
#include "engine/data/batch.h"
#include "engine/data/ints.h"
#include "engine/state/key_layout.h"
#include "engine/state/pages.h"
#include "engine/state/slots.h"

enum {
    USUAL_PARTIALS = 32768,
    USUAL_TABLE_BYTES = 4 << 20,
    /* Where the usual table fills up before it pays, every other trial is of a larger one. */
    MAX_PARTIALS = 262144,
    MAX_TABLE_BYTES = 16 << 20,
    TABLES_IN_MEMORY_LIMIT = 16,
    MAX_LONG_KEY_BYTES = 1 << 20, /* beside those of one batch */
    FEWEST_SLOTS = 4 * SPATE_BATCH_ROWS,
    SLOT_ROWS_AHEAD = 32,

    /* It pays if a partial stands for this many rows on average, which is judged after every so many rows. */
    MIN_ROWS_PER_PARTIAL = 3,
    TRIAL_ROWS = 8192,
    /* If not, it rests for this many trials' worth of rows, and twice as many each time in a row. */
    FIRST_REST = 8,
    LONGEST_REST = 256,
};

struct partial {
    struct key key; /* a long one's offset is in `long_keys` */
    int64_t pane;   /* its last event time, or 0 */
    uint32_t hash;
    uint32_t rows;
    char accumulators[];
};

struct combiner {
    const struct chain_config *config;
    const struct plan_operator *receiver;
    const struct plan_input *input;
    uint32_t exit;
    bool has_times;

    char *partials; /* in the order of their first rows */
    size_t stride;
    uint32_t count, capacity; /* the most that there may be */
    uint32_t most_rows;       /* of one */
    size_t partials_bytes;
    uint32_t *slots; /* at most half full */
    uint32_t mask;
    struct buffer long_keys;
    int64_t watermark, earliest_pane, latest_time;

    uint64_t trial_rows, trial_partials;
    uint64_t resting_rows, next_rest;

    /* Where the key is a det field and its origin, partials are found by a stand-in that is as quick as a
     * short key. These are then the real keys, by partial; otherwise NULL. */
    struct key *real_keys;
    struct key_batch *real_key;

    struct key_batch keys;
    uint32_t numbers[SPATE_BATCH_ROWS]; /* of each row's partial, or NO_ENTRY */
    void *targets[SPATE_BATCH_ROWS];
};

_Static_assert(USUAL_TABLE_BYTES / (sizeof(struct partial) + COMBINING_MAX_BYTES) >= SPATE_BATCH_ROWS,
               "any batch fits in an empty table");

static uint32_t usual_capacity(const struct combiner *combiner)
{
    return (uint32_t)MIN_OF(USUAL_PARTIALS, USUAL_TABLE_BYTES / combiner->stride);
}

static uint32_t largest_capacity(const struct combiner *combiner)
{
    uint64_t limit = (uint64_t)combiner->config->plan->memory_limit_bytes / TABLES_IN_MEMORY_LIMIT;
    uint64_t bytes = limit ? CLAMP(limit, USUAL_TABLE_BYTES, MAX_TABLE_BYTES) : MAX_TABLE_BYTES;
    return (uint32_t)MIN_OF(MAX_PARTIALS, bytes / combiner->stride);
}

static void free_table(struct combiner *combiner)
{
    pages_return(combiner->partials, combiner->partials_bytes);
    free(combiner->slots);
    combiner->partials = NULL;
    combiner->slots = NULL;
    combiner->partials_bytes = combiner->mask = 0;
}

static bool has_det_key(const spate_schema *key)
{
    return key->count == 2 && field_is_encrypted(&key->fields[0]) &&
           key->fields[0].seal->scheme == SCHEME_DET && field_is_origin(&key->fields[1]);
}

struct combiner *combiner_new(const struct chain_config *config, struct chain_exit exit, uint32_t exit_index)
{
    const struct plan_operator *receiver = &config->plan->operators[exit.operator_index];
    const struct plan_input *input = &receiver->inputs[exit.input];
    if (input->partials.count == 0)
        return NULL;
    struct combiner *combiner = memory_new(1, sizeof *combiner);
    combiner->config = config;
    combiner->receiver = receiver;
    combiner->input = input;
    combiner->exit = exit_index;
    combiner->has_times = config->plan->operators[input->from].streams[input->stream].has_times;
    combiner->stride = sizeof(struct partial) + receiver->combining.bytes;
    combiner->capacity = usual_capacity(combiner);
    combiner->most_rows = receiver->combining.most_rows ? receiver->combining.most_rows : UINT32_MAX;
    if (has_det_key(&receiver->key)) {
        combiner->real_keys = memory_new(largest_capacity(combiner), sizeof *combiner->real_keys);
        combiner->real_key = memory_new(1, sizeof *combiner->real_key);
    }
    combiner->watermark = combiner->latest_time = INT64_MIN;
    combiner->earliest_pane = INT64_MAX;
    combiner->next_rest = FIRST_REST;
    return combiner;
}

void combiner_free(struct combiner *combiner)
{
    if (!combiner)
        return;
    key_batch_fini(&combiner->keys);
    buffer_fini(&combiner->long_keys);
    if (combiner->real_key)
        key_batch_fini(combiner->real_key);
    free(combiner->real_key);
    free(combiner->real_keys);
    free_table(combiner);
    free(combiner);
}

static struct partial *partial_at(const struct combiner *combiner, uint32_t number)
{
    return (struct partial *)(combiner->partials + number * combiner->stride);
}

/* Takes the batch. */
static bool send_on(const struct combiner *combiner, spate_batch *batch)
{
    const struct chain_host *host = &combiner->config->host;
    bool goes_on = batch->rows == 0 || host->output(host->context, combiner->exit, batch, NULL);
    spate_batch_unref(batch);
    return goes_on;
}

/* ---- Sending partials ---- */

static void set_value(spate_column *column, uint32_t row, const struct key_value *value)
{
    if (value->is_null)
        spate_column_set_null(column, row);
    else if (spate_type_has_text(column->type))
        spate_column_set_string(column, row, value->text);
    else if (column->type == SPATE_BOOL)
        column->bools[row] = (uint8_t)value->integer;
    else
        column->ints[row] = value->integer; /* or its `real` */
}

/* Returns about how many bytes of text that adds. */
static size_t append_partial(const struct combiner *combiner, spate_batch *batch,
                             const struct partial *partial)
{
    uint32_t row = batch->rows++;
    size_t bytes = combiner->receiver->combining.bytes;
    struct key_value values[MAX_KEY_FIELDS];
    if (combiner->input->key_count > 0)
        key_decode(&partial->key, combiner->long_keys.data, &combiner->receiver->key, values);
    for (uint32_t i = 0; i < combiner->input->key_count; i++)
        set_value(batch->columns[combiner->input->key[i]], row, &values[i]);
    spate_column **extra = batch->columns + batch->width - PARTIAL_EXTRA_FIELDS;
    extra[PARTIAL_ROWS]->ints[row] = partial->rows;
    spate_column_set_string(extra[PARTIAL_ACCUMULATORS], row, (spate_string){partial->accumulators, bytes});
    if (batch->times)
        batch->times->ints[row] =
            combiner->receiver->combining.pane_ns ? partial->pane : combiner->latest_time;
    return bytes + (key_is_long(partial->key) ? key_long_size(partial->key) : 0);
}

/* Takes partials out of the table, from `*next` on. */
static spate_batch *take_batch(struct combiner *combiner, uint32_t *next)
{
    uint32_t capacity = MIN_OF(combiner->count - *next, SPATE_BATCH_ROWS);
    spate_batch *batch = spate_batch_new_for(&combiner->input->partials, capacity);
    for (uint32_t i = 0; i < batch->width; i++)
        if (batch->columns[i]->type == SPATE_BOOL)
            memset(batch->columns[i]->bools, 0, capacity);
    batch->times = combiner->has_times ? spate_column_new(SPATE_TIME, capacity) : NULL;
    for (size_t bytes = 0; *next < combiner->count && batch->rows < capacity && bytes < SPATE_BATCH_BYTES;
         ++*next) {
        struct partial *partial = partial_at(combiner, *next);
        if (combiner->real_keys)
            partial->key = combiner->real_keys[*next];
        /* It has no rows if they all went on as they were. */
        if (partial->rows > 0)
            bytes += append_partial(combiner, batch, partial);
    }
    return batch;
}

static void judge_trial(struct combiner *combiner, bool was_full)
{
    if (combiner->trial_rows >= MIN_ROWS_PER_PARTIAL * combiner->trial_partials) {
        combiner->next_rest = FIRST_REST;
    } else {
        combiner->resting_rows = combiner->next_rest * combiner->trial_rows;
        combiner->next_rest = MIN_OF(2 * combiner->next_rest, LONGEST_REST);
        bool was_usual = combiner->capacity == usual_capacity(combiner);
        combiner->capacity = was_full && was_usual ? largest_capacity(combiner) : usual_capacity(combiner);
        free_table(combiner);
    }
    combiner->trial_rows = combiner->trial_partials = 0;
}

/* A few partials in a large index are quicker to seek out than the index is to wipe. */
static void clear_slots(struct combiner *combiner)
{
    if (combiner->count > combiner->mask / 64) {
        memset(combiner->slots, 0, slots_bytes((size_t)combiner->mask + 1));
        return;
    }
    for (uint32_t number = 0; number < combiner->count; number++) {
        for (uint32_t at = partial_at(combiner, number)->hash & combiner->mask; combiner->slots[at];
             at = (at + 1) & combiner->mask)
            combiner->slots[at] = 0;
    }
}

bool combiner_flush(struct combiner *combiner)
{
    bool goes_on = true, was_full = combiner->count + SPATE_BATCH_ROWS > combiner->capacity;
    clear_slots(combiner);
    for (uint32_t next = 0; next < combiner->count;)
        goes_on &= send_on(combiner, take_batch(combiner, &next));
    combiner->trial_partials += combiner->count;
    combiner->count = 0;
    combiner->long_keys.size = 0;
    combiner->earliest_pane = INT64_MAX;
    if (combiner->trial_rows >= TRIAL_ROWS)
        judge_trial(combiner, was_full);
    return goes_on;
}

bool combiner_advance(struct combiner *combiner, int64_t watermark)
{
    combiner->watermark = MAX_OF(combiner->watermark, watermark);
    return combiner->earliest_pane >= watermark || combiner_flush(combiner);
}

int64_t combiner_watermark(const struct combiner *combiner)
{
    return combiner->watermark;
}

/* ---- Taking rows ---- */

static struct key_space space_of(const struct combiner *combiner)
{
    return (struct key_space){combiner->config->seed, combiner->config->plan->key_groups};
}

static struct key keep_key(struct combiner *combiner, const struct key_batch *keys, uint32_t row)
{
    struct key key = keys->keys[row];
    if (!key_is_long(key))
        return key;
    size_t offset = combiner->long_keys.size;
    buffer_append(&combiner->long_keys, keys->long_keys.data + key_long_offset(key), key_long_size(key));
    return key_with_offset(key, (uint32_t)offset);
}

/* For so many more partials, so that none moves during a batch. */
static void make_room(struct combiner *combiner, uint32_t more)
{
    size_t count = (size_t)combiner->count + more, bytes = count * combiner->stride;
    if (bytes > combiner->partials_bytes) {
        size_t grown = pages_capacity(MIN_OF(2 * bytes, combiner->capacity * combiner->stride));
        combiner->partials = pages_grow(combiner->partials, combiner->partials_bytes,
                                        combiner->count * combiner->stride, grown);
        if (!combiner->partials)
            memory_exhausted(grown);
        combiner->partials_bytes = grown;
    }
    if (2 * count <= (size_t)combiner->mask + 1 && combiner->slots)
        return;
    combiner->mask = MAX_OF(2 * combiner->mask + 1, FEWEST_SLOTS - 1);
    free(combiner->slots);
    combiner->slots = memory_new(1, slots_bytes((size_t)combiner->mask + 1));
    for (uint32_t number = 0; number < combiner->count; number++) {
        if (partial_at(combiner, number)->rows < combiner->most_rows)
            slots_insert(combiner->slots, combiner->mask, partial_at(combiner, number)->hash, number);
    }
}

static inline uint32_t hash_in_pane(const struct combiner *combiner, size_t row, int64_t pane)
{
    return (uint32_t)(combiner->keys.hashes[row] ^ (uint64_t)pane * RANDOM_STEP >> 32);
}

static uint32_t add_partial(struct combiner *combiner, const spate_batch *batch, uint32_t row, int64_t pane)
{
    if (combiner->real_keys) {
        struct key_space space = space_of(combiner);
        key_batch_fill_row(combiner->real_key, &space, batch, row, combiner->input->key,
                           combiner->input->key_count);
        combiner->real_keys[combiner->count] = keep_key(combiner, combiner->real_key, 0);
    }
    struct partial *partial = memset(partial_at(combiner, combiner->count), 0, combiner->stride);
    partial->key = keep_key(combiner, &combiner->keys, row);
    partial->pane = pane;
    partial->hash = hash_in_pane(combiner, row, pane);
    if (combiner->receiver->combining.pane_ns)
        combiner->earliest_pane = MIN_OF(combiner->earliest_pane, pane);
    return combiner->count++;
}

/* Returns the number of the row's partial. */
static uint32_t find_or_add(struct combiner *combiner, const spate_batch *batch, uint32_t row, int64_t pane)
{
    uint32_t hash = hash_in_pane(combiner, row, pane), mask = combiner->mask, at = hash & mask;
    for (; combiner->slots[at]; at = (at + 1) & mask) {
        uint32_t number = (combiner->slots[at] & mask) - 1;
        const struct partial *partial = partial_at(combiner, number);
        if (!slot_fits(combiner->slots[at], mask, hash) || partial->pane != pane ||
            !keys_equal(partial->key, combiner->long_keys.data, combiner->keys.keys[row],
                        combiner->keys.long_keys.data))
            continue;
        if (partial->rows < combiner->most_rows)
            return number;
        break; /* a new one takes its slot */
    }
    combiner->slots[at] = slot_for_entry(mask, hash, combiner->count);
    return add_partial(combiner, batch, row, pane);
}

static void assign_row(struct combiner *combiner, const spate_batch *batch, uint32_t row, int64_t pane)
{
    struct partial *partial =
        partial_at(combiner, combiner->numbers[row] = find_or_add(combiner, batch, row, pane));
    partial->rows++;
    combiner->targets[row] = partial->accumulators;
}

VECTORISED static void guess_partials(struct combiner *combiner, size_t rows, int64_t pane)
{
    const uint32_t *slots = combiner->slots, mask = combiner->mask;
    const char *partials = combiner->partials;
    const size_t stride = combiner->stride;
    for (size_t row = 0; row < rows; row++) {
        slots_prefetch(slots, mask, hash_in_pane(combiner, (row + SLOT_ROWS_AHEAD) % SPATE_BATCH_ROWS, pane));
        uint32_t number = combiner->numbers[row] =
            slots_guess(slots, mask, hash_in_pane(combiner, row, pane));
        if (LIKELY(number != NO_ENTRY)) {
            __builtin_prefetch(partials + number * stride, 1);
            __builtin_prefetch(partials + number * stride + stride - 1, 1);
        }
    }
}

/* Returns the first row whose guess it cannot confirm, or `rows`. */
static size_t assign_guessed(struct combiner *combiner, size_t row, size_t rows, int64_t pane)
{
    char *partials = combiner->partials;
    const size_t stride = combiner->stride;
    const uint32_t most_rows = combiner->most_rows;
    for (; row < rows && combiner->numbers[row] != NO_ENTRY; row++) {
        struct partial *partial = (struct partial *)(partials + combiner->numbers[row] * stride);
        if (UNLIKELY(!short_keys_equal(partial->key, combiner->keys.keys[row]) || partial->pane != pane ||
                     partial->rows == most_rows))
            break;
        partial->rows++;
        combiner->targets[row] = partial->accumulators;
    }
    return row;
}

VECTORISED static void repeat_partial(uint32_t *restrict numbers, void **restrict targets, size_t rows,
                                      uint32_t number, void *target)
{
    for (size_t row = 0; row < rows; row++) {
        numbers[row] = number;
        targets[row] = target;
    }
}

static void assign_to_one_partial(struct combiner *combiner, const spate_batch *batch, int64_t pane)
{
    const uint32_t rows = batch->rows, number = find_or_add(combiner, batch, 0, pane);
    struct partial *partial = partial_at(combiner, number);
    partial->rows += rows;
    repeat_partial(combiner->numbers, combiner->targets, rows, number, partial->accumulators);
}

static bool has_one_partial_per_pane(const struct combiner *combiner)
{
    return combiner->input->key_count == 0 && combiner->most_rows == UINT32_MAX;
}

static void assign_to_one_pane(struct combiner *combiner, const spate_batch *batch, int64_t pane)
{
    if (has_one_partial_per_pane(combiner)) {
        assign_to_one_partial(combiner, batch, pane);
        return;
    }
    guess_partials(combiner, batch->rows, pane);
    for (size_t row = 0; (row = assign_guessed(combiner, row, batch->rows, pane)) < batch->rows; row++)
        assign_row(combiner, batch, (uint32_t)row, pane);
}

/* Sets `last` to the last time of the pane, unless that reaches beyond the ends of time. */
static bool find_pane(int64_t time, int64_t pane_ns, int64_t *last)
{
    int64_t rest = time % pane_ns, first;
    return !__builtin_sub_overflow(time, rest < 0 ? rest + pane_ns : rest, &first) &&
           !__builtin_add_overflow(first, pane_ns - 1, last);
}

static void assign_by_pane(struct combiner *combiner, const spate_batch *batch)
{
    const int64_t *times = batch->times->ints;
    int64_t pane_ns = combiner->receiver->combining.pane_ns, last = 0;
    bool has_pane = find_pane(times[0], pane_ns, &last);
    if (has_pane && !batch->times->validity &&
        !has_int_outside(times, batch->rows, MAX_OF(last - (pane_ns - 1), combiner->watermark), last)) {
        assign_to_one_pane(combiner, batch, last);
        return;
    }
    for (uint32_t row = 0; row < batch->rows; row++) {
        if (!has_pane || times[row] > last || times[row] < last - (pane_ns - 1))
            has_pane = find_pane(times[row], pane_ns, &last);
        combiner->numbers[row] = NO_ENTRY;
        combiner->targets[row] = NULL;
        bool may_be_late = times[row] < combiner->watermark || spate_column_is_null(batch->times, row);
        if (has_pane && !may_be_late)
            assign_row(combiner, batch, row, last);
    }
}

/* A det value's tag is pseudorandom, so 120 bits of it, with the origin mixed in, tell keys apart. */
static void fill_stand_ins(struct key_batch *keys, const spate_column *values, const spate_column *origins,
                           uint32_t rows)
{
    for (uint32_t row = 0; row < rows; row++) {
        uint64_t tag[2] = {0};
        if (LIKELY(!spate_column_is_null(values, row)))
            memcpy(tag, values->text + values->offsets[row] + KEY_ID_BYTES, sizeof tag);
        tag[0] ^= spate_column_is_null(origins, row) ? UINT64_MAX : (uint64_t)origins->ints[row];
        keys->keys[row] = (struct key){tag[0], tag[1] >> 8};
        keys->hashes[row] = tag[0];
    }
}

static void fold(struct combiner *combiner, const spate_batch *batch)
{
    const struct chain_config *config = combiner->config;
    const struct plan_input *input = combiner->input;
    const struct combining *combining = &combiner->receiver->combining;
    struct key_space space = space_of(combiner);
    if (combiner->real_keys)
        fill_stand_ins(&combiner->keys, batch->columns[input->key[0]], batch->columns[input->key[1]],
                       batch->rows);
    else
        key_batch_fill(&combiner->keys, &space, batch, input->key, input->key_count);
    make_room(combiner, batch->rows);
    if (combining->pane_ns)
        assign_by_pane(combiner, batch);
    else
        assign_to_one_pane(combiner, batch, 0);
    if (batch->times)
        combiner->latest_time = MAX_OF(combiner->latest_time, batch->times->ints[batch->rows - 1]);
    spate_batch *seen = batch_project(batch, input->projection, input->schema.count);
    combining->fold(combiner->receiver->options, seen, config->host.wall_ns(config->host.context),
                    combiner->targets);
    spate_batch_unref(seen);
}

/* Its slot stays in use, so that others are still found, but no longer fits its hash. */
static void close_partial(struct combiner *combiner, uint32_t number)
{
    uint32_t *slots = combiner->slots, mask = combiner->mask, hash = partial_at(combiner, number)->hash;
    for (uint32_t at = hash & mask; slots[at]; at = (at + 1) & mask) {
        if (slots[at] == slot_for_entry(mask, hash, number))
            slots[at] ^= ~mask;
    }
}

static void take_back_row(struct combiner *combiner, uint32_t number)
{
    partial_at(combiner, number)->rows--;
    if (combiner->receiver->combining.most_rows)
        close_partial(combiner, number);
}

bool combiner_push(struct combiner *combiner, const spate_batch *batch)
{
    bool is_full =
        combiner->count + batch->rows > combiner->capacity || combiner->long_keys.size > MAX_LONG_KEY_BYTES;
    if (is_full && !combiner_flush(combiner))
        return false;
    if (combiner->resting_rows > 0) {
        combiner->resting_rows -= MIN_OF(combiner->resting_rows, batch->rows);
        return send_on(combiner, spate_batch_ref(batch));
    }
    fold(combiner, batch);
    uint16_t left[SPATE_BATCH_ROWS];
    uint32_t left_count = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        if (LIKELY(combiner->targets[row]))
            continue;
        left[left_count++] = (uint16_t)row;
        if (combiner->numbers[row] != NO_ENTRY)
            take_back_row(combiner, combiner->numbers[row]);
    }
    combiner->trial_rows += batch->rows;
    combiner->trial_partials += left_count;
    return left_count == 0 || send_on(combiner, spate_batch_take(batch, left, left_count));
}
