/* The version of the protocol that the runners of an attempt speak. */
#ifndef COORDINATOR_JOB_AGREEMENT_H
#define COORDINATOR_JOB_AGREEMENT_H

#include "coordinator/job/job.h"

/* 0 while no attempt is under way, or its first runners have yet to say what they speak. */
uint32_t agreement_version(const struct job *job);

/* Before a layout. The first of an attempt fixes the highest that the coordinator and all of its runners
 * speak. It is kept with each runner's traits, and so in the job's record. Returns it, or 0 if there is none.
 */
uint32_t agreement_settle(struct job *job);

/* Fails an attempt that was taken up from an older coordinator, in a version that this one does not speak. */
void agreement_check(struct job *job);

#endif
