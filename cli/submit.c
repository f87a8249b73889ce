#include <sys/stat.h>

#include "cli/output.h"
#include "cli/shared/ending.h"
#include "cli/shared/log_reader.h"
#include "cli/shared/progress.h"
#include "cli/shared/signals.h"
#include "cli/shared/submission.h"
#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"

struct options {
    struct word_list definitions;
    bool waits;
    const char *from;
    bool replaces;
    bool is_dry_run;
    struct word_list dropped;
    const char *cluster;
    struct ending_options ending;
};

static void print_chunk(const void *context, const Spate__LogChunk *chunk)
{
    (void)context;
    log_print_chunk(chunk, chunk->stream == SPATE__LOG_CHUNK__STREAM__ROWS ? stdout : stderr);
}

static int follow(struct client *client, struct submission *submission, const struct options *options,
                  int64_t started_ns, struct error *error)
{
    struct log_reader reader = {.follows = true, .print = print_chunk};
    Spate__Reply *ending;
    Spate__Target *target = &submission->target;
    struct progress *progress = progress_start_remote(options->cluster, submission->plan, target);
    int status = log_read(&reader, client, target, error);
    progress_stop(progress);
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

static int rehearse(struct submission *submission, struct client *client, const struct options *options,
                    struct error *error)
{
    int status = submission_send(submission, client, error);
    if (submission->fates && options->ending.json)
        print_json(json_incref(submission->fates), stdout);
    else if (submission->fates)
        submission_print_fates(submission, stdout);
    if (!status)
        log_line("This was a dry run; nothing has changed.");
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
    if (!status && json_array_size(submission->fates))
        submission_print_fates(submission, stderr);
    if (!status)
        status = options->waits ? follow(client, submission, options, started_ns, error)
                                : report_start(client, target, options, error);
    if (status == CLIENT_INTERRUPTED)
        return error_set(error, ERROR_FAILED,
                         "no longer waiting; that does not stop %s, but `spate stop %s` does", target->name,
                         target->name);
    return status;
}

static int check_options(const struct options *options, struct error *error)
{
    if (options->is_dry_run && options->waits)
        return error_set(error, ERROR_INVALID, "--dry-run starts nothing to --wait for");
    if (options->dropped.count && !options->from && !options->replaces)
        return error_set(error, ERROR_INVALID, "--drop needs saved state, from --from or --replace");
    return 0;
}

/* A path that exists here becomes absolute. A bare word is a path only if it is a folder, so that a file
 * which happens to have a topology's name does not hide that. */
static char *resolve_origin(const char *from)
{
    struct stat found;
    bool is_path = stat(from, &found) == 0 && (strchr(from, '/') || S_ISDIR(found.st_mode));
    char *absolute = is_path ? realpath(from, NULL) : NULL;
    return absolute ? absolute : string_copy(from);
}

static void describe_origin(const struct options *options, Spate__Request__Submit *request)
{
    request->from = options->from ? resolve_origin(options->from) : NULL;
    request->has_replace = request->replace = options->replaces;
    request->has_dry_run = request->dry_run = options->is_dry_run;
    request->dropped = options->dropped.words;
    request->n_dropped = options->dropped.count;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    struct submission submission;
    int status = check_options(options, error);
    if (status || (status = submission_init(&submission, arguments[0], &options->definitions, false, error)))
        return status;
    describe_origin(options, &submission.request);
    struct client *client;
    status = remote_connect(options->cluster, &client, error);
    if (!status) {
        status = (options->is_dry_run ? rehearse : submit)(&submission, client, options, error);
        client_free(client);
    }
    free(submission.request.from);
    submission_fini(&submission);
    return status;
}

static const struct flag flags[] = {
    DEFINE_FLAG(struct options, definitions),
    {.name = "wait",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, waits),
     .help = "Stay until it ends, printing its rows and messages"},
    {.name = "from",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, from),
     .value = "SAVEPOINT",
     .help = "Start with the state of a savepoint (a name, a folder or s3://...), or of an ended topology"},
    {.name = "replace",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, replaces),
     .help = "Take over from the running topology of the same name, with its state"},
    {.name = "dry-run",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, is_dry_run),
     .help = "Only say what would become of each operator's state"},
    DROP_FLAG(struct options, dropped),
    CLUSTER_FLAG(struct options, cluster),
    ENDING_FLAGS(struct options, ending),
    {0},
};

const struct command submit_command = {
    .name = "submit",
    .arguments = "FILE",
    .summary = "Start a topology on a cluster",
    .details =
        "Returns once the topology runs. Its operator libraries are sent with it; its data paths are\n"
        "opened on the workers. Saved state goes to the operator of the same name. State that would be lost\n"
        "or misread is refused, and --replace goes back to the old topology if the new one fails to start.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
