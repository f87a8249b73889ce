#include "cli/shared/submission.h"

#include "engine/topology/queries.h"
#include "operators/builtins.h"

int submission_init(struct submission *submission, const char *path, const struct word_list *definitions,
                    bool runs_here, struct error *error)
{
    *submission = (struct submission){.target = SPATE__TARGET__INIT, .request = SPATE__REQUEST__SUBMIT__INIT};
    int status =
        topology_source_read(path, definitions->words, definitions->count, &submission->source, error);
    if (status)
        return status;
    const struct plan_environment environment = {.builtins = builtin_operators, .runs_here = runs_here};
    status = plan_new(submission->source, &environment, &submission->plan, error);
    if (status)
        goto free_source;
    if (!runs_here && ((status = source_hide_constants(submission->source, submission->plan, error)) ||
                       (status = source_attach_libraries(submission->source, submission->plan, error))))
        goto free_plan;
    submission->target.name = submission->plan->graph->name;
    submission->request.source = submission->source;
    submission->request.graph = (Spate__Graph *)submission->plan->graph;
    return 0;

free_plan:
    plan_free(submission->plan);
free_source:
    source_free(submission->source);
    return status;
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
