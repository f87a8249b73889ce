#include "cli/shared/ending.h"

#include "cli/output.h"
#include "cli/shared/progress.h"

static void print_summary(json_t *status, int64_t elapsed_ns)
{
    fprintf(stderr, "%s %s", member_text(status, "name"), member_text(status, "state"));
    if (elapsed_ns)
        fprintf(stderr, " after %s", format_duration_rounded(elapsed_ns).text);
    int64_t restarts = member_int(status, "restarts");
    if (restarts)
        fprintf(stderr, ", with %s restart%s", count_label(restarts).text, restarts == 1 ? "" : "s");
    fputc('\n', stderr);

    json_t *operators = json_object_get(status, "operators"), *counts;
    if (!json_object_size(operators))
        return;
    const char *name;
    struct table table = {.indent = 2};
    table_heading(&table, "OPERATOR|>ROWS IN|>ROWS OUT||");
    json_object_foreach (operators, name, counts) {
        table_cell(&table, "%s", name);
        table_cell(&table, "%s", count_label(member_int(counts, "rows_in")).text);
        table_cell(&table, "%s", count_label(member_int(counts, "rows_out")).text);
        int64_t rejected = member_int(counts, "rejected");
        table_cell(&table, "%s%s", rejected ? count_label(rejected).text : "", rejected ? " rejected" : "");
        int64_t late = member_int(counts, "late");
        table_cell(&table, "%s%s", late ? count_label(late).text : "", late ? " late" : "");
    }
    table_print(&table, stderr);
}

/* Written in place rather than renamed, so that the file may be /dev/stderr or a pipe. */
static int write_status_file(json_t *status, const char *path, struct error *error)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return error_from_errno(error, "cannot write %s", path);
    print_json(json_incref(status), file);
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        return error_from_errno(error, "cannot write %s", path);
    return 0;
}

int status_deliver(json_t *status, const struct ending_options *options, struct error *error)
{
    if (options->json)
        print_json(json_incref(status), stdout);
    return options->status_file ? write_status_file(status, options->status_file, error) : 0;
}

int ending_report(const Spate__Reply *reply, const struct ending_options *options, int64_t elapsed_ns,
                  struct error *error)
{
    json_t *status;
    if (reply_json(reply, &status, error))
        return ERROR_FAILED;
    print_summary(status, elapsed_ns);
    int result = status_deliver(status, options, error);
    json_decref(status);
    return result;
}

int ending_await(const struct remote_options *options, Spate__Request *request, Spate__Reply **reply,
                 struct error *error)
{
    struct client *client;
    int status = remote_connect(options->cluster, &client, error);
    if (status)
        return status;
    struct progress *progress = NULL;
    if (request->body_case == SPATE__REQUEST__BODY_WAIT) {
        client_outlast_restarts(client);
        progress = progress_start_remote(options->cluster, NULL, request->wait);
    }
    status = client_call(client, request, reply, error);
    progress_stop(progress);
    client_free(client);
    if (!status &&
        (status = ending_report(*reply, &(struct ending_options){.json = options->json}, 0, error)))
        client_reply_free(*reply);
    return status;
}

int ending_result(const Spate__Reply *reply, struct error *error)
{
    const Spate__Failure *failure = reply->ending ? reply->ending->failure : NULL;
    if (!failure)
        return 0;
    bool is_known = failure->code == ERROR_INVALID || failure->code == ERROR_NO_PLACEMENT;
    return error_set(error, is_known ? failure->code : ERROR_FAILED, "%s", failure->message);
}
