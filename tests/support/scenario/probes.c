#include "tests/support/scenario/probes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/random.h"
#include "tests/support/scenario/outside.h"

#define ROW_FIELDS "key: int, origin: int, serial: int, at: time"
#define INT_OPTION(name, text)                                                      \
    {                                                                               \
#name, SPATE_OPTION_INT, offsetof(struct options, name), .fallback = (text) \
    }

enum {
    KEY,
    ORIGIN,
    SERIAL,
    AT
};

struct options {
    int64_t splits, rows, keys,
        gap_ns;                 /* of a source; a tally's `splits` and `rows` are those of its rules */
    int64_t modulus, remainder; /* the origins that a relay passes on */
    int64_t ordered;            /* whether a tally's input keeps the order of each origin */
    int64_t ballast;            /* the size of the tail of each of its keys */
};

static const spate_option option_table[] = {
    INT_OPTION(splits, "1"),  INT_OPTION(rows, "0"),    INT_OPTION(keys, "1"),
    INT_OPTION(gap_ns, "0"),  INT_OPTION(modulus, "1"), INT_OPTION(remainder, "0"),
    INT_OPTION(ordered, "1"), INT_OPTION(ballast, "0"), {0},
};

static struct error violation;

int probe_violate(spate_task *task, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!violation.code)
        error_vformat(&violation, ERROR_FAILED, format, arguments);
    va_end(arguments);
    return spate_give_up(task, "%s", violation.message);
}

const char *probes_take_violation(void)
{
    static struct error taken;
    taken = violation;
    violation = (struct error){0};
    return taken.message;
}

int64_t probe_key(int64_t origin, int64_t serial, int64_t keys)
{
    return (int64_t)(random_mix((uint64_t)(serial * PROBE_MAX_ORIGINS + origin)) % (uint64_t)keys);
}

int64_t probe_time(int64_t serial, int64_t rows)
{
    return serial * PROBE_WINDOWS * PROBE_WINDOW_NS / rows;
}

static int emit_row(spate_task *task, uint32_t stream, int64_t key, int64_t origin, int64_t serial,
                    int64_t at)
{
    spate_row *row = spate_row_begin(task, stream);
    spate_put_int(row, KEY, key);
    spate_put_int(row, ORIGIN, origin);
    spate_put_int(row, SERIAL, serial);
    spate_put_time(row, AT, at);
    return spate_emit_direct(row, (uint32_t)serial);
}

/* ---- probe_source ---- */

struct source {
    spate_split *open[PROBE_MAX_ORIGINS];
    int64_t opened_ns[PROBE_MAX_ORIGINS], first_serial[PROBE_MAX_ORIGINS];
    uint32_t turn;
};

static int source_prepare(spate_task *task)
{
    const struct options *options = spate_options(task);
    for (int64_t i = 0; i < options->splits; i++)
        spate_split_offer(task, (char[]){(char)('a' + i), 0}, (uint64_t)i);
    return SPATE_OK;
}

static int source_open(spate_task *task, spate_split *split)
{
    struct source *source = spate_context(task);
    uint64_t origin = spate_split_number(split);
    source->open[origin] = split;
    source->opened_ns[origin] = spate_now(task);
    source->first_serial[origin] = *(int64_t *)spate_split_position(split);
    return SPATE_OK;
}

static void source_close(spate_task *task, spate_split *split)
{
    ((struct source *)spate_context(task))->open[spate_split_number(split)] = NULL;
}

/* Later splits are slower, so that their event times drift apart. The pace counts from the opening, so that
 * an outage does not make the rest of the input come at once. */
static int64_t due_time(spate_task *task, int64_t origin, int64_t serial)
{
    const struct options *options = spate_options(task);
    const struct source *source = spate_context(task);
    return source->opened_ns[origin] + (serial - source->first_serial[origin]) * options->gap_ns *
                                           (PROBE_MAX_ORIGINS + origin) / PROBE_MAX_ORIGINS;
}

static int source_next(spate_task *task)
{
    const struct options *options = spate_options(task);
    struct source *source = spate_context(task);
    int status = SPATE_END;
    for (uint32_t tried = 0; tried < PROBE_MAX_ORIGINS; tried++) {
        int64_t origin = source->turn++ % PROBE_MAX_ORIGINS;
        spate_split *split = source->open[origin];
        if (!split)
            continue;
        int64_t *next = spate_split_position(split);
        if (*next == options->rows) {
            spate_split_exhausted(task, split);
        } else if (due_time(task, origin, *next) > spate_now(task)) {
            spate_wake_at(task, due_time(task, origin, *next));
            status = SPATE_WAIT;
        } else {
            spate_split_select(task, split);
            int64_t end = MIN_OF(*next + spate_rows_wanted(task), options->rows);
            for (; *next < end && due_time(task, origin, *next) <= spate_now(task); ++*next)
                emit_row(task, SPATE_DEFAULT_STREAM, probe_key(origin, *next, options->keys), origin, *next,
                         probe_time(*next, options->rows));
            return SPATE_OK;
        }
    }
    return status;
}

SPATE_SPOUT(probe_source, .outputs = ROW_FIELDS, .options = option_table,
            .options_size = sizeof(struct options), .context_size = sizeof(struct source),
            .position_size = sizeof(int64_t), .prepare = source_prepare, .open_split = source_open,
            .close_split = source_close, .next_tuple = source_next);

/* ---- probe_relay ---- */

static int relay_execute(spate_task *task, const spate_tuple *in)
{
    const struct options *options = spate_options(task);
    if (spate_get_int(in, ORIGIN) % options->modulus != options->remainder)
        return SPATE_OK;
    return emit_row(task, SPATE_DEFAULT_STREAM, spate_get_int(in, KEY), spate_get_int(in, ORIGIN),
                    spate_get_int(in, SERIAL), spate_get_time(in, AT));
}

SPATE_BOLT(probe_relay, .inputs = ROW_FIELDS, .outputs = ROW_FIELDS, .options = option_table,
           .options_size = sizeof(struct options), .execute = relay_execute);

/* ---- probe_tally. Its first input is the rules, which every task gets. ---- */

enum {
    WINDOWS_STREAM = 1
};

struct tally {
    int64_t key, count;
    int64_t next_serial[PROBE_MAX_ORIGINS];
    int64_t window_counts[PROBE_WINDOWS];
    int64_t echo;      /* 0, or just after its last row: a timer with no output, between those of windows */
    int64_t alarm;     /* 0 unless its processing-time timer is set */
    int64_t watermark; /* when its last row came */
};

struct tally_task {
    bool has_rested;
    int64_t resting_watermark; /* at its last flush */
    int64_t latest_alarm;      /* that has fired */
};

static const spate_string rules_name = {"rules", 5};

static int take_rule(spate_task *task, int64_t origin, int64_t serial)
{
    int64_t *next_serial = spate_broadcast_write(task, rules_name, sizeof(int64_t[PROBE_MAX_ORIGINS]));
    if (next_serial[origin] != serial)
        return probe_violate(task, "broadcast row %" PRId64 " came where %" PRId64 " was due", serial,
                             next_serial[origin]);
    next_serial[origin]++;
    return SPATE_OK;
}

static void set_event_timer(spate_task *task, const struct tally *tally)
{
    int64_t time = tally->echo ? tally->echo : INT64_MAX;
    for (int64_t window = 0; window < PROBE_WINDOWS; window++) {
        if (tally->window_counts[window])
            time = MIN_OF(time, (window + 1) * PROBE_WINDOW_NS);
    }
    if (time != INT64_MAX)
        spate_timer_set(task, SPATE_EVENT_TIME, time);
}

static bool carries_ballast(spate_task *task, const struct tally *tally)
{
    size_t size = (size_t)((const struct options *)spate_options(task))->ballast;
    char mark = (char)(tally->key + 1);
    if (size > 0 && tally->count == 0)
        memset(spate_tail_resize(task, size), mark, size);
    spate_string tail = spate_tail(task);
    return tail.size == size && (size == 0 || tail.data[size / 2] == mark);
}

static int tally_execute(spate_task *task, const spate_tuple *in)
{
    const struct options *options = spate_options(task);
    int64_t origin = spate_get_int(in, ORIGIN), serial = spate_get_int(in, SERIAL),
            at = spate_get_time(in, AT);
    if (at < spate_watermark(task))
        return probe_violate(task, "row %" PRId64 " of origin %" PRId64 " was made late", serial, origin);
    if (spate_input(task) == 0)
        return take_rule(task, origin, serial);

    struct tally *tally = spate_state(task, sizeof *tally);
    if (options->ordered && serial < tally->next_serial[origin])
        return probe_violate(task, "row %" PRId64 " of origin %" PRId64 " was overtaken or repeated", serial,
                             origin);
    if (tally->count && spate_watermark(task) < tally->watermark)
        return probe_violate(task, "the watermark went back for key %" PRId64, tally->key);
    tally->watermark = spate_watermark(task);
    tally->key = spate_get_int(in, KEY);
    if (!carries_ballast(task, tally))
        return probe_violate(task, "the tail of key %" PRId64 " has changed", tally->key);
    tally->next_serial[origin] = serial + 1;
    tally->echo = at + 1;
    tally->window_counts[at / PROBE_WINDOW_NS]++;
    set_event_timer(task, tally);
    if (!tally->alarm) {
        tally->alarm = spate_now(task) + (1 + serial % 50) * MILLISECOND_NS;
        spate_timer_set(task, SPATE_PROCESSING_TIME, tally->alarm);
    }
    return emit_row(task, SPATE_DEFAULT_STREAM, tally->key, 0, ++tally->count, at);
}

static int tally_on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    struct tally *tally = spate_state(task, sizeof *tally);
    if (clock == SPATE_PROCESSING_TIME) {
        if (time != tally->alarm || time > spate_now(task))
            return probe_violate(task, "a processing-time timer fired early or twice");
        ((struct tally_task *)spate_context(task))->latest_alarm = time;
        /* An output that no row caused, and that must keep its place among the counts. */
        tally->alarm = 0;
        return emit_row(task, SPATE_DEFAULT_STREAM, tally->key, 1, tally->count, INT64_MAX);
    }
    const struct tally_task *own = spate_context(task);
    if (own->has_rested && time <= own->resting_watermark)
        return probe_violate(task, "a timer of key %" PRId64 " fired after the watermark had passed it",
                             tally->key);
    int64_t rows = 0;
    if (time == tally->echo)
        tally->echo = 0;
    if (time % PROBE_WINDOW_NS == 0) {
        rows = tally->window_counts[time / PROBE_WINDOW_NS - 1];
        tally->window_counts[time / PROBE_WINDOW_NS - 1] = 0;
    }
    set_event_timer(task, tally);
    return rows ? emit_row(task, WINDOWS_STREAM, tally->key, 0, rows, time) : SPATE_OK;
}

static int tally_flush(spate_task *task)
{
    struct tally_task *own = spate_context(task);
    own->has_rested = true;
    own->resting_watermark = spate_watermark(task);
    return SPATE_OK;
}

static int check_alarm(spate_task *task, void *state)
{
    const struct tally *tally = state;
    if (tally->alarm && tally->alarm < ((struct tally_task *)spate_context(task))->latest_alarm)
        return probe_violate(task, "the processing-time timer of key %" PRId64 " was lost", tally->key);
    return SPATE_OK;
}

static int tally_finish(spate_task *task)
{
    const struct options *options = spate_options(task);
    const int64_t *seen = spate_broadcast_read(task, rules_name, sizeof(int64_t[PROBE_MAX_ORIGINS]));
    bool is_retiring = spate_watermark(task) != INT64_MAX;
    for (int64_t origin = 0; !is_retiring && origin < options->splits; origin++) {
        if ((seen ? seen[origin] : 0) != options->rows)
            return probe_violate(task, "a task ended without all the broadcast rows");
    }
    return spate_state_each(task, check_alarm);
}

static const spate_stream tally_streams[] = {{"windows", ROW_FIELDS}, {0}};

SPATE_BOLT(probe_tally, .inputs = ROW_FIELDS, .outputs = ROW_FIELDS, .streams = tally_streams,
           .options = option_table, .options_size = sizeof(struct options),
           .context_size = sizeof(struct tally_task), .execute = tally_execute, .on_timer = tally_on_timer,
           .flush = tally_flush, .finish = tally_finish);

/* ---- probe_audit. Its inputs are a tally's two streams. It emits every count and every window. ---- */

enum {
    HELD_RESULTS = 4,
    FEW_KEYS = 40, /* so that each flush can visit them all */
};

struct audit_task {
    int64_t results[HELD_RESULTS][3];
    uint32_t count, owned_count;
};

struct audited {
    int64_t key, count;
};

static int emit_held(spate_task *task)
{
    struct audit_task *held = spate_context(task);
    int status = SPATE_OK;
    for (uint32_t i = 0; i < held->count && status == SPATE_OK; i++) {
        spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
        for (uint32_t field = 0; field < COUNT_OF(held->results[i]); field++)
            spate_put_int(row, field, held->results[i][field]);
        status = spate_emit(row);
    }
    held->count = 0;
    return status;
}

static int count_owned(spate_task *task, void *state)
{
    struct audit_task *held = spate_context(task);
    for (uint32_t i = 0; i < held->count; i++)
        held->owned_count += held->results[i][0] == ((const struct audited *)state)->key;
    return SPATE_OK;
}

static int audit_flush(spate_task *task)
{
    const struct options *options = spate_options(task);
    struct audit_task *held = spate_context(task);
    held->owned_count = 0;
    if (held->count > 0 && options->keys <= FEW_KEYS && spate_state_each(task, count_owned) == SPATE_OK &&
        held->owned_count != held->count)
        return probe_violate(task, "a key was handed off before its output was flushed");
    return emit_held(task);
}

static int audit_execute(spate_task *task, const spate_tuple *in)
{
    struct audited *audited = spate_state(task, sizeof *audited);
    int64_t *last_count = &audited->count;
    int64_t key = spate_get_int(in, KEY), count = spate_get_int(in, SERIAL), at = spate_get_time(in, AT);
    audited->key = key;
    bool is_window = spate_input(task) == WINDOWS_STREAM, is_alarm = spate_get_int(in, ORIGIN);
    if (!is_alarm && (is_window ? at <= spate_watermark(task) : at < spate_watermark(task)))
        return probe_violate(task, "a result for key %" PRId64 " came after its watermark", key);
    if (!is_window && count != (is_alarm ? *last_count : ++*last_count))
        return probe_violate(task, "key %" PRId64 " has count %" PRId64 " where %" PRId64 " was due", key,
                             count, *last_count);
    if (is_alarm)
        return SPATE_OK;
    struct audit_task *held = spate_context(task);
    memcpy(held->results[held->count++], (int64_t[]){key, is_window ? at / PROBE_WINDOW_NS : 0, count},
           sizeof *held->results);
    return held->count == HELD_RESULTS ? emit_held(task) : SPATE_OK;
}

SPATE_BOLT(probe_audit, .inputs = ROW_FIELDS, .outputs = "key: int, window: int, count: int",
           .options = option_table, .options_size = sizeof(struct options),
           .context_size = sizeof(struct audit_task), .execute = audit_execute, .flush = audit_flush);

const spate_operator *const probe_operators[] = {&spate_operator_probe_source, &spate_operator_probe_relay,
                                                 &spate_operator_probe_tally,  &spate_operator_probe_audit,
                                                 &spate_operator_probe_ledger, &spate_operator_probe_file,
                                                 &spate_operator_probe_queue,  NULL};
