/* The provisioner that runs the configured commands, as child processes on a libuv loop. */
#ifndef COORDINATOR_PROVISION_COMMANDS_H
#define COORDINATOR_PROVISION_COMMANDS_H

#include <uv.h>

#include "coordinator/provision/provisioner.h"
#include "engine/net/keyfile.h"

/* All is borrowed but `folder`. */
struct commands_config {
    uv_loop_t *loop;
    const struct provision_settings *settings;
    const struct keyfile *coordinator;
    const char *folder; /* the coordinator's, absolute. Keys and output go in `provision` there */

    void *context;
    /* `error` is NULL after exit status 0. */
    void (*on_ended)(void *context, enum provision_command command, const char *worker,
                     const struct error *error);
};

struct provisioner *commands_new(const struct commands_config *config);

/* Commands that are running go on by themselves. Accepts NULL. */
void commands_free(struct provisioner *provisioner);

#endif
