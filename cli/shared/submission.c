#include "cli/shared/submission.h"

#include "engine/topology/queries.h"
#include "operators/builtins.h"

static int check_inputs_travel(const struct plan *plan, struct error *error)
{
    if (!plan->standard_input_reader)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "'%s' reads standard input, which does not reach a cluster; read a file or a FIFO on a "
                     "worker, or use `spate run`",
                     plan->standard_input_reader);
}

int submission_plan(struct submission *submission, Spate__Source *source, struct plan_environment environment,
                    struct error *error)
{
    *submission = (struct submission){
        .source = source, .target = SPATE__TARGET__INIT, .request = SPATE__REQUEST__SUBMIT__INIT};
    environment.builtins = builtin_operators;
    int status = plan_new(source, &environment, &submission->plan, error);
    if (status)
        goto free_source;
    if (!environment.runs_here && ((status = source_hide_constants(source, submission->plan, error)) ||
                                   (status = source_attach_libraries(source, submission->plan, error)) ||
                                   (status = check_inputs_travel(submission->plan, error))))
        goto free_plan;
    submission->target.name = submission->plan->graph->name;
    submission->request.source = source;
    submission->request.graph = (Spate__Graph *)submission->plan->graph;
    return 0;

free_plan:
    plan_free(submission->plan);
free_source:
    source_free(source);
    return status;
}

int submission_init(struct submission *submission, const char *path, const struct word_list *definitions,
                    bool runs_here, struct error *error)
{
    Spate__Source *source;
    int status = topology_source_read(path, definitions->words, definitions->count, &source, error);
    return status ? status
                  : submission_plan(submission, source, (struct plan_environment){.runs_here = runs_here},
                                    error);
}

void submission_fini(struct submission *submission)
{
    json_decref(submission->fates);
    plan_free(submission->plan);
    source_free(submission->source);
}

int submission_send(struct submission *submission, struct client *client, struct error *error)
{
    Spate__Reply *reply;
    int status = client_exchange(client, REQUEST(SUBMIT, .submit = &submission->request), &reply, error);
    if (status)
        return status;
    submission->target.has_id = reply->has_topology_id;
    submission->target.id = reply->topology_id;
    if (reply->json)
        status = reply_json(reply, &submission->fates, error);
    if (!status)
        status = client_reply_result(reply, error);
    client_reply_free(reply);
    return status;
}

bool submission_changes_state(const struct submission *submission)
{
    size_t index;
    json_t *fate;
    json_array_foreach (submission->fates, index, fate) {
        if (strcmp(member_text(fate, "action"), "keep") != 0)
            return true;
    }
    return false;
}

void submission_print_fates(const struct submission *submission, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "OPERATOR|STATE|");
    size_t index;
    json_t *fate;
    json_array_foreach (submission->fates, index, fate) {
        table_cell(&table, "%s", member_text(fate, "operator"));
        table_cell(&table, "%s", member_text(fate, "action"));
        table_cell(&table, "%s", member_text(fate, "reason"));
    }
    table_print(&table, stream);
}
