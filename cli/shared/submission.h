/* A topology file that has passed its checks, on its way to a coordinator. */
#ifndef CLI_SHARED_SUBMISSION_H
#define CLI_SHARED_SUBMISSION_H

#include "cli/shared/remote.h"
#include "engine/topology/plan.h"

struct submission {
    Spate__Source *source;
    struct plan *plan;
    Spate__Target target; /* names this very run once it has been sent */
};

/* One that does not run here takes its operator libraries along. */
int submission_init(struct submission *submission, const char *path, const struct word_list *definitions,
                    bool runs_here, struct error *error) MUST_CHECK;
void submission_fini(struct submission *submission);

/* Returns once the topology runs. */
int submission_send(struct submission *submission, struct client *client, struct error *error) MUST_CHECK;

#endif
