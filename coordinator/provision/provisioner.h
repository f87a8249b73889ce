/* Starts and releases workers for the core, which decides when. None of these calls back into it. */
#ifndef COORDINATOR_PROVISION_PROVISIONER_H
#define COORDINATOR_PROVISION_PROVISIONER_H

#include "coordinator/provision/settings.h"
#include "engine/net/curve.h"

struct provisioner {
    const struct provision_settings *settings;

    /* Makes the key file that the worker's commands are given. */
    int (*make_key)(struct provisioner *provisioner, const char *worker,
                    char public_key[CURVE_KEY_TEXT_BYTES], struct error *error);

    /* Unless this fails, core_command_ended follows when the command ends. One that is still running for the
     * same worker is told to end, and is not reported. */
    int (*run)(struct provisioner *provisioner, enum provision_command command, const char *worker,
               struct error *error);

    /* Ends the worker's command likewise, and removes its key file. */
    void (*forget)(struct provisioner *provisioner, const char *worker);
};

#endif
