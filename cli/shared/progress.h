/* A progress bar on standard error, which a thread of its own draws while a command waits for a topology. */
#ifndef CLI_SHARED_PROGRESS_H
#define CLI_SHARED_PROGRESS_H

#include "cli/shared/remote.h"
#include "engine/topology/plan.h"

struct progress;

/* Whether there is a terminal for it. With the plan of a topology whose rows the command prints: also whether
 * its input ends, and its rows stay off that terminal. */
bool progress_is_wanted(const struct plan *plan);

/* Takes the client, which must be one of its own. The target is copied. Returns NULL if it cannot start,
 * which is no reason for a command to fail. */
struct progress *progress_start(struct client *client, const Spate__Target *target);

/* The same with a new connection to the cluster, if a bar is wanted. */
struct progress *progress_start_remote(const char *cluster, const struct plan *plan,
                                       const Spate__Target *target);

/* Erases the bar. Accepts NULL. */
void progress_stop(struct progress *progress);

/* The share of its input that a topology with this status has read, or -1 if that is not known. */
double progress_share(const json_t *status);

#endif
