/* A coordinator with standbys. It runs a coordinator for each term that it wins, and between them nothing:
 * a standby has no port open. */
#ifndef COORDINATOR_ELECTION_CONTENDER_H
#define COORDINATOR_ELECTION_CONTENDER_H

#include "coordinator/coordinator.h"

struct contender;

/* Takes the folder and joins the cluster in etcd, for which it may block. It borrows all of `config`. */
int contender_new(const struct coordinator_config *config, struct contender **result,
                  struct error *error) MUST_CHECK;

/* It keeps the loop running until it is stopped, or finds that it can never lead. */
int contender_start(struct contender *contender, uv_loop_t *loop, struct error *error) MUST_CHECK;

/* Hands the lead over, if it has it. */
void contender_stop(struct contender *contender);

/* Once the loop has ended. Returns why it stopped by itself, if it did. */
int contender_free(struct contender *contender, struct error *error);

#endif
