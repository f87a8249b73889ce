/* A member's connection to its coordinator. It reconnects by itself, and may lose messages when it does. */
#ifndef ENGINE_NET_UPLINK_H
#define ENGINE_NET_UPLINK_H

#include "engine/net/keyfile.h"
#include "engine/net/protocol.h"

struct uplink {
    void *socket;
    void *monitor; /* reports failed handshakes; NULL within one process */
    char address[ADDRESS_TEXT_BYTES];
    char name[MEMBER_NAME_BYTES];
    bool has_failed_handshake; /* something answers there, but not as our coordinator */
};

/* Without a key it connects to the coordinator in this process. */
int uplink_init(struct uplink *uplink, void *zmq_context, const struct keyfile *key,
                struct error *error) MUST_CHECK;
void uplink_fini(struct uplink *uplink);

/* Sets the version. The message is dropped if too many wait. */
void uplink_send(struct uplink *uplink, Spate__ToCoordinator *message);

/* Takes a message from `socket`, for the caller to free, or gives NULL. A refusal is an error. */
int uplink_receive(struct uplink *uplink, Spate__FromCoordinator **message, struct error *error) MUST_CHECK;

/* Takes an event from `monitor`. It is an error if the coordinator has refused the key. */
int uplink_check_handshake(struct uplink *uplink, struct error *error) MUST_CHECK;

/* Says why nothing comes from the coordinator, as far as that is known. */
void uplink_explain_silence(const struct uplink *uplink, struct error *error);

#endif
