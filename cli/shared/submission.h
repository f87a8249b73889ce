/* A topology file that has passed its checks, on its way to a coordinator. */
#ifndef CLI_SHARED_SUBMISSION_H
#define CLI_SHARED_SUBMISSION_H

#include "cli/shared/remote.h"
#include "engine/topology/plan.h"

#define DROP_FLAG(options, member)                                                                   \
    {                                                                                                \
        .name = "drop", .type = FLAG_LIST, .offset = offsetof(options, member), .value = "OPERATOR", \
        .help = "Leave this operator's saved state behind; may be repeated"                          \
    }

struct submission {
    Spate__Source *source;
    struct plan *plan;
    Spate__Target target;           /* names this very run once it has been sent */
    Spate__Request__Submit request; /* the caller may say in it what to start from */
    json_t *
        fates; /* once it has been sent, even in vain: what becomes of each operator's saved state, or NULL */
};

/* One that does not run here takes its operator libraries along. */
int submission_init(struct submission *submission, const char *path, const struct word_list *definitions,
                    bool runs_here, struct error *error) MUST_CHECK;

/* The same for a source that has been read, which it takes even on failure. It fills in the built-ins. */
int submission_plan(struct submission *submission, Spate__Source *source, struct plan_environment environment,
                    struct error *error) MUST_CHECK;
void submission_fini(struct submission *submission);

/* Returns once the topology runs. */
int submission_send(struct submission *submission, struct client *client, struct error *error) MUST_CHECK;

/* Whether any fate is other than to keep the state as it is. */
bool submission_changes_state(const struct submission *submission);

/* A table of the fates. */
void submission_print_fates(const struct submission *submission, FILE *stream);

#endif
