/* The `read` spout: joins a source of bytes to a decoder, for one file after another. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/crypto/seal.h"
#include "operators/confidential/ledger.h"
#include "operators/files/bookmark.h"
#include "operators/files/listing.h"

enum {
    ASSUMED_ROW_BYTES = 64, /* for the backlog, until rows have been seen */
};

/* How far a paced spout may catch up after it was held back. */
#define MAX_BURST_NS (100 * MILLISECOND_NS)
#define BACKLOG_INTERVAL_NS (20 * MILLISECOND_NS)

struct read_options {
    const char *path;
    const char *encoding;
    double rate;
    bool shared;
    struct format_options format;
};

struct waiting_file {
    spate_split *split;
    uint64_t bytes_left;
};

struct reader {
    struct waiting_file *waiting; /* the next is the last, once sorted */
    size_t waiting_count;
    uint64_t waiting_bytes;
    bool is_sorted;

    spate_split *split; /* the file being read, or NULL */
    struct source *source;
    struct decoder *decoder;
    bool is_hungry;

    uint64_t rows_read, bytes_read;
    uint64_t expected_rows; /* read or left, as estimated at this time: */
    int64_t estimated_at_ns;
    int64_t pace_start_ns; /* when the first of `paced_rows` was due */
    uint64_t paced_rows;
    double missed_rows; /* what `rate` allowed while it was held back, until it is on pace again */
};

static int plan(spate_plan *plan, void *untyped)
{
    struct read_options *options = untyped;
    if (format_plan_reading(plan, &options->format, options->path))
        return SPATE_FAILED;
    if (options->encoding && !source_knows_encoding(options->encoding))
        return spate_plan_error(plan, spate_plan_option(plan, "encoding"),
                                "unknown encoding '%s'; `iconv -l` lists them", options->encoding);
    if (!path_is_pattern(options->path))
        spate_plan_single_task(plan, "it reads one file");
    spate_plan_finite(plan);
    spate_plan_path(plan, options->path, SPATE_PATH_READ);
    if (options->shared)
        spate_plan_shared_paths(plan);
    if (strcmp(options->path, "-") == 0)
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "standard input cannot be read twice");
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct read_options *options = spate_options(task);
    return listing_offer_splits(task, options->path);
}

static void close_file(struct reader *reader)
{
    decoder_free(reader->decoder);
    source_close(reader->source);
    reader->decoder = NULL;
    reader->source = NULL;
    reader->split = NULL;
}

static void cleanup(spate_task *task)
{
    struct reader *reader = spate_context(task);
    close_file(reader);
    free(reader->waiting);
    *reader = (struct reader){0};
}

/* The file itself is opened when its turn comes, so any number of them take one descriptor. */
static int open_split(spate_task *task, spate_split *split)
{
    struct reader *reader = spate_context(task);
    const struct read_options *options = spate_options(task);
    struct bookmark *position = spate_split_position(split);
    if (!bookmark_is_pending(task, position, spate_split_name(split), options->path)) {
        spate_split_exhausted(task, split);
        return SPATE_OK;
    }
    struct stat found;
    uint64_t size = stat(spate_split_name(split), &found) == 0 ? (uint64_t)found.st_size : 0;
    struct waiting_file file = {split, size - MIN_OF(size, position->decoder.offset)};
    *ARRAY_PUSH(reader->waiting, reader->waiting_count) = file;
    reader->waiting_bytes += file.bytes_left;
    reader->is_sorted = false;
    reader->estimated_at_ns = 0;
    return SPATE_OK;
}

static void stop_waiting(struct reader *reader, size_t index)
{
    reader->waiting_bytes -= reader->waiting[index].bytes_left;
    ARRAY_REMOVE(reader->waiting, reader->waiting_count, index);
}

static void close_split(spate_task *task, spate_split *split)
{
    struct reader *reader = spate_context(task);
    reader->estimated_at_ns = 0;
    if (reader->split == split)
        close_file(reader);
    for (size_t i = reader->waiting_count; i-- > 0;) {
        if (reader->waiting[i].split == split) {
            stop_waiting(reader, i);
            break;
        }
    }
}

static const char *file_name(const struct reader *reader)
{
    return source_name(spate_split_name(reader->split));
}

static int reject(void *task, uint64_t line, spate_string raw, const char *reason)
{
    char position[PATH_MAX + FORMATTED_BYTES];
    snprintf(position, sizeof position, "%s:%llu", file_name(spate_context(task)), (unsigned long long)line);
    return spate_reject_raw(task, position, raw, "%s", reason);
}

static void warn(void *task, uint64_t line, const char *message)
{
    spate_log(task, "warning: %s:%llu: %s", file_name(spate_context(task)), (unsigned long long)line,
              message);
}

static int announce(void *task, spate_string punctuation)
{
    return schema_has_seals(spate_output_schema(task, SPATE_DEFAULT_STREAM)) ? ledger_post(task, punctuation)
                                                                             : SPATE_OK;
}

static int by_name_descending(const void *one, const void *other)
{
    const struct waiting_file *first = one, *second = other;
    return strcmp(spate_split_name(second->split), spate_split_name(first->split));
}

static uint64_t digest_reading(const struct read_options *options)
{
    const char *encoding = options->encoding ? options->encoding : "";
    return XXH3_64bits_withSeed(encoding, strlen(encoding),
                                2 * (uint64_t)options->format.format + format_is_raw(&options->format));
}

static int open_next_file(spate_task *task, struct reader *reader)
{
    const struct read_options *options = spate_options(task);
    if (!reader->is_sorted)
        qsort(reader->waiting, reader->waiting_count, sizeof *reader->waiting, by_name_descending);
    reader->is_sorted = true;
    reader->split = reader->waiting[reader->waiting_count - 1].split;
    stop_waiting(reader, reader->waiting_count - 1);

    struct error error;
    struct bookmark *position = spate_split_position(reader->split);
    reader->source = source_open(spate_split_name(reader->split), options->encoding,
                                 format_is_raw(&options->format), &error);
    if (!reader->source)
        return spate_fail(task, "%s", error.message);
    if (bookmark_resume(task, position, reader->source, file_name(reader), digest_reading(options)))
        return SPATE_FAILED;
    reader->decoder = decoder_new(&options->format, &position->decoder,
                                  (struct decoder_listener){task, reject, warn, announce});
    reader->is_hungry = true;
    return SPATE_OK;
}

/* How many rows `rate` allows now. If none, asks to be woken for the next. */
static uint32_t rows_due(spate_task *task, struct reader *reader, double rate)
{
    int64_t now = spate_now(task);
    double row_ns = (double)SECOND_NS / rate;
    double late_ns = (double)(now - reader->pace_start_ns) - (double)reader->paced_rows * row_ns;
    /* More than a row early means that the clock was set back. */
    bool starts_afresh = reader->pace_start_ns == 0 || late_ns < -2 * row_ns;
    if (starts_afresh || late_ns > (double)MAX_BURST_NS) {
        reader->missed_rows += starts_afresh ? 0 : (late_ns - (double)MAX_BURST_NS) / row_ns;
        late_ns = starts_afresh ? 0 : (double)MAX_BURST_NS;
        reader->pace_start_ns = now - (int64_t)late_ns;
        reader->paced_rows = 0;
    }
    if (late_ns >= 0)
        return (uint32_t)MIN_OF(late_ns / row_ns + 1, SPATE_BATCH_ROWS);
    reader->missed_rows = 0;
    spate_wake_at(task, now + MAX_OF((int64_t)-late_ns, MILLISECOND_NS));
    return 0;
}

static uint64_t rows_left(struct reader *reader, int64_t now, bool must_be_fresh)
{
    if (must_be_fresh || llabs(now - reader->estimated_at_ns) >= BACKLOG_INTERVAL_NS) {
        uint64_t bytes = reader->waiting_bytes + (reader->source ? source_bytes_left(reader->source) : 0);
        double row_bytes =
            reader->rows_read ? (double)reader->bytes_read / (double)reader->rows_read : ASSUMED_ROW_BYTES;
        reader->expected_rows = reader->rows_read + (uint64_t)((double)bytes / MAX_OF(row_bytes, 1));
        reader->estimated_at_ns = now;
    }
    return reader->expected_rows - MIN_OF(reader->expected_rows, reader->rows_read);
}

static void report_backlog(spate_task *task, struct reader *reader, bool must_be_fresh)
{
    const struct read_options *options = spate_options(task);
    int64_t now = spate_now(task);
    uint64_t left = rows_left(reader, now, must_be_fresh);
    /* A pipe does not say how much is to come. */
    if (reader->source && source_is_repeatable(reader->source))
        spate_set_rows_left(task, left);
    if (options->rate <= 0 || reader->pace_start_ns == 0) {
        spate_set_backlog(task, options->rate > 0 ? MIN_OF(left, 1) : left);
        return;
    }
    double allowed = (double)(now - reader->pace_start_ns) / SECOND_NS * options->rate;
    /* The next row always counts, as a wait for it does not mean that the files have gone silent. */
    double due = MAX_OF(reader->missed_rows + allowed - (double)reader->paced_rows, 1);
    uint64_t backlog = (uint64_t)MIN_OF(due, (double)left);
    spate_set_growing_backlog(task, backlog, options->rate, left - backlog);
}

static int emit_rows(spate_task *task, struct reader *reader, uint32_t most_rows)
{
    struct bookmark *position = spate_split_position(reader->split);
    uint64_t offset_before = position->decoder.offset;
    bool is_last;
    spate_string input = source_view(reader->source, decoder_wanted_offset(reader->decoder), &is_last);
    struct error error;
    spate_batch *rows;
    spate_split_select(task, reader->split);
    enum decoder_result result = decoder_decode(reader->decoder, input, is_last, most_rows, &rows, &error);
    source_view(reader->source, decoder_wanted_offset(reader->decoder), &is_last);
    reader->is_hungry = result == DECODER_HUNGRY;
    if (rows) {
        reader->paced_rows += rows->rows;
        reader->rows_read += rows->rows;
        reader->bytes_read += position->decoder.offset - offset_before;
        if (spate_emit_batch(task, SPATE_DEFAULT_STREAM, rows))
            return SPATE_FAILED;
    }
    if (result == DECODER_FAILED)
        return spate_give_up(task, "%s: %s", file_name(reader), error.message);
    if (result == DECODER_END) {
        position->is_finished = true;
        spate_split_exhausted(task, reader->split);
        close_file(reader);
    }
    return result == DECODER_STOPPED ? SPATE_FAILED : SPATE_OK;
}

static int read_some(spate_task *task, struct reader *reader)
{
    const struct read_options *options = spate_options(task);
    if (!reader->split && reader->waiting_count == 0)
        return SPATE_END;
    if (!reader->split && open_next_file(task, reader))
        return SPATE_FAILED;
    if (reader->is_hungry) {
        struct error error;
        enum source_result result = source_read(reader->source, &error);
        if (result == SOURCE_FAILED)
            return (error.code == ERROR_INVALID ? spate_give_up : spate_fail)(task, "%s", error.message);
        if (result == SOURCE_BLOCKED) {
            spate_wake_on_readable(task, source_descriptor(reader->source));
            return SPATE_WAIT;
        }
        if (bookmark_follow(task, spate_split_position(reader->split), reader->source, file_name(reader)))
            return SPATE_FAILED;
        reader->is_hungry = false;
    }
    uint32_t due = options->rate > 0 ? rows_due(task, reader, options->rate) : SPATE_BATCH_ROWS;
    uint32_t wanted = spate_rows_wanted(task);
    return due == 0 ? SPATE_WAIT : emit_rows(task, reader, MIN_OF(due, wanted));
}

static int next_tuple(spate_task *task)
{
    struct reader *reader = spate_context(task);
    int status = read_some(task, reader);
    if (status != SPATE_FAILED)
        report_backlog(task, reader, status != SPATE_OK);
    return status;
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
    {"format", SPATE_OPTION_CHOICE, AT(format.format), .choices = FORMAT_CHOICES,
     .help = "By default the path's extension decides, and an unknown one means text."},
    FORMAT_FIELDS_OPTION(AT(format)),
    {"rate", SPATE_OPTION_FLOAT, AT(rate), .minimum = "0.001", .flags = SPATE_OPTION_LIVE,
     .help = "The most rows a second that each task emits."},
    {"encoding", SPATE_OPTION_STRING, AT(encoding),
     .help = "The encoding of a file that is neither UTF-8 nor UTF-16, such as windows-1252."},
    {"delimiter", SPATE_OPTION_STRING, AT(format.delimiter),
     .help = "The character between CSV values, or tab; by default the header shows it."},
    FORMAT_SPELLING_OPTIONS(AT(format)),
    {"header", SPATE_OPTION_BOOL, AT(format.header), .fallback = "true",
     .help = "Whether CSV has a header; without one, the fields are its columns in order."},
    {"shared", SPATE_OPTION_BOOL, AT(shared), .fallback = "false",
     .help = "Whether every worker that has the path sees the same files, so that tasks may change worker."},
    {0},
};

SPATE_SPOUT(read, .summary = "Reads text, CSV, JSON Lines or sealed rows from files or standard input",
            .emits = "`fields`, matched by name; for text, `line`", .flags = SPATE_REOPENS_SPLITS,
            .options = options, .options_size = sizeof(struct read_options),
            .context_size = sizeof(struct reader), .position_size = sizeof(struct bookmark), .plan = plan,
            .prepare = prepare, .cleanup = cleanup, .open_split = open_split, .close_split = close_split,
            .next_tuple = next_tuple, .on_set = on_set);
