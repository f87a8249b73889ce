/* A coordinator with standbys. It runs a coordinator for each term that it wins, and between them nothing:
 * a standby has no port open. */
#ifndef COORDINATOR_ELECTION_CANDIDATE_H
#define COORDINATOR_ELECTION_CANDIDATE_H

#include "coordinator/coordinator.h"

struct candidate;

/* Takes the folder and joins the cluster in etcd, for which it may block. It borrows all of `config`. */
int candidate_new(const struct coordinator_config *config, struct candidate **result,
                  struct error *error) MUST_CHECK;

/* It keeps the loop running until it is stopped, or finds that it can never lead. */
int candidate_start(struct candidate *candidate, uv_loop_t *loop, struct error *error) MUST_CHECK;

/* Hands the lead over, if it has it. */
void candidate_stop(struct candidate *candidate);

/* Once the loop has ended. Returns why it stopped by itself, if it did. */
int candidate_free(struct candidate *candidate, struct error *error);

#endif
