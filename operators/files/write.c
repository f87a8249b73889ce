/* The `write` bolt: joins an encoder to an output. */
#include "engine/base/clock.h"
#include "operators/files/output.h"
#include "operators/formats/encoder.h"

enum {
    WRITE_BYTES = 128 << 10
};

/* How long rows may stay in the buffer of a task that never runs out of work. */
#define MAX_HOLD_NS (200 * MILLISECOND_NS)
#define READER_POLL_NS (20 * MILLISECOND_NS)

struct write_options {
    const char *path;
    struct format_options format;
};

struct writer {
    struct output output;
    struct buffer lines;
};

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool is_folder(const char *path)
{
    return *path && path[strlen(path) - 1] == '/';
}

static int plan(spate_plan *plan, void *untyped)
{
    struct write_options *options = untyped;
    if (!is_folder(options->path))
        spate_plan_single_task(plan, is_standard_output(options->path)
                                         ? "it writes to standard output"
                                         : "it writes one file; a path that ends in / gets a file per task");
    if (!is_standard_output(options->path))
        spate_plan_path(plan, options->path, SPATE_PATH_WRITE);
    return format_plan_writing(plan, &options->format, options->path);
}

static int open_output(spate_task *task, struct output *output)
{
    const struct write_options *options = spate_options(task);
    struct error error;
    int status = 0;
    if (is_standard_output(options->path)) {
        output_open_standard(output);
    } else if (is_folder(options->path)) {
        status = output_open_part(output, options->path, spate_start_time(task), spate_task_id(task),
                                  format_extension(&options->format), &error);
    } else {
        while ((status = output_open_file(output, options->path, &error)) == OUTPUT_NO_READER) {
            if (spate_sleep(task, READER_POLL_NS))
                return SPATE_FAILED;
        }
    }
    return status ? spate_fail(task, "%s", error.message) : SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct write_options *options = spate_options(task);
    struct writer *writer = spate_context(task);
    encode_header(&writer->lines, &options->format);
    spate_tick_every(task, MAX_HOLD_NS);
    return open_output(task, &writer->output);
}

static void cleanup(spate_task *task)
{
    struct writer *writer = spate_context(task);
    output_close(&writer->output);
    buffer_fini(&writer->lines);
}

static int flush(spate_task *task)
{
    struct writer *writer = spate_context(task);
    spate_string lines = {writer->lines.data, writer->lines.size};
    if (lines.size == 0)
        return SPATE_OK;
    writer->lines.size = 0;
    struct error error;
    return output_write(&writer->output, lines, &error) ? spate_fail(task, "%s", error.message) : SPATE_OK;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct write_options *options = spate_options(task);
    struct writer *writer = spate_context(task);
    encode_rows(&writer->lines, &options->format, batch);
    return writer->lines.size >= WRITE_BYTES ? flush(task) : SPATE_OK;
}

static int finish(spate_task *task)
{
    struct writer *writer = spate_context(task);
    struct error error;
    if (flush(task))
        return SPATE_FAILED;
    return output_sync(&writer->output, &error) ? spate_fail(task, "%s", error.message) : SPATE_OK;
}

#define AT(member) offsetof(struct write_options, member)

static const spate_option options[] = {
    {"path", SPATE_OPTION_PATH, AT(path), .flags = SPATE_OPTION_REQUIRED,
     .help = "A file, \"-\" for standard output, or a folder ending in / that gets a part file per task."},
    {"format", SPATE_OPTION_CHOICE, AT(format.format), .choices = FORMAT_CHOICES,
     .help = "By default the path's extension decides, and an unknown one means csv."},
    {"delimiter", SPATE_OPTION_STRING, AT(format.delimiter),
     .help = "The character between CSV values, or tab; by default a comma, or a tab in a .tsv file."},
    {"header", SPATE_OPTION_BOOL, AT(format.header), .fallback = "true",
     .help = "Whether CSV starts with the names of the fields."},
    {0},
};

SPATE_BOLT(write, .summary = "Writes CSV, JSON Lines or text to a file, a folder or standard output",
           .options = options, .options_size = sizeof(struct write_options),
           .context_size = sizeof(struct writer), .plan = plan, .prepare = prepare, .cleanup = cleanup,
           .execute_batch = execute_batch, .on_tick = flush, .flush = flush, .finish = finish);
