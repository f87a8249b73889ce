/* generate: rows computed from their number, on a schedule. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/data/batch.h"
#include "operators/common/expressions.h"
#include "operators/generate/feed.h"

/* The expressions see these two fields, and then those before their own. */
enum {
    FIELD_N,
    FIELD_DUE,
    BUILT_IN_FIELDS,
};

enum {
    FIRST_BATCH_ROWS = 16 /* until the size of a row is known */
};

/* A task that has caught up rests this long, so that a high rate gives batches rather than single rows. */
#define REST_NS (200 * MICROSECOND_NS)
#define MIN_RATE "0.000001"
#define MAX_RATE "1000000000000"

struct generate_options {
    int64_t count, seed, splits;
    double rate;
    const spate_node *phases, *fields;

    struct schedule schedule;
    struct expr **values;
    uint32_t value_count;
    bool reads_due;
    bool has_event_time;
};

struct generator {
    struct feed feed;
    spate_split **splits; /* by lane */
    uint32_t batch_rows;
    int64_t rest_until;
};

static const spate_option option_table[] = {
    {"count", SPATE_OPTION_INT, offsetof(struct generate_options, count), .minimum = "0",
     .help = "How many rows to emit; without it or `phases` there is no end."},
    {"rate", SPATE_OPTION_FLOAT, offsetof(struct generate_options, rate), .minimum = MIN_RATE,
     .maximum = MAX_RATE, .flags = SPATE_OPTION_LIVE,
     .help = "Rows a second, over all tasks; without it or `phases`, as fast as they are taken."},
    {"phases", SPATE_OPTION_NODE, offsetof(struct generate_options, phases), .choices = "[{rate, for}]",
     .help = "A rate for each stretch of time, in place of `rate`; it ends after the last."},
    {"seed", SPATE_OPTION_INT, offsetof(struct generate_options, seed), .fallback = "0",
     .help = "Picks the values of uniform, normal, zipf and choice."},
    {"fields", SPATE_OPTION_NODE, offsetof(struct generate_options, fields), .choices = "{name: expression}",
     .help = "Expressions over `n` (0, 1, ...), `due` and earlier fields; just `n` if left out."},
    {"splits", SPATE_OPTION_INT, offsetof(struct generate_options, splits), .minimum = "1",
     .maximum = "32768",
     .help = "How many splits the rows are dealt to in turn; one for each key group or, with `time`, for "
             "each task "
             "that it may have."},
    {0},
};

struct phase_options {
    double rate;
    int64_t length_ns;
};

static const spate_option phase_table[] = {
    {"rate", SPATE_OPTION_FLOAT, offsetof(struct phase_options, rate), .minimum = "0", .maximum = MAX_RATE,
     .flags = SPATE_OPTION_REQUIRED, .help = "Rows a second."},
    {"for", SPATE_OPTION_DURATION, offsetof(struct phase_options, length_ns), .flags = SPATE_OPTION_REQUIRED,
     .help = "How long the phase lasts."},
    {0},
};

static int plan_phases(spate_plan *plan, struct generate_options *options)
{
    const spate_node *list = options->phases;
    if (spate_plan_option(plan, "rate"))
        return spate_plan_error(plan, list, "give either 'rate' or 'phases', not both");
    if (spate_node_kind_of(list) != SPATE_NODE_LIST || !spate_node_count(list))
        return spate_plan_error(plan, list, "'phases' must be a list such as [{rate: 100, for: 5s}]");
    options->schedule.phases = spate_plan_alloc(plan, spate_node_count(list) * sizeof(struct phase));
    for (uint32_t i = 0; i < spate_node_count(list); i++) {
        struct phase_options phase = {0};
        if (spate_plan_read_options(plan, spate_node_at(list, i), phase_table, &phase))
            return SPATE_FAILED;
        schedule_add_phase(&options->schedule, phase.rate, phase.length_ns);
    }
    return SPATE_OK;
}

static int plan_schedule(spate_plan *plan, struct generate_options *options)
{
    if (options->phases) {
        if (plan_phases(plan, options))
            return SPATE_FAILED;
    } else if (options->rate > 0) {
        options->schedule.phases = spate_plan_alloc(plan, sizeof(struct phase));
        schedule_add_phase(&options->schedule, options->rate, SCHEDULE_ENDLESS);
    }
    if (!spate_plan_option(plan, "count"))
        options->count = SCHEDULE_ENDLESS;
    return SPATE_OK;
}

static int plan_fields(spate_plan *plan, struct generate_options *options)
{
    if (plan_expression_map(plan, options->fields, "fields"))
        return SPATE_FAILED;
    uint32_t count = spate_node_count(options->fields);
    options->values = spate_plan_alloc(plan, count * sizeof *options->values);
    spate_field *fields = spate_plan_alloc(plan, (BUILT_IN_FIELDS + count) * sizeof *fields);
    fields[FIELD_N] = (spate_field){"n", SPATE_INT, NULL};
    fields[FIELD_DUE] = (spate_field){"due", SPATE_TIME, NULL};

    for (uint32_t i = 0; i < count; i++) {
        const spate_node *key = spate_node_key_at(options->fields, i);
        const char *name = spate_node_text(key);
        spate_schema visible = {BUILT_IN_FIELDS + i, fields};
        /* By name, so that adding a field changes no other. */
        struct expr_random random = {XXH3_64bits_withSeed(name, strlen(name), (uint64_t)options->seed),
                                     FIELD_N};
        if (plan_expression(plan, spate_node_at(options->fields, i), &visible, &random, &options->values[i]))
            return SPATE_FAILED;
        const struct expr *value = options->values[options->value_count++];
        options->reads_due |= expr_reads_field(value, FIELD_DUE);
        fields[visible.count] = (spate_field){name, expr_type(value), NULL};
        if (spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, name, expr_type(value), key) < 0)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* Each split has a watermark of its own, so with event time there are no more of them than can be used. */
static void plan_splits(spate_plan *plan, struct generate_options *options)
{
    options->has_event_time = spate_plan_has_event_time(plan);
    if (options->has_event_time && !options->splits)
        options->splits = spate_plan_most_tasks(plan);
    char layout[64];
    snprintf(layout, sizeof layout, "positions for `splits: %" PRId64 "`", options->splits);
    if (options->splits)
        spate_plan_state_layout(plan, layout);
}

static int plan(spate_plan *plan, void *target)
{
    struct generate_options *options = target;
    if (plan_schedule(plan, options))
        return SPATE_FAILED;
    plan_splits(plan, options);
    if (options->phases || spate_plan_option(plan, "count"))
        spate_plan_finite(plan);
    if (options->fields)
        return plan_fields(plan, options);
    return spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "n", SPATE_INT, NULL) < 0 ? SPATE_FAILED
                                                                                      : SPATE_OK;
}

static void release(void *target)
{
    struct generate_options *options = target;
    for (uint32_t i = 0; i < options->value_count; i++)
        expr_free(options->values[i]);
}

static int prepare(spate_task *task)
{
    struct generator *generator = spate_context(task);
    generator->batch_rows = FIRST_BATCH_ROWS;
    const struct generate_options *options = spate_options(task);
    uint32_t lane_count = options->splits ? (uint32_t)options->splits : spate_key_groups(task);
    feed_init(&generator->feed, lane_count, options->count, &options->schedule, spate_start_time(task));
    generator->splits = memory_new(lane_count, sizeof(spate_split *));
    for (uint32_t lane = 0; lane < lane_count; lane++) {
        char name[16];
        snprintf(name, sizeof name, "%" PRIu32, lane);
        spate_split_offer(task, name, lane);
    }
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct generator *generator = spate_context(task);
    feed_fini(&generator->feed);
    free(generator->splits);
}

static int open_split(spate_task *task, spate_split *split)
{
    struct generator *generator = spate_context(task);
    generator->splits[spate_split_number(split)] = split;
    feed_open(&generator->feed, (uint32_t)spate_split_number(split), spate_split_position(split));
    return SPATE_OK;
}

static void close_split(spate_task *task, spate_split *split)
{
    struct generator *generator = spate_context(task);
    lanes_close(&generator->feed.lanes, (uint32_t)spate_split_number(split));
}

static int on_set(spate_task *task, const char *option, int64_t time)
{
    (void)option;
    const struct generate_options *options = spate_options(task);
    struct generator *generator = spate_context(task);
    pacing_set_rate(&generator->feed.pacing, options->rate, time);
    return SPATE_OK;
}

static int reject_numbers(spate_task *task, const spate_batch *numbers, const struct expr_run *run)
{
    for (uint32_t row = 0; run->failed_count && row < numbers->rows; row++) {
        if (!expr_row_failed(run, row))
            continue;
        char position[32];
        snprintf(position, sizeof position, "n=%" PRId64, numbers->columns[FIELD_N]->ints[row]);
        if (spate_reject_raw(task, position, (spate_string){"", 0}, "%s", run->reasons[row]))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static spate_batch *compute_fields(spate_task *task, const spate_batch *numbers, struct expr_run *run)
{
    const struct generate_options *options = spate_options(task);
    spate_batch *visible = spate_batch_new(BUILT_IN_FIELDS + options->value_count, numbers->rows);
    visible->columns[FIELD_N] = spate_column_ref(numbers->columns[FIELD_N]);
    if (options->reads_due) {
        const struct generator *generator = spate_context(task);
        visible->columns[FIELD_DUE] = spate_column_new(SPATE_TIME, numbers->rows);
        for (uint32_t row = 0; row < numbers->rows; row++)
            visible->columns[FIELD_DUE]->ints[row] =
                feed_due_time(&generator->feed, numbers->columns[FIELD_N]->ints[row]);
    }
    spate_batch *output = spate_batch_new(options->value_count, numbers->rows);
    for (uint32_t i = 0; i < options->value_count; i++) {
        output->columns[i] = expr_evaluate(options->values[i], visible, run);
        visible->columns[BUILT_IN_FIELDS + i] = spate_column_ref(output->columns[i]);
    }
    spate_batch_unref(visible);
    return output;
}

static int emit_rows(spate_task *task, const spate_batch *numbers)
{
    const struct generate_options *options = spate_options(task);
    struct generator *generator = spate_context(task);
    struct expr_run run = {.now = spate_now(task)};
    spate_batch *output = options->fields ? compute_fields(task, numbers, &run) : spate_batch_ref(numbers);
    if (run.too_large && numbers->rows > 1) {
        spate_batch_unref(output);
        expr_run_fini(&run);
        return execute_in_halves(task, numbers, emit_rows);
    }
    size_t fitting = (size_t)SPATE_BATCH_BYTES * output->rows / batch_bytes(output);
    generator->batch_rows = (uint32_t)CLAMP(fitting, 1, SPATE_BATCH_ROWS);

    int status = reject_numbers(task, numbers, &run);
    if (status)
        spate_batch_unref(output);
    else
        status = emit_good_rows(task, output, &run);
    expr_run_fini(&run);
    return status;
}

static int emit_by_split(spate_task *task, const spate_batch *numbers)
{
    const struct generator *generator = spate_context(task);
    const struct lanes *lanes = &generator->feed.lanes;
    int status = SPATE_OK;
    for (uint32_t i = 0; i < lanes->open_count && status == SPATE_OK; i++) {
        spate_split_select(task, generator->splits[lanes->numbers[i]]);
        if (lanes->open_count == 1)
            return emit_rows(task, numbers);
        uint16_t rows[SPATE_BATCH_ROWS];
        uint32_t count = 0;
        for (uint32_t row = 0; row < numbers->rows; row++) {
            rows[count] = (uint16_t)row;
            count += numbers->columns[FIELD_N]->ints[row] % lanes->total == lanes->numbers[i];
        }
        spate_batch *own = spate_batch_take(numbers, rows, count);
        status = count ? emit_rows(task, own) : SPATE_OK;
        spate_batch_unref(own);
    }
    return status;
}

static int wait_or_end(spate_task *task, int64_t now)
{
    struct generator *generator = spate_context(task);
    int64_t wake;
    if (!feed_next_time(&generator->feed, now, &wake))
        return SPATE_END;
    spate_wake_at(task, MAX_OF(wake, generator->rest_until));
    return SPATE_WAIT;
}

static int next_tuple(spate_task *task)
{
    const struct generate_options *options = spate_options(task);
    struct generator *generator = spate_context(task);
    int64_t now = spate_now(task);
    if (now < generator->rest_until && !generator->feed.needs_aligning)
        return wait_or_end(task, now);

    uint32_t wanted = spate_rows_wanted(task);
    wanted = MIN_OF(wanted, generator->batch_rows);
    spate_batch *numbers = spate_batch_new(1, 0);
    numbers->columns[FIELD_N] = spate_column_new(SPATE_INT, wanted);
    int64_t backlog;
    numbers->rows = feed_take(&generator->feed, now, wanted, numbers->columns[FIELD_N]->ints, &backlog);
    struct feed_outlook outlook = feed_outlook(&generator->feed, now);
    spate_set_growing_backlog(task, outlook.is_bottomless ? 0 : (uint64_t)backlog + numbers->rows,
                              outlook.rows_per_second, outlook.rows_to_come);
    spate_set_rows_left(task, (uint64_t)backlog + numbers->rows + outlook.rows_to_come);
    if (numbers->rows && !backlog && !pacing_is_unpaced(&generator->feed.pacing))
        generator->rest_until = now + REST_NS;
    int status = !numbers->rows            ? wait_or_end(task, now)
                 : options->has_event_time ? emit_by_split(task, numbers)
                                           : emit_rows(task, numbers);
    spate_batch_unref(numbers);
    return status;
}

SPATE_SPOUT(generate, .summary = "Makes rows from their number, the same on every run",
            .emits = "`fields`, or `n` alone", .options = option_table,
            .options_size = sizeof(struct generate_options), .context_size = sizeof(struct generator),
            .plan = plan, .release = release, .prepare = prepare, .cleanup = cleanup,
            .position_size = sizeof(struct lane_position), .open_split = open_split,
            .close_split = close_split, .next_tuple = next_tuple, .on_set = on_set);
