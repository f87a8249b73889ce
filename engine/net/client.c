#include "engine/net/client.h"

#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/memory.h"
#include "engine/net/socket.h"
#include "engine/net/uplink.h"

enum {
    REMIND_MS = 500,
    SLOWEST_UPLOAD_BYTES_PER_MS = 128 /* a megabit a second */
};

struct client {
    void *own_context; /* NULL for a local client */
    struct uplink uplink;
    int patience_ms;
    int interrupt;
};

/* A request on its way. */
struct call {
    Spate__Request *request;
    Spate__Reply *reply;
    int64_t remind_ns;
    int64_t silence_ns; /* how long we have listened in vain */
};

static int client_make(void *zmq_context, const struct keyfile *key, struct client **client,
                       struct error *error)
{
    struct uplink uplink;
    int status = uplink_init(&uplink, zmq_context, key, error);
    if (status != 0)
        return status;
    *client = memory_new(1, sizeof **client);
    **client = (struct client){key ? zmq_context : NULL, uplink, CLIENT_DEFAULT_PATIENCE_MS, -1};
    return 0;
}

int client_new(const struct keyfile *key, struct client **client, struct error *error)
{
    void *zmq_context;
    int status = socket_context_new(&zmq_context, error);
    if (status == 0 && (status = client_make(zmq_context, key, client, error)) != 0)
        socket_context_free(zmq_context);
    return status;
}

int client_new_local(void *zmq_context, struct client **client, struct error *error)
{
    return client_make(zmq_context, NULL, client, error);
}

void client_free(struct client *client)
{
    if (!client)
        return;
    uplink_fini(&client->uplink);
    socket_context_free(client->own_context);
    free(client);
}

void client_set_patience(struct client *client, int patience_ms)
{
    client->patience_ms = patience_ms;
}

void client_set_interrupt(struct client *client, int descriptor)
{
    client->interrupt = descriptor;
}

void client_reply_free(Spate__Reply *reply)
{
    if (reply)
        spate__reply__free_unpacked(reply, NULL);
}

static void send_request(struct client *client, Spate__Request *request)
{
    Spate__ToCoordinator message = SPATE__TO_COORDINATOR__INIT;
    message.body_case = SPATE__TO_COORDINATOR__BODY_REQUEST;
    message.request = request;
    uplink_send(&client->uplink, &message);
}

static void begin(struct client *client, struct call *call)
{
    send_request(client, call->request);
    int64_t size = (int64_t)spate__request__get_packed_size(call->request);
    call->silence_ns = -size / SLOWEST_UPLOAD_BYTES_PER_MS * MILLISECOND_NS;
    call->remind_ns = clock_steady_ns() + REMIND_MS * MILLISECOND_NS;
}

static void remind(struct client *client, struct call *call)
{
    Spate__Request__Empty empty = SPATE__REQUEST__EMPTY__INIT;
    Spate__Request reminder = SPATE__REQUEST__INIT;
    reminder.id = call->request->id;
    reminder.body_case = SPATE__REQUEST__BODY_REMIND;
    reminder.remind = &empty;
    send_request(client, &reminder);
    call->remind_ns = clock_steady_ns() + REMIND_MS * MILLISECOND_NS;
}

static int receive(struct client *client, struct call *call, struct error *error)
{
    Spate__FromCoordinator *message;
    int status = uplink_receive(&client->uplink, &message, error);
    if (!message)
        return status;
    call->silence_ns = 0;
    if (message->body_case == SPATE__FROM_COORDINATOR__BODY_REPLY &&
        message->reply->id == call->request->id) {
        if (message->reply->progress == SPATE__REPLY__PROGRESS__UNKNOWN) {
            begin(client, call);
        } else if (message->reply->progress == SPATE__REPLY__PROGRESS__DONE) {
            call->reply = message->reply;
            message->body_case = SPATE__FROM_COORDINATOR__BODY__NOT_SET; /* so that the reply outlives it */
        }
    }
    spate__from_coordinator__free_unpacked(message, NULL);
    return 0;
}

static int wait_once(struct client *client, struct call *call, struct error *error)
{
    zmq_pollitem_t items[] = {
        {.socket = client->uplink.socket, .events = ZMQ_POLLIN},
        {.fd = client->interrupt, .events = ZMQ_POLLIN},
        {.socket = client->uplink.monitor, .events = ZMQ_POLLIN},
    };
    int64_t start_ns = clock_steady_ns();
    int64_t timeout_ms = MAX_OF(0, call->remind_ns - start_ns) / MILLISECOND_NS + 1;
    if (zmq_poll(items, client->uplink.monitor ? 3 : 2, timeout_ms) < 0 && errno != EINTR)
        return error_from_errno(error, "cannot wait for the coordinator");
    /* Time for which this process was suspended is not the coordinator's silence. */
    int64_t now_ns = clock_steady_ns();
    call->silence_ns += MIN_OF(now_ns - start_ns, timeout_ms * MILLISECOND_NS);

    if (items[1].revents)
        return CLIENT_INTERRUPTED;
    if (items[0].revents)
        return receive(client, call, error);
    if (items[2].revents && uplink_check_handshake(&client->uplink, error) != 0)
        return ERROR_FAILED;
    if (client->own_context && call->silence_ns >= client->patience_ms * MILLISECOND_NS) {
        uplink_explain_silence(&client->uplink, error);
        return ERROR_FAILED;
    }
    if (now_ns >= call->remind_ns)
        remind(client, call);
    return 0;
}

int client_call(struct client *client, Spate__Request *request, Spate__Reply **reply, struct error *error)
{
    if (reply)
        *reply = NULL;
    request->id = entropy_next();
    size_t size = spate__request__get_packed_size(request);
    if (size > PROTOCOL_MAX_REQUEST_BYTES)
        return error_set(error, ERROR_INVALID, "the request takes %zu bytes, and the limit is %d", size,
                         PROTOCOL_MAX_REQUEST_BYTES);

    struct call call = {.request = request};
    begin(client, &call);
    while (!call.reply) {
        int status = wait_once(client, &call, error);
        if (status != 0) {
            if (status == CLIENT_INTERRUPTED)
                error_format(error, ERROR_FAILED, "interrupted");
            return status;
        }
    }

    int status = 0;
    const Spate__Failure *failure = call.reply->failure;
    if (failure) {
        enum error_code code = failure->code ? failure->code : ERROR_FAILED;
        status = error_set(error, code, "%s", failure->message);
    }
    if (reply && !failure)
        *reply = call.reply;
    else
        client_reply_free(call.reply);
    return status;
}
