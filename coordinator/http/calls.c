/* Requests to the core on behalf of HTTP clients, and the way back of its replies. */
#include "coordinator/http/internal.h"
#include "engine/base/entropy.h"

/* The core drops a request that only looks unless its client shows that it is still there. */
#define REMINDER_INTERVAL_NS (2 * SECOND_NS)

struct own_route {
    uint64_t mark, call;
};

static_assert(sizeof(struct own_route) == sizeof(struct route), "one is sent as the other");

static void send_request(struct inquiry *inquiry, Spate__Request *request)
{
    struct route route;
    memcpy(&route, &(struct own_route){inquiry->api->route_mark, inquiry->call}, sizeof route);
    struct core_time now = core_time_now();
    request->id = inquiry->call;
    inquiry->asked_ns = now.steady_ns;
    core_ask(inquiry->api->core, now, &route, &inquiry->bearer, request);
}

int inquiry_ask(struct inquiry *inquiry, Spate__Request *request, reply_presenter *present)
{
    inquiry->call = entropy_next() | 1;
    inquiry->present = present;
    send_request(inquiry, request);
    return 0;
}

int inquiry_watch(struct inquiry *inquiry, Spate__Request *request, reply_presenter *present)
{
    size_t count = 0;
    for (const struct inquiry *other = LIST_FIRST(&inquiry->api->inquiries); other;
         other = LIST_NEXT(other, link))
        count += other->is_watcher && !exchange_is_answered(other->exchange);
    if (count >= API_MAX_WATCHERS) {
        exchange_refuse(inquiry->exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "%d requests are waiting for an end or a log, which is the limit", API_MAX_WATCHERS);
        return 0;
    }
    inquiry->is_watcher = true;
    return inquiry_ask(inquiry, request, present);
}

unsigned status_of_error(enum error_code code)
{
    return code == ERROR_INVALID ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_CONFLICT;
}

void inquiry_fail(struct inquiry *inquiry, enum error_code code, const char *message)
{
    exchange_refuse(inquiry->exchange, status_of_error(code), "%s", message);
}

int inquiry_answer_text(struct inquiry *inquiry, const char *json)
{
    exchange_answer(inquiry->exchange, MHD_HTTP_OK, "application/json", json, strlen(json));
    return 0;
}

void present_json(struct inquiry *inquiry, const Spate__Reply *reply)
{
    inquiry_answer_text(inquiry, reply->json ? reply->json : "{}");
}

static void take_reply(struct inquiry *inquiry, const Spate__Reply *reply)
{
    if (reply->progress == SPATE__REPLY__PROGRESS__PENDING)
        return;
    if (reply->progress == SPATE__REPLY__PROGRESS__UNKNOWN)
        exchange_refuse(inquiry->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the coordinator was held up and dropped the request; send it again");
    else if (reply->failure && reply->failure->code == ERROR_INVALID && inquiry->names_topology &&
             !inquiry->topology)
        exchange_refuse(inquiry->exchange, MHD_HTTP_NOT_FOUND, "%s", reply->failure->message);
    else if (reply->failure && !(inquiry->endpoint->is_submission && reply->json))
        inquiry_fail(inquiry, reply->failure->code, reply->failure->message);
    else
        inquiry->present(inquiry, reply);
}

bool api_take_message(struct api *api, const struct route *route, const Spate__FromCoordinator *message)
{
    struct own_route own;
    memcpy(&own, route, sizeof own);
    if (own.mark != api->route_mark)
        return false;
    struct inquiry *inquiry = LIST_FIRST(&api->inquiries);
    while (inquiry && inquiry->call != own.call)
        inquiry = LIST_NEXT(inquiry, link);
    if (inquiry && message->body_case == SPATE__FROM_COORDINATOR__BODY_REPLY)
        take_reply(inquiry, message->reply);
    else if (inquiry && message->body_case == SPATE__FROM_COORDINATOR__BODY_REFUSAL)
        exchange_refuse(inquiry->exchange, MHD_HTTP_UNAUTHORIZED, "%s", message->refusal);
    return true;
}

void inquiries_tick(struct api *api)
{
    struct core_time now = core_time_now();
    for (struct inquiry *inquiry = LIST_FIRST(&api->inquiries); inquiry; inquiry = LIST_NEXT(inquiry, link)) {
        if (!inquiry->token || exchange_is_answered(inquiry->exchange))
            continue;
        struct error error;
        if (core_check_token(api->core, now, inquiry->token, &inquiry->bearer, &error))
            exchange_refuse(inquiry->exchange, MHD_HTTP_UNAUTHORIZED, "%s", error.message);
        else if (inquiry->call && now.steady_ns - inquiry->asked_ns >= REMINDER_INTERVAL_NS)
            send_request(inquiry, REQUEST(REMIND, .remind = EMPTY));
    }
}
