/* The node's connections. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "worker/node/internal.h"

#define REDIAL_NS (250 * MILLISECOND_NS)

enum {
    PAUSE_OUTPUT_BYTES = 1 << 20,       /* a client that has this much to read is not listened to */
    MAX_OUTPUT_BYTES = 32 << 20,        /* and it is cut off at this, which waiting Interests can bring */
    MAX_TOTAL_OUTPUT_BYTES = 256 << 20, /* or at the first, once all together have this much */
    LISTENING_PAUSE_MS = 100,
};

static void on_closed(uv_handle_t *poll)
{
    struct face *face = CONTAINER_OF(poll, struct face, poll);
    ndn_link_fini(&face->link);
    free(face);
}

void face_close(struct face *face, const char *cause)
{
    struct station *station = face->station;
    struct neighbour *neighbour = face->neighbour;
    struct error failure = {0};
    if (neighbour) {
        error_format(&failure, ERROR_FAILED, "%s cannot reach %s: %s", station->worker, neighbour->text,
                     cause);
        neighbour->failure = failure;
        neighbour->face = NULL;
        neighbour->retry_ns = clock_steady_ns() + REDIAL_NS;
    } else {
        station->accepted_count--;
    }
    station->counters.faces--;
    station->output_bytes -= face->counted_output_bytes;
    ring_leave(&face->by_activity);
    pending_forget_face(station, face, failure.message);
    ring_leave(&face->turn.link);
    uv_close((uv_handle_t *)&face->poll, on_closed);
}

static void count_output(struct face *face)
{
    face->station->output_bytes += face->link.output.size - face->counted_output_bytes;
    face->counted_output_bytes = face->link.output.size;
}

struct buffer *face_output(struct face *face)
{
    count_output(face);
    bool is_crowded = face->station->output_bytes > MAX_TOTAL_OUTPUT_BYTES;
    if (face->link.output.size > (is_crowded ? PAUSE_OUTPUT_BYTES : MAX_OUTPUT_BYTES)) {
        face->is_overrun = true;
        buffer_fini(&face->link.output);
    }
    agenda_add(face->station, &face->turn);
    return &face->link.output;
}

/* A neighbour is always listened to, or two nodes could each wait for the other. */
static bool is_paused(const struct face *face)
{
    return !face->neighbour && face->link.output.size > PAUSE_OUTPUT_BYTES;
}

static int send_output(struct face *face, struct error *error)
{
    if (face->is_overrun)
        return error_set(error, ERROR_FAILED, "it does not read what it is sent");
    size_t size = face->link.output.size;
    int status = ndn_link_send(&face->link, error);
    face->station->counters.bytes_out += size - face->link.output.size;
    count_output(face);
    return status;
}

/* Returns FRAME_WHOLE if it had to stop early. */
static enum frame_state take_frames(struct face *face)
{
    spate_string frame;
    enum frame_state state = FRAME_WHOLE;
    while (!is_paused(face) && (state = ndn_link_take(&face->link, &frame)) == FRAME_WHOLE) {
        face->station->counters.bytes_in += frame.size;
        forwarder_take(face->station, face, frame);
    }
    return state;
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void take_turn(struct station *station, struct chore *turn)
{
    struct face *face = CONTAINER_OF(turn, struct face, turn);
    struct error error;
    enum frame_state state = take_frames(face);
    if (state == FRAME_INVALID || send_output(face, &error)) {
        face_close(face, state == FRAME_INVALID ? "what it sends is not NDN" : error.message);
        return;
    }
    if (state == FRAME_WHOLE && !is_paused(face))
        agenda_add(station, turn);
    else
        ring_leave(&turn->link);
    int events = (state == FRAME_PARTIAL ? UV_READABLE : 0) | (face->link.output.size ? UV_WRITABLE : 0);
    if (events != face->events)
        uv_poll_start(&face->poll, face->events = events, on_ready);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct face *face = CONTAINER_OF(poll, struct face, poll);
    struct error error = {.message = "the connection has failed"};
    if (((status < 0 || events & UV_READABLE) && ndn_link_receive(&face->link, &error)) || status < 0) {
        face_close(face, error.message);
        return;
    }
    ring_append(&face->station->faces, &face->by_activity);
    take_turn(face->station, &face->turn);
}

/* Takes the link. */
static struct face *face_new(struct station *station, struct ndn_link *link, struct neighbour *neighbour)
{
    struct face *face = memory_new(1, sizeof *face);
    *face = (struct face){.station = station, .link = *link, .neighbour = neighbour};
    if (uv_poll_init(&station->loop, &face->poll, link->descriptor) != 0) {
        on_closed((uv_handle_t *)&face->poll);
        return NULL;
    }
    ring_init(&face->by_activity);
    ring_init(&face->waits);
    ring_append(&station->faces, &face->by_activity);
    chore_init(&face->turn, take_turn);
    uv_poll_start(&face->poll, face->events = UV_READABLE, on_ready);
    station->counters.faces++;
    station->accepted_count += !neighbour;
    return face;
}

struct face *neighbour_face(struct station *station, struct neighbour *neighbour)
{
    if (neighbour->face || clock_steady_ns() < neighbour->retry_ns)
        return neighbour->face;
    struct ndn_link link;
    if (ndn_link_dial(&link, &neighbour->address, &neighbour->failure) == 0)
        return neighbour->face = face_new(station, &link, neighbour);
    error_prefix(&neighbour->failure, "%s cannot reach %s", station->worker, neighbour->text);
    neighbour->retry_ns = clock_steady_ns() + REDIAL_NS;
    return NULL;
}

/* So that connections which are merely held open cannot keep others out. */
static void close_quietest(struct station *station)
{
    for (struct ring *link = station->faces.next; link != &station->faces; link = link->next) {
        struct face *face = CONTAINER_OF(link, struct face, by_activity);
        if (!face->neighbour) {
            face_close(face, "");
            return;
        }
    }
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void listen_again(uv_timer_t *timer)
{
    uv_poll_start(&CONTAINER_OF(timer, struct station, listening_pause)->listening, UV_READABLE,
                  on_connection);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct station *station = CONTAINER_OF(poll, struct station, listening);
    int descriptor = accept4(station->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (status < 0 || (descriptor < 0 && errno != EAGAIN && errno != ECONNABORTED)) {
        uv_poll_stop(poll); /* out of descriptors, and the listener stays readable */
        uv_timer_start(&station->listening_pause, listen_again, LISTENING_PAUSE_MS, 0);
    }
    if (descriptor < 0)
        return;
    if (station->accepted_count == MAX_FACES)
        close_quietest(station);
    struct ndn_link link;
    ndn_link_init(&link, descriptor);
    face_new(station, &link, NULL);
}

int faces_listen(struct station *station, struct address *address, struct error *error)
{
    char text[ADDRESS_TEXT_BYTES];
    address_format(address, text);
    int descriptor = address_listen(address);
    if (descriptor < 0)
        return error_from_errno(error, "cannot listen on %s", text);
    if (uv_poll_init(&station->loop, &station->listening, descriptor) != 0) {
        close(descriptor);
        return error_set(error, ERROR_FAILED, "cannot listen on %s", text);
    }
    station->listener = descriptor;
    uv_poll_start(&station->listening, UV_READABLE, on_connection);
    return 0;
}

void faces_close_all(struct station *station)
{
    for (struct ring *link; (link = ring_take(&station->faces));)
        face_close(CONTAINER_OF(link, struct face, by_activity), "");
    if (station->listener >= 0) {
        uv_close((uv_handle_t *)&station->listening, NULL);
        close(station->listener);
    }
}
