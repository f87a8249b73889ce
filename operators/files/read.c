/* The `read` spout: its options, and the choice among reading once, following and reloading. */
#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/base/units.h"
#include "engine/data/digits.h"
#include "operators/files/follow.h"
#include "operators/files/listing.h"
#include "operators/files/once.h"
#include "operators/files/reload.h"

#define DEFAULT_RELOAD_NS SECOND_NS

union position {
    struct bookmark once;
    struct tail_position followed;
    struct reload_position reloaded;
};

static int plan_reload_interval(spate_plan *plan, struct read_options *options)
{
    bool is_on;
    if (!options->reload)
        return SPATE_OK;
    if (!is_digit(options->reload[0]) &&
        !parse_bool((spate_string){options->reload, strlen(options->reload)}, &is_on))
        options->reload_ns = is_on ? DEFAULT_RELOAD_NS : 0;
    else if (parse_duration(options->reload, &options->reload_ns) || options->reload_ns < MILLISECOND_NS)
        return spate_plan_error(plan, spate_plan_option(plan, "reload"),
                                "reload: '%s' is not true, false or a duration of at least 1ms, such as 30s",
                                options->reload);
    return SPATE_OK;
}

static int plan_endless(spate_plan *plan, struct read_options *options)
{
    const char *option = options->follow ? "follow" : "reload";
    if (options->follow && options->reload_ns)
        return spate_plan_error(
            plan, spate_plan_option(plan, "reload"),
            "choose `follow` for a file that grows, or `reload` for one that is rewritten");
    if (strcmp(options->path, "-") == 0)
        return spate_plan_error(plan, spate_plan_option(plan, option),
                                "`%s` needs files; standard input is read until it ends", option);
    if (options->reload_ns)
        spate_plan_single_task(plan, "it reloads its files as one table");
    else if (!path_is_pattern(options->path))
        spate_plan_single_task(plan, "it follows one file");
    options->way = options->follow ? &following : &reloading;
    spate_plan_loads(plan);
    spate_plan_path(plan, options->path, SPATE_PATH_WATCH);
    return SPATE_OK;
}

static void plan_once(spate_plan *plan, struct read_options *options)
{
    bool is_pipe = strcmp(options->path, "-") == 0, has_time = spate_plan_has_event_time(plan);
    bool can_skim = options->format.format != FORMAT_SEALED && options->format.format != FORMAT_GPX;
    if (!is_pipe && !has_time && can_skim)
        options->dividing_tasks = spate_plan_most_tasks(plan);
    if (!path_is_pattern(options->path) && options->dividing_tasks < 2)
        spate_plan_single_task(plan, has_time ? "it reads one file, in whose order its rows are late or not"
                                              : "it reads one file");
    options->way = &reading_once;
    spate_plan_finite(plan);
    spate_plan_path(plan, options->path, SPATE_PATH_READ);
    if (is_pipe)
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "standard input cannot be read twice");
}

static int plan(spate_plan *plan, void *untyped)
{
    struct read_options *options = untyped;
    if (format_plan_reading(plan, &options->format, options->path) || plan_reload_interval(plan, options))
        return SPATE_FAILED;
    if (options->encoding && !source_knows_encoding(options->encoding))
        return spate_plan_error(plan, spate_plan_option(plan, "encoding"),
                                "unknown encoding '%s'; `iconv -l` lists them", options->encoding);
    if (!options->follow && !options->reload_ns)
        plan_once(plan, options);
    else if (plan_endless(plan, options))
        return SPATE_FAILED;
    spate_plan_state_layout(plan, options->way->state_layout);
    if (options->shared)
        spate_plan_shared_paths(plan);
    return SPATE_OK;
}

static const struct reading_way *way_of(const spate_task *task)
{
    return ((const struct read_options *)spate_options(task))->way;
}

static int prepare(spate_task *task)
{
    struct reader *reader = spate_context(task);
    reader->state = memory_new(1, way_of(task)->state_size);
    return way_of(task)->prepare ? way_of(task)->prepare(task, reader->state) : SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct reader *reader = spate_context(task);
    way_of(task)->cleanup(reader->state);
    free(reader->state);
}

static int open_split(spate_task *task, spate_split *split)
{
    struct reader *reader = spate_context(task);
    reader->estimated_at_ns = 0;
    return way_of(task)->open_split(task, reader->state, split);
}

static void close_split(spate_task *task, spate_split *split)
{
    struct reader *reader = spate_context(task);
    reader->estimated_at_ns = 0;
    way_of(task)->close_split(reader->state, split);
}

static int next_tuple(spate_task *task)
{
    struct reader *reader = spate_context(task);
    int status = way_of(task)->next_tuple(task, reader->state);
    if (status != SPATE_FAILED)
        reader_report_backlog(task, status != SPATE_OK);
    return status;
}

static int on_tick(spate_task *task)
{
    struct reader *reader = spate_context(task);
    return way_of(task)->on_tick(task, reader->state);
}

static int on_set(spate_task *task, const char *option, int64_t time)
{
    (void)option, (void)time;
    struct reader *reader = spate_context(task);
    reader->pace_start_ns = 0;
    return SPATE_OK;
}

#define AT(member) offsetof(struct read_options, member)

static const spate_option options[] = {
    {"path", SPATE_OPTION_PATH, AT(path), .flags = SPATE_OPTION_REQUIRED,
     .help = "A file, a pattern such as logs/*.csv, or \"-\" for standard input."},
    {"format", SPATE_OPTION_CHOICE, AT(format.format), .choices = FORMAT_READ_CHOICES,
     .help = "By default the path's extension decides, and an unknown one means text."},
    FORMAT_FIELDS_OPTION(AT(format)),
    {"follow", SPATE_OPTION_BOOL, AT(follow), .fallback = "false",
     .help = "Whether to wait for more rows and new files, through rotation and truncation, and never end."},
    {"reload", SPATE_OPTION_STRING, AT(reload),
     .help = "How often to look for a change and then read it all afresh, as a table; true is every second."},
    {"rate", SPATE_OPTION_FLOAT, AT(rate), .minimum = "0.001", .flags = SPATE_OPTION_LIVE,
     .help = "The most rows a second that each task emits."},
    {"encoding", SPATE_OPTION_STRING, AT(encoding),
     .help = "The encoding of a file that is neither UTF-8 nor UTF-16, such as windows-1252."},
    {"delimiter", SPATE_OPTION_STRING, AT(format.delimiter),
     .help = "The character between CSV values, or tab; by default the header shows it."},
    FORMAT_SPELLING_OPTIONS(AT(format)),
    {"header", SPATE_OPTION_BOOL, AT(format.header), .fallback = "true",
     .help = "Whether CSV has a header; without one, the fields are its columns in order."},
    {"divide_every", SPATE_OPTION_SIZE, AT(part_bytes), .fallback = "4MiB", .minimum = "1",
     .help = "The least size of the parts into which a file is divided among several tasks."},
    {"shared", SPATE_OPTION_BOOL, AT(shared), .fallback = "false",
     .help = "Whether every worker that has the path sees the same files, so that tasks may change worker."},
    {0},
};

SPATE_SPOUT(
    read, .summary = "Reads text, CSV, JSON Lines, GPX or sealed rows from files or standard input",
    .emits =
        "`fields`, matched by name; for text, `line`; for GPX, `lat`, `lon`, `ele`, `time` and `segment`",
    .flags = SPATE_REOPENS_SPLITS, .options = options, .options_size = sizeof(struct read_options),
    .context_size = sizeof(struct reader), .state_version = 1, .position_size = sizeof(union position),
    .plan = plan, .prepare = prepare, .cleanup = cleanup, .open_split = open_split,
    .close_split = close_split, .next_tuple = next_tuple, .on_tick = on_tick, .on_set = on_set);
