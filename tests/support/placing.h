/* The rig of core_rig.h with an infrastructure file and a vault, for topologies over the operators of
 * plans.h. */
#ifndef TESTS_SUPPORT_PLACING_H
#define TESTS_SUPPORT_PLACING_H

#include <jansson.h>

#include "tests/support/core_rig.h"
#include "tests/support/suite.h"

/* `infrastructure` is YAML, or NULL. `workers` are names with spaces between, and they join. */
void placing_start(const char *infrastructure, const char *workers);
void placing_restart(const char *text);
void placing_end(void);

/* A new process of that worker, which has yet to join. It is invited the first time. */
struct rig_peer *placing_connect(const char *name);
struct rig_peer *placing_worker(const char *name); /* its latest process */
void placing_kill(const char *name);

/* Each asks through a connection of its own, so the reply may also come later. `yaml` is all but the name. */
struct rig_peer *placing_submit(const char *name, const char *yaml);
struct rig_peer *placing_scale(const char *name, const char *operator_name, uint32_t parallelism);
struct rig_peer *placing_move(const char *name, const char *operator_name, const char *worker);
struct rig_peer *placing_set(const char *name, const char *operator_name, const char *key, const char *value);
struct rig_peer *placing_drain(const char *worker, bool undo);
struct rig_peer *placing_accept_loss(const char *name);
void placing_stop(const char *name);

/* These last until the next call. */
json_t *placing_status(const char *name);
const char *placing_text(const char *name, const char *key); /* of the status; empty if it is absent */
const char *placing_seats(const char *name, const char *operator_name); /* such as "w1/process w2/process" */

#endif
