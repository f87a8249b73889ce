/* A member's connection to its coordinator. It reconnects by itself, and may lose messages when it does.
 *
 * With standbys it keeps a line to each coordinator, of which only a leader answers. It follows the highest
 * term that it has heard of, and drops whatever comes with a lower one. */
#ifndef ENGINE_NET_UPLINK_H
#define ENGINE_NET_UPLINK_H

#include <uv.h>
#include <zmq.h>

#include "engine/net/keyfile.h"
#include "engine/net/protocol.h"

enum {
    UPLINK_MAX_LINES = ROSTER_MAX_ADDRESSES + 1 /* a key file's `address` may be another name for one */
};

struct uplink_line {
    char address[ADDRESS_TEXT_BYTES];
    void *socket;
    void *monitor; /* reports handshakes; NULL within one process */
    struct watcher *watcher, *monitor_watcher;
    bool expects_next_key; /* of the coordinator */
    bool is_refused;       /* which ends ZeroMQ's own retries */
    bool has_told_of_refusal;
    int64_t dialled_ns;
};

struct uplink {
    void *zmq_context;
    struct keyfile key;
    struct uplink_line lines[UPLINK_MAX_LINES];
    size_t line_count, current;
    const char *address; /* the current line's */
    uint64_t term;
    struct roster roster; /* as the leader gave it */
    bool has_heard;
    int64_t heard_ns;          /* from the leader */
    bool has_turned;           /* to another leader, since the last uplink_take_turn */
    bool has_failed_handshake; /* something answers there, but not as our coordinator */
    bool has_heard_older;      /* since the last message that counted */

    uv_loop_t *loop; /* NULL unless it is watched */
    void (*on_message)(void *context);
    void (*on_handshake)(void *context);
    void *context;
};

/* Without a key it connects to the coordinator in this process. It must stay where it is. */
int uplink_init(struct uplink *uplink, void *zmq_context, const struct keyfile *key,
                struct error *error) MUST_CHECK;
void uplink_fini(struct uplink *uplink);

/* `on_message` must call uplink_receive, and `on_handshake` uplink_check_handshake. The latter also comes
 * after a turn to another leader. Either may call uplink_fini. */
void uplink_watch(struct uplink *uplink, uv_loop_t *loop, void (*on_message)(void *context),
                  void (*on_handshake)(void *context), void *context);

/* Connects again with other keys. What was on its way is lost. */
void uplink_change_keys(struct uplink *uplink, const struct keyfile *key);

/* For one that is not watched: fills in each line's socket and then its monitor, and returns their number. */
int uplink_poll_items(const struct uplink *uplink, zmq_pollitem_t items[2 * UPLINK_MAX_LINES]);

/* Whether it has turned to another leader, which has none of what was sent before. */
bool uplink_take_turn(struct uplink *uplink);

/* Sets the version. The message is dropped if too many wait. */
void uplink_send(struct uplink *uplink, Spate__ToCoordinator *message);

/* Takes a message, for the caller to free, or gives NULL. A refusal is an error. */
int uplink_receive(struct uplink *uplink, Spate__FromCoordinator **message, struct error *error) MUST_CHECK;

/* Takes an event from each monitor. It is an error if a coordinator has refused the key, unless another one
 * leads. */
int uplink_check_handshake(struct uplink *uplink, struct error *error) MUST_CHECK;

/* Says why nothing comes from the coordinator, as far as that is known. */
void uplink_explain_silence(const struct uplink *uplink, struct error *error);

#endif
