#include "worker/runner/lane.h"

#include <inttypes.h>
#include <pthread.h>

#include "engine/base/clock.h"
#include "engine/base/pool.h"
#include "engine/net/socket.h"
#include "engine/task/wire.h"
#include "worker/runner/seal.h"
#include "worker/runner/squeezer.h"

enum {
    FRAME_SLACK_BYTES = 1 << 10, /* for the header, and a tag or what CURVE adds */
    KEPT_PIECES_BYTES = 4 << 20, /* so that the parts of a handoff reuse one buffer */
    ROUND_TRIPS = 8,
    SOUNDINGS = 5,
};

enum frame_kind {
    FRAME_MESSAGE, /* or the last piece of one */
    FRAME_PIECE,
    FRAME_HEARTBEAT,
    FRAME_COMPRESSED = 1 << 8, /* added to the kind */
};

struct frame_header {
    uint64_t sequence;
    uint32_t attempt;
    uint16_t lane;
    uint16_t kind;
};

/* It echoes the last one received, so a round trip costs no frame and needs no common clock. */
struct heartbeat {
    int64_t sent_ns;
    int64_t echo_ns; /* that one's `sent_ns` plus the time since it arrived, or 0 */
};

struct lane {
    struct lane_config config;

    pthread_mutex_t lock; /* which is the barrier that ZeroMQ asks for when a socket changes threads */
    void *socket;
    uint64_t sent;
    struct seal *outgoing_seal; /* both are NULL unless the lane is plain */

    struct seal *incoming_seal;
    uint64_t received;
    bool has_bad_frame; /* since the last good one */
    struct buffer pieces;
    uint32_t silent_beats;
    int64_t peer_sent_ns, heard_ns;
    int64_t round_trips_ns[ROUND_TRIPS];
    uint64_t round_trip_count;
    int64_t bare_round_trip_ns; /* the least of all, which no queue of ours can make rise */
    bool owes_sounding;

    struct squeezer squeezer;
};

int lane_new(const struct lane_config *config, struct lane **made, struct error *error)
{
    struct lane *lane = memory_new(1, sizeof *lane);
    lane->config = *config;
    lane->config.endpoint = config->endpoint ? string_copy(config->endpoint) : NULL;
    pthread_mutex_init(&lane->lock, NULL);
    struct seal_purpose outgoing = {config->attempt, config->number, true};
    struct seal_purpose incoming = {config->attempt, config->number, false};
    if (lane_is_plain(config->number) &&
        (seal_new(config->keys, config->public_key, outgoing, &lane->outgoing_seal, error) ||
         seal_new(config->keys, config->public_key, incoming, &lane->incoming_seal, error))) {
        lane_free(lane);
        return ERROR_FAILED;
    }
    *made = lane;
    return 0;
}

void lane_free(struct lane *lane)
{
    if (!lane)
        return;
    if (lane->socket)
        zmq_close(lane->socket);
    pthread_mutex_destroy(&lane->lock);
    seal_free(lane->outgoing_seal);
    seal_free(lane->incoming_seal);
    buffer_fini(&lane->pieces);
    squeezer_fini(&lane->squeezer);
    free((char *)lane->config.endpoint);
    free(lane);
}

/* Credit bounds what is queued, so there is no high-water mark to block or drop at. */
void *lane_open_socket(void *context, int type)
{
    void *socket;
    if (socket_open(context, type, &socket, NULL))
        return NULL;
    socket_set(socket, ZMQ_SNDHWM, 0);
    socket_set(socket, ZMQ_RCVHWM, 0);
    int64_t limit = LANE_PIECE_BYTES + FRAME_SLACK_BYTES;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &limit, sizeof limit);
    return socket;
}

/* ---- Sending, with the lock held ---- */

static int introduce(const struct lane *lane, void *socket, struct error *error)
{
    const struct lane_config *config = &lane->config;
    if (!lane->outgoing_seal)
        return curve_make_client(socket, config->keys, config->public_key, error);
    const char *name = config->keys->public_key, *password = seal_password(lane->outgoing_seal);
    if (zmq_setsockopt(socket, ZMQ_PLAIN_USERNAME, name, strlen(name)) != 0 ||
        zmq_setsockopt(socket, ZMQ_PLAIN_PASSWORD, password, strlen(password)) != 0)
        return error_from_errno(error, "cannot set up a plain link");
    return 0;
}

int lane_open_dialer(const struct lane *lane, void **socket, struct error *error)
{
    const struct lane_config *config = &lane->config;
    *socket = NULL;
    if (!config->endpoint)
        return error_set(error, ERROR_FAILED,
                         "cannot reach the runner on worker '%s', since both it and this one only dial out",
                         config->worker);
    void *opened = lane_open_socket(config->context, lane_is_plain(config->number) ? ZMQ_PUSH : ZMQ_DEALER);
    if (!opened)
        return error_set(error, ERROR_FAILED, "cannot open a socket for %s: %s", config->endpoint,
                         zmq_strerror(zmq_errno()));
    socket_set(opened, ZMQ_IPV6, strchr(config->endpoint, '[') != NULL);
    if (introduce(lane, opened, error)) {
        zmq_close(opened);
        return ERROR_FAILED;
    }
    *socket = opened;
    return 0;
}

int lane_connect(const struct lane *lane, void *socket, struct error *error)
{
    if (zmq_connect(socket, lane->config.endpoint) == 0)
        return 0;
    return error_set(error, ERROR_FAILED, "cannot connect to %s: %s", lane->config.endpoint,
                     zmq_strerror(zmq_errno()));
}

static int connect_for_sending(struct lane *lane, struct error *error)
{
    void *socket;
    if (lane_open_dialer(lane, &socket, error))
        return ERROR_FAILED;
    socket_set(socket, ZMQ_RCVHWM, 1); /* nothing is read from it */
    if (lane_connect(lane, socket, error)) {
        zmq_close(socket);
        return ERROR_FAILED;
    }
    lane->socket = socket;
    return 0;
}

/* The room for a frame's body, with more before and after it. */
static char *take_body(size_t size)
{
    char *frame = pool_take(sizeof(struct frame_header) + size + SEAL_TAG_BYTES);
    return frame + sizeof(struct frame_header);
}

static void release_frame(void *frame, void *unused)
{
    (void)unused;
    pool_return(frame);
}

static int transmit(struct lane *lane, zmq_msg_t *frame, struct error *error)
{
    if (lane->config.answer) {
        answer_post(lane->config.answer, frame);
        return 0;
    }
    int status = lane->socket ? 0 : connect_for_sending(lane, error);
    while (status == 0 && zmq_msg_send(frame, lane->socket, ZMQ_DONTWAIT) < 0) {
        if (zmq_errno() != EINTR)
            status = error_set(error, ERROR_FAILED, "cannot send to the runner on worker '%s': %s",
                               lane->config.worker, zmq_strerror(zmq_errno()));
    }
    return status;
}

/* Returns whether it has replaced the body. */
static bool compress(struct lane *lane, char **body, size_t *size)
{
    char *smaller = take_body(*size);
    size_t smaller_size = squeezer_compress(&lane->squeezer, (spate_string){*body, *size}, smaller);
    pool_return((smaller_size ? *body : smaller) - sizeof(struct frame_header));
    if (smaller_size) {
        *body = smaller;
        *size = smaller_size;
    }
    return smaller_size != 0;
}

/* Takes the body. */
static int send_frame(struct lane *lane, enum frame_kind kind, char *body, size_t size, struct error *error)
{
    struct frame_header header = {++lane->sent, lane->config.attempt, (uint16_t)lane->config.number, kind};
    if (lane->config.is_compressed && compress(lane, &body, &size))
        header.kind |= FRAME_COMPRESSED;
    char *frame = memcpy(body - sizeof header, &header, sizeof header);
    size += sizeof header;
    if (lane->outgoing_seal) {
        seal_sign(lane->outgoing_seal, header.sequence, frame, size);
        size += SEAL_TAG_BYTES;
    }
    zmq_msg_t part;
    if (zmq_msg_init_data(&part, frame, size, release_frame, NULL) != 0)
        memory_exhausted(sizeof part);
    int status = transmit(lane, &part, error);
    zmq_msg_close(&part);
    return status;
}

/* Takes the body. */
static int send_in_pieces(struct lane *lane, char *body, size_t size, struct error *error)
{
    int status = 0;
    for (size_t at = 0; at < size && status == 0; at += LANE_PIECE_BYTES) {
        size_t piece = MIN_OF(size - at, LANE_PIECE_BYTES);
        status = send_frame(lane, at + piece < size ? FRAME_PIECE : FRAME_MESSAGE,
                            memcpy(take_body(piece), body + at, piece), piece, error);
    }
    pool_return(body - sizeof(struct frame_header));
    return status;
}

/* ---- Sending ---- */

int lane_send(struct lane *lane, const struct message *message, struct error *error)
{
    size_t size = wire_size(message);
    if (size > LANE_MAX_MESSAGE_BYTES)
        return error_set(error, ERROR_FAILED,
                         "%zu bytes of rows cannot go to worker '%s' at once; the limit is %d", size,
                         lane->config.worker, LANE_MAX_MESSAGE_BYTES);
    char *body = take_body(size);
    wire_encode(message, body);
    pthread_mutex_lock(&lane->lock);
    int status = size <= LANE_PIECE_BYTES ? send_frame(lane, FRAME_MESSAGE, body, size, error)
                                          : send_in_pieces(lane, body, size, error);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

static int send_heartbeat(struct lane *lane, struct error *error)
{
    struct heartbeat beat = {.sent_ns = clock_steady_ns()};
    if (lane->heard_ns)
        beat.echo_ns = (int64_t)((uint64_t)lane->peer_sent_ns + (uint64_t)(beat.sent_ns - lane->heard_ns));
    return send_frame(lane, FRAME_HEARTBEAT, memcpy(take_body(sizeof beat), &beat, sizeof beat), sizeof beat,
                      error);
}

static int complain_of_silence(const struct lane *lane, uint32_t beats, struct error *error)
{
    const struct lane_config *config = &lane->config;
    error_format(error, ERROR_FAILED, "the runner on worker '%s', %s%s, has not been heard for %u seconds",
                 config->worker, config->endpoint ? "at " : "which only dials out",
                 config->endpoint ? config->endpoint : "", beats * LANE_HEARTBEAT_MS / 1000);
    if (config->number != DEFAULT_LANE)
        error_append(error, " on the %s", lane_name(config->number));
    return ERROR_FAILED;
}

/* Either side's first frame starts the heartbeats, in both directions. */
int lane_beat(struct lane *lane, uint32_t max_silent_beats, struct error *error)
{
    int status = 0;
    pthread_mutex_lock(&lane->lock);
    if (lane->sent > 0 || lane->received > 0)
        status = ++lane->silent_beats > max_silent_beats ? complain_of_silence(lane, max_silent_beats, error)
                                                         : send_heartbeat(lane, error);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

int lane_sound(struct lane *lane, struct error *error)
{
    if (!lane->owes_sounding)
        return 0;
    lane->owes_sounding = false;
    pthread_mutex_lock(&lane->lock);
    int status = send_heartbeat(lane, error);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

/* ---- Receiving ---- */

uint32_t lane_of_frame(spate_string frame)
{
    struct frame_header header = {.lane = LANE_COUNT};
    if (frame.size >= sizeof header)
        memcpy(&header, frame.data, sizeof header);
    return MIN_OF(header.lane, LANE_COUNT);
}

static void take_heartbeat(struct lane *lane, spate_string body)
{
    struct heartbeat beat = {0};
    memcpy(&beat, body.data, MIN_OF(body.size, sizeof beat));
    lane->peer_sent_ns = beat.sent_ns;
    lane->heard_ns = clock_steady_ns();
    lane->owes_sounding = lane->round_trip_count < SOUNDINGS;
    if (beat.echo_ns <= 0)
        return;
    /* Two clocks drift apart by more in a second than a short trip takes. */
    int64_t round_trip_ns = MAX_OF(lane->heard_ns - beat.echo_ns, 1);
    if (lane->round_trip_count == 0 || round_trip_ns < lane->bare_round_trip_ns)
        lane->bare_round_trip_ns = round_trip_ns;
    lane->round_trips_ns[lane->round_trip_count++ % ROUND_TRIPS] = round_trip_ns;
}

static int take_piece(struct lane *lane, enum frame_kind kind, spate_string body, struct message **message,
                      struct error *error)
{
    if (kind == FRAME_MESSAGE && lane->pieces.size == 0)
        return wire_decode(body, message, error);
    if (lane->pieces.size + body.size > LANE_MAX_MESSAGE_BYTES)
        return error_set(error, ERROR_FAILED, "worker '%s' sent a message of more than %d bytes",
                         lane->config.worker, LANE_MAX_MESSAGE_BYTES);
    buffer_append(&lane->pieces, body.data, body.size);
    if (kind == FRAME_PIECE)
        return 0;
    int status = wire_decode((spate_string){lane->pieces.data, lane->pieces.size}, message, error);
    lane->pieces.size = 0;
    if (lane->pieces.capacity > KEPT_PIECES_BYTES)
        buffer_fini(&lane->pieces);
    return status;
}

static int take_compressed(struct lane *lane, enum frame_kind kind, spate_string body,
                           struct message **message, struct error *error)
{
    if (!lane->config.is_compressed)
        return error_set(error, ERROR_FAILED,
                         "worker '%s' sent a compressed frame on a link that is not to be",
                         lane->config.worker);
    char *room = pool_take(LANE_PIECE_BYTES);
    size_t size = squeezer_expand(&lane->squeezer, body, room, LANE_PIECE_BYTES);
    int status =
        size ? take_piece(lane, kind, (spate_string){room, size}, message, error)
             : error_set(error, ERROR_FAILED,
                         "worker '%s' sent a compressed frame that is damaged, or holds more than %d bytes",
                         lane->config.worker, LANE_PIECE_BYTES);
    pool_return(room);
    return status;
}

static int take_content(struct lane *lane, uint16_t kind, spate_string body, struct message **message,
                        struct error *error)
{
    if (kind == FRAME_HEARTBEAT) {
        take_heartbeat(lane, body);
        return 0;
    }
    int status = kind & FRAME_COMPRESSED
                     ? take_compressed(lane, kind & ~FRAME_COMPRESSED, body, message, error)
                     : take_piece(lane, kind, body, message, error);
    if (*message)
        (*message)->round_trip_ns = lane->bare_round_trip_ns;
    return status;
}

static int complain_of_gap(const struct lane *lane, struct error *error)
{
    const char *name = lane_name(lane->config.number), *worker = lane->config.worker;
    if (lane->has_bad_frame)
        return error_set(error, ERROR_FAILED,
                         "the %s from worker '%s' was damaged or tampered with: frame %" PRIu64
                         " failed its MAC",
                         name, worker, lane->received + 1);
    return error_set(error, ERROR_FAILED,
                     "the %s from worker '%s' was cut, and lost frames after number %" PRIu64, name, worker,
                     lane->received);
}

int lane_receive(struct lane *lane, spate_string frame, struct message **message, struct error *error)
{
    *message = NULL;
    struct frame_header header;
    size_t overhead = sizeof header + (lane->incoming_seal ? SEAL_TAG_BYTES : 0);
    if (frame.size < overhead)
        return 0;
    memcpy(&header, frame.data, sizeof header);
    if (lane->incoming_seal) {
        bool is_true = seal_verify(lane->incoming_seal, header.sequence, frame);
        lane->has_bad_frame |= !is_true;
        if (!is_true || header.sequence <= lane->received)
            return 0;
    }
    if (header.attempt != lane->config.attempt || header.sequence != lane->received + 1)
        return complain_of_gap(lane, error);
    lane->owes_sounding = lane->received++ == 0;
    lane->silent_beats = 0;
    lane->has_bad_frame = false;
    spate_string body = {frame.data + sizeof header, frame.size - overhead};
    return take_content(lane, header.kind, body, message, error);
}

bool lane_admits(const struct lane *lane, spate_string password)
{
    return lane->incoming_seal && seal_has_password(lane->incoming_seal, password);
}

int64_t lane_round_trip_ns(const struct lane *lane)
{
    int64_t least_ns = lane->round_trips_ns[0];
    for (uint64_t i = 1; i < MIN_OF(lane->round_trip_count, ROUND_TRIPS); i++)
        least_ns = MIN_OF(least_ns, lane->round_trips_ns[i]);
    return least_ns;
}
