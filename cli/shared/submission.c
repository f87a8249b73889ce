#include "cli/shared/submission.h"

#include "operators/builtins.h"

int submission_init(struct submission *submission, const char *path, const struct word_list *definitions,
                    bool runs_here, struct error *error)
{
    *submission = (struct submission){.target = SPATE__TARGET__INIT};
    int status =
        topology_source_read(path, definitions->words, definitions->count, &submission->source, error);
    if (status)
        return status;
    const struct plan_environment environment = {.builtins = builtin_operators, .runs_here = runs_here};
    status = plan_new(submission->source, &environment, &submission->plan, error);
    if (status)
        goto free_source;
    if (!runs_here && (status = source_attach_libraries(submission->source, submission->plan, error)))
        goto free_plan;
    submission->target.name = submission->plan->graph->name;
    return 0;

free_plan:
    plan_free(submission->plan);
free_source:
    source_free(submission->source);
    return status;
}

void submission_fini(struct submission *submission)
{
    plan_free(submission->plan);
    source_free(submission->source);
}

int submission_send(struct submission *submission, struct client *client, struct error *error)
{
    Spate__Request__Submit submit = SPATE__REQUEST__SUBMIT__INIT;
    submit.source = submission->source;
    submit.graph = (Spate__Graph *)submission->plan->graph;
    Spate__Reply *reply;
    int status = client_call(client, REQUEST(SUBMIT, .submit = &submit), &reply, error);
    if (status)
        return status;
    submission->target.has_id = reply->has_topology_id;
    submission->target.id = reply->topology_id;
    client_reply_free(reply);
    return 0;
}
