#include <inttypes.h>

#include "cli/output.h"
#include "cli/shared/remote.h"
#include "cli/shared/signals.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"
#include "engine/crypto/seal.h"

enum {
    POLL_MS = 100
};

struct options {
    int64_t count;
    bool rejected;
    bool rows_only;
    const char *cluster;
    bool json;
};

struct viewer {
    const struct options *options;
    Spate__Request__Samples request;
    bool has_begun, has_ended;
    uint64_t shown, left_out;
};

/* ---- Printing ---- */

static void append_text(struct buffer *line, const char *text)
{
    buffer_append_printable(line, text, strlen(text));
}

/* In quotes wherever it could be taken for something else: null, ciphertext, or further fields. */
static void append_plain(struct buffer *line, const char *text)
{
    bool looks_sealed = false;
    for (int scheme = 0; scheme < SCHEME_COUNT; scheme++) {
        const char *name = scheme_name((enum scheme)scheme);
        looks_sealed |= strncmp(text, name, strlen(name)) == 0 && text[strlen(name)] == ':';
    }
    if (*text && strcmp(text, "null") != 0 && !strpbrk(text, " \"=") && !looks_sealed) {
        append_text(line, text);
        return;
    }
    buffer_append_byte(line, '"');
    for (size_t size; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, "\"");
        buffer_append_printable(line, text, size);
        buffer_append_text(line, text[size] ? "\\\"" : "");
    }
    buffer_append_byte(line, '"');
}

static void append_value(struct buffer *line, const json_t *value)
{
    const char *scheme = member_text(value, "scheme"), *text = member_text(value, "text");
    buffer_append_byte(line, ' ');
    append_plain(line, member_text(value, "name"));
    buffer_append_byte(line, '=');
    if (!json_is_string(json_object_get(value, "text"))) {
        buffer_append_text(line, "null");
    } else if (*scheme) {
        append_text(line, scheme);
        buffer_append_byte(line, ':');
        append_text(line, text);
    } else {
        append_plain(line, text);
    }
}

/* 12:00:00.250 of 2024-05-01T12:00:00.25Z. */
static void append_clock(struct buffer *line, const char *time)
{
    const char *clock = strchr(time, 'T');
    char text[] = "00:00:00.000";
    for (size_t i = 0; clock && i < strlen(text) && clock[i + 1] && clock[i + 1] != 'Z'; i++)
        text[i] = clock[i + 1];
    append_text(line, text);
}

static bool is_row(const json_t *sample)
{
    const char *kind = member_text(sample, "kind");
    return strcmp(kind, "row") == 0 || strcmp(kind, "rejected") == 0;
}

static void print_line(const json_t *sample)
{
    const char *kind = member_text(sample, "kind"), *stream = member_text(sample, "stream");
    struct buffer line = {0};
    append_clock(&line, member_text(sample, "time"));
    buffer_printf(&line, "  task %" PRId64 " ", member_int(sample, "task"));
    char *label = !is_row(sample)                  ? string_format(" -- %s", kind)
                  : strcmp(stream, "default") != 0 ? string_format(" [%s]", stream)
                                                   : string_copy("");
    append_text(&line, label);
    free(label);
    size_t index;
    json_t *value;
    json_array_foreach (json_object_get(sample, "values"), index, value)
        append_value(&line, value);
    /* That of a rejected row only repeats its values. */
    if (*member_text(sample, "text") && strcmp(kind, "rejected") != 0) {
        buffer_append_byte(&line, ' ');
        append_text(&line, member_text(sample, "text"));
    }
    puts(buffer_text(&line));
    buffer_fini(&line);
}

static const char *rows_noun(const struct viewer *viewer, uint64_t count)
{
    return viewer->options->rejected ? (count == 1 ? "rejected row" : "rejected rows")
                                     : (count == 1 ? "row" : "rows");
}

static bool tells_in_json(const struct viewer *viewer)
{
    return viewer->options->json && !viewer->options->rows_only;
}

static void tell_left_out(struct viewer *viewer, const json_t *page)
{
    int64_t rows = member_int(page, "left_out");
    viewer->left_out += (uint64_t)rows;
    fflush(stdout);
    if (rows && tells_in_json(viewer))
        print_json(json_pack("{ss sI}", "kind", "left-out", "rows", (json_int_t)rows), stdout);
    else if (rows)
        log_line("... %s %s left out", count_label(rows).text, rows_noun(viewer, rows));
}

static void tell_gap(const struct viewer *viewer, const json_t *page)
{
    if (!json_is_true(json_object_get(page, "has_gap")))
        return;
    if (tells_in_json(viewer))
        print_json(json_pack("{ss}", "kind", "gap"), stdout);
    else
        log_line("... a restart or a long wait interrupted the sample; rows may be missing or repeated");
}

static bool has_enough(const struct viewer *viewer)
{
    return viewer->options->count && viewer->shown >= (uint64_t)viewer->options->count;
}

static void print_samples(struct viewer *viewer, const json_t *page)
{
    size_t index;
    json_t *sample;
    json_array_foreach (json_object_get(page, "samples"), index, sample) {
        if (has_enough(viewer) || (viewer->options->rows_only && !is_row(sample)))
            continue;
        viewer->shown += is_row(sample);
        if (viewer->options->json)
            print_json(json_incref(sample), stdout);
        else
            print_line(sample);
    }
}

/* ---- Following ---- */

/* Of what is there already only rejected rows are shown. Other rows would be those of another viewer. */
static int take_first_page(struct viewer *viewer, const json_t *page, struct error *error)
{
    const char *topology = viewer->request.target->name, *name = viewer->request.operator_name;
    if (viewer->has_ended && !viewer->options->rejected)
        return error_set(error, ERROR_FAILED,
                         "'%s' has ended; --rejected still shows the rows that '%s' rejected", topology,
                         name);
    if (viewer->has_ended && member_int(page, "cursor") == 0)
        return error_set(error, ERROR_FAILED, "'%s' has ended, and its rejected rows are no longer kept",
                         topology);
    log_line("A sample of the %s of '%s', with times in UTC. It says where it leaves rows out.%s",
             rows_noun(viewer, 0), name, viewer->has_ended ? "" : " Ctrl-C ends it.");
    viewer->has_begun = true;
    if (viewer->options->rejected) {
        tell_gap(viewer, page);
        tell_left_out(viewer, page);
        print_samples(viewer, page);
    }
    return 0;
}

static int take_page(struct viewer *viewer, const json_t *page, struct error *error)
{
    if (*member_text(page, "withheld"))
        return error_set(error, ERROR_FAILED, "the %s of '%s' are withheld: %s", rows_noun(viewer, 0),
                         viewer->request.operator_name, member_text(page, "withheld"));
    viewer->has_ended = json_is_true(json_object_get(page, "has_ended"));
    viewer->request.has_cursor = true;
    viewer->request.cursor = (uint64_t)member_int(page, "cursor");
    if (!viewer->has_begun)
        return take_first_page(viewer, page, error);
    tell_gap(viewer, page);
    print_samples(viewer, page);
    if (!has_enough(viewer))
        tell_left_out(viewer, page);
    return 0;
}

static int ask(struct viewer *viewer, struct client *client, struct error *error)
{
    Spate__Reply *reply;
    int status = client_call(client, REQUEST(SAMPLES, .samples = &viewer->request), &reply, error);
    if (status)
        return status;
    viewer->request.target->has_id = reply->has_topology_id;
    viewer->request.target->id = reply->topology_id;
    json_t *page;
    if (!(status = reply_json(reply, &page, error))) {
        status = take_page(viewer, page, error);
        json_decref(page);
    }
    client_reply_free(reply);
    return status ? status : output_flush(error);
}

static int follow(struct viewer *viewer, struct client *client, struct error *error)
{
    int signals, status;
    if (signals_catch(&signals, error))
        return ERROR_FAILED;
    client_set_interrupt(client, signals);
    client_outlast_restarts(client);
    while (!(status = ask(viewer, client, error)) && !viewer->has_ended && !has_enough(viewer) &&
           !descriptor_await(signals, POLL_MS))
        continue;
    if (status && status != CLIENT_INTERRUPTED)
        return status;
    log_line("Showed %s %s and left out %s.%s", count_label(viewer->shown).text,
             rows_noun(viewer, viewer->shown), viewer->left_out ? count_label(viewer->left_out).text : "none",
             viewer->has_ended ? " The topology has ended." : "");
    return 0;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    struct viewer viewer = {.options = parsed, .request = SPATE__REQUEST__SAMPLES__INIT};
    viewer.request.target = TARGET(arguments[0]);
    viewer.request.operator_name = arguments[1];
    viewer.request.has_rejected = viewer.request.rejected = viewer.options->rejected;
    struct client *client;
    int status = remote_connect(viewer.options->cluster, &client, error);
    if (status)
        return status;
    status = follow(&viewer, client, error);
    client_free(client);
    return status;
}

static const struct flag flags[] = {
    {.name = "count",
     .letter = 'n',
     .type = FLAG_NUMBER,
     .offset = offsetof(struct options, count),
     .value = "N",
     .minimum = 1,
     .maximum = INT64_MAX,
     .help = "Stop after N rows"},
    {.name = "rejected",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, rejected),
     .help = "Show the rows that it rejects, beginning with the recent ones"},
    {.name = "rows",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, rows_only),
     .help = "Print only the rows, and no watermarks, barriers or security punctuations"},
    CLUSTER_FLAG(struct options, cluster),
    JSON_FLAG(struct options, json),
    {0},
};

const struct command tap_command = {
    .name = "tap",
    .arguments = "NAME OPERATOR",
    .summary = "Follow a sample of the rows that an operator emits, or that a sink takes",
    .details =
        "It shows every row up to 200 a second from each worker, and counts those that it leaves out.\n"
        "The topology never waits for it. Ciphertext shows as its scheme and a fingerprint, and the\n"
        "rows of protected operators are withheld.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
