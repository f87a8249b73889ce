#include "cli/output.h"
#include "cli/shared/ending.h"
#include "cli/shared/log_reader.h"
#include "cli/shared/signals.h"
#include "cli/shared/submission.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"

struct options {
    struct word_list definitions;
    bool waits;
    const char *cluster;
    struct ending_options ending;
};

static void print_chunk(const void *context, const Spate__LogChunk *chunk)
{
    (void)context;
    fwrite(chunk->text.data, 1, chunk->text.len,
           chunk->stream == SPATE__LOG_CHUNK__STREAM__ROWS ? stdout : stderr);
}

static int follow(struct client *client, Spate__Target *target, const struct options *options,
                  int64_t started_ns, struct error *error)
{
    struct log_reader reader = {.follows = true, .print = print_chunk};
    Spate__Reply *ending;
    int status = log_read(&reader, client, target, error);
    if (status || (status = client_call(client, REQUEST(WAIT, .wait = target), &ending, error)))
        return status;
    status = ending_report(ending, &options->ending, clock_steady_ns() - started_ns, error);
    if (!status)
        status = ending_result(ending, error);
    client_reply_free(ending);
    if (!status && reader.skipped_bytes)
        return error_set(error, ERROR_FAILED,
                         "the output above lacks %s that the log dropped; write large results to a file",
                         format_size_rounded(reader.skipped_bytes).text);
    return status;
}

static int report_start(struct client *client, Spate__Target *target, const struct options *options,
                        struct error *error)
{
    log_line("Submitted %s. See `spate status %s`.", target->name, target->name);
    if (!options->ending.json && !options->ending.status_file)
        return 0;
    json_t *answer;
    int status = client_ask(client, REQUEST(STATUS, .status = target), &answer, error);
    if (status)
        return status;
    status = status_deliver(answer, &options->ending, error);
    json_decref(answer);
    return status;
}

static int submit(struct submission *submission, struct client *client, const struct options *options,
                  struct error *error)
{
    int signals;
    if (signals_catch(&signals, error))
        return ERROR_FAILED;
    client_set_interrupt(client, signals);

    int64_t started_ns = clock_steady_ns();
    Spate__Target *target = &submission->target;
    int status = submission_send(submission, client, error);
    if (!status)
        status = options->waits ? follow(client, target, options, started_ns, error)
                                : report_start(client, target, options, error);
    if (status == CLIENT_INTERRUPTED)
        return error_set(error, ERROR_FAILED,
                         "no longer waiting; that does not stop %s, but `spate stop %s` does", target->name,
                         target->name);
    return status;
}

static int check_inputs_travel(const struct plan *plan, struct error *error)
{
    if (!plan->standard_input_reader)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "'%s' reads standard input, which does not reach a cluster; read a file or a FIFO on a "
                     "worker, or use `spate run`",
                     plan->standard_input_reader);
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    struct submission submission;
    int status = submission_init(&submission, arguments[0], &options->definitions, false, error);
    if (status)
        return status;
    struct client *client;
    status = check_inputs_travel(submission.plan, error);
    if (!status)
        status = remote_connect(options->cluster, &client, error);
    if (!status) {
        status = submit(&submission, client, options, error);
        client_free(client);
    }
    submission_fini(&submission);
    return status;
}

static const struct flag flags[] = {
    DEFINE_FLAG(struct options, definitions),
    {.name = "wait",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, waits),
     .help = "Stay until it ends, printing its rows and messages"},
    CLUSTER_FLAG(struct options, cluster),
    ENDING_FLAGS(struct options, ending),
    {0},
};

const struct command submit_command = {
    .name = "submit",
    .arguments = "FILE",
    .summary = "Start a topology on a cluster",
    .details = "Returns once the topology runs. Its operator libraries are sent with it; its data paths are\n"
               "opened on the workers.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
