/* One end of a reliable, ordered stream of messages over a link that may lose, repeat or reorder packets.
 *
 * It is a state machine without I/O or timers. Messages are cut into numbered segments, so that a large one
 * does not hold heartbeats up. Every packet says how far its sender has come, so a receiver notices a gap
 * from whatever arrives next, a heartbeat at the latest, and asks the sender to go back. Nothing is sent
 * twice just because the link is slow. */
#ifndef ENGINE_NET_SESSION_H
#define ENGINE_NET_SESSION_H

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "engine/net/protocol.h"

enum {
    SESSION_SEGMENT_BYTES = 64 << 10,
    SESSION_WINDOW_SEGMENTS = 64 /* sent but not acknowledged */
};

struct session {
    uint64_t id;

    struct segment *oldest; /* not acknowledged; the list goes on to `newest` */
    struct segment *newest;
    struct segment *unsent;
    uint64_t acknowledged;
    uint64_t next_sequence; /* that of `unsent` */
    uint64_t ever_sent;
    uint64_t ever_queued;
    uint32_t round;
    size_t backlog_bytes; /* the memory that the list takes; the owner bounds it */

    uint64_t received;
    bool has_gap;
    uint32_t gap_round;
    struct buffer partial;
    bool is_partial_whole;
    bool owes_packet;
};

void session_init(struct session *session, uint64_t id);
void session_fini(struct session *session);

/* Queues a message, of at most PROTOCOL_MAX_MESSAGE_BYTES. */
void session_send(struct session *session, const ProtobufCMessage *message);

/* The same for one that is packed. It has arrived once `acknowledged` has reached the result. */
uint64_t session_send_bytes(struct session *session, const uint8_t *bytes, size_t size);

/* Makes sure that there is a packet to send. Call it about once a second. */
void session_heartbeat(struct session *session);

/* After any other call, send packets until this says that there are none. Each borrows from the session until
 * the next call. */
bool session_next_packet(struct session *session, Spate__Packet *packet);

/* If the packet completes a message, `message->data` is not NULL. It lasts until the next packet, and no
 * longer than this one. After an error the peer has broken the rules and the session is useless. */
int session_receive(struct session *session, const Spate__Packet *packet, ProtobufCBinaryData *message,
                    struct error *error) MUST_CHECK;

#endif
