/* What becomes of each packet: the content store, and the choice between answering here and passing on. */
#include "worker/node/internal.h"

static bool is_call_without_code(const struct query *query)
{
    return query->call.size > 0 && query->code.size == 0;
}

/* Such a call means whatever code has the function's name now, so it is never answered from stale Data. */
static bool find_stored(struct station *station, const struct interest *interest, spate_string *data)
{
    spate_string key = pending_key(station, interest->name, interest->can_be_prefix);
    if (cache_get(&station->store, key, clock_steady_ns(), data))
        return true;
    struct query query;
    query_parse(interest->name, &query);
    return !interest->must_be_fresh && !is_call_without_code(&query) &&
           cache_get(&station->store, key, 0, data);
}

static bool is_worth_storing(const struct pending *pending, const struct data *data)
{
    const struct query *query = &pending->query;
    if (data->content_type == NDN_CONTENT_ERROR || data->content_type == NDN_CONTENT_BOXED ||
        data->content_type == NDN_CONTENT_KEY || query->kind == QUERY_MANIFEST ||
        query->kind == QUERY_COMPUTES)
        return false;
    /* A bare prefix asks for the latest element, or for the node's counters. */
    return query->kind != QUERY_WHOLE || query->call.size > 0 ||
           (data->freshness_ms > 0 && data->name.size == pending->interest.name.size);
}

void forwarder_answer(struct station *station, struct pending *pending, const struct data *data)
{
    enum {
        MAX_FRESHNESS_MS = 1 << 30
    };
    if (is_worth_storing(pending, data))
        cache_put(&station->store, pending->item.key, data->whole,
                  clock_steady_ns() + (int64_t)MIN_OF(data->freshness_ms, MAX_FRESHNESS_MS) * MILLISECOND_NS);
    pending_satisfy(station, pending, data->whole);
}

void forwarder_refuse(struct station *station, struct pending *pending, enum refusal refusal,
                      const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    struct buffer packet = {0};
    errand_append_refusal(station, &packet, pending->interest.name, refusal, spate_text(error.message));
    pending_satisfy(station, pending, buffer_view(&packet));
    buffer_fini(&packet);
}

/* ---- Interests ---- */

void forwarder_send(struct station *station, struct pending *pending, struct face *face)
{
    int64_t now_ns = clock_steady_ns();
    struct interest interest = pending->interest;
    int64_t left_ns = CLAMP(pending->deadline_ns - now_ns, 0, MAX_LIFETIME_MS * MILLISECOND_NS);
    interest.lifetime_ms = (uint64_t)(left_ns / MILLISECOND_NS) + 1;
    interest.hop_limit--;
    interest.must_be_fresh |= is_call_without_code(&pending->query);
    interest_append(face_output(face), &interest);
    pending->state = PENDING_FORWARDED;
    pending->state_until_ns = now_ns + left_ns;
    pending->upstream = face;
    station->counters.interests_out++;
}

static void forward(struct station *station, struct pending *pending, const struct route *route)
{
    struct face *face = route->neighbour ? neighbour_face(station, route->neighbour) : NULL;
    pending->needs_cluster_signature = route->worker != NULL;
    if (!route->neighbour)
        forwarder_refuse(station, pending, REFUSAL_UNREACHABLE, "the worker %s is not connected",
                         route->worker);
    else if (!face)
        forwarder_refuse(station, pending, REFUSAL_UNREACHABLE, "%s", route->neighbour->failure.message);
    else if (pending->interest.hop_limit <= 1)
        forwarder_refuse(station, pending, REFUSAL_NO_ROUTE, "its hop limit ran out at %s", station->worker);
    else if (interest_most_bytes(&pending->interest) > NDN_MAX_PACKET_BYTES) /* the next node would hang up */
        forwarder_refuse(station, pending, REFUSAL_INVALID, "the Interest is too large to pass on");
    else
        forwarder_send(station, pending, face);
}

static void refuse_unrouted(struct station *station, struct pending *pending)
{
    if (clock_steady_ns() < pending->state_until_ns)
        return;
    struct buffer uri = {0};
    name_to_uri(pending->query.prefix, &uri);
    forwarder_refuse(station, pending, REFUSAL_NO_ROUTE, "%s knows of no stream %s, and has no route for it",
                     station->worker, buffer_text(&uri));
    buffer_fini(&uri);
}

static void dispatch_pinned(struct station *station, struct pending *pending, const char *function,
                            const char *pin)
{
    const struct route *route = route_to_worker(station, pin);
    if (route && route->neighbour)
        forward(station, pending, route);
    else
        forwarder_refuse(station, pending, REFUSAL_UNREACHABLE,
                         "%s is pinned to the worker %s, which is not connected or has no --ndn", function,
                         pin);
}

/* A call runs on the last node that can compute on the way to its first stream. */
static void dispatch_call(struct station *station, struct pending *pending, const struct formula *call)
{
    const char *pin = library_pin_elsewhere(station, call);
    if (pin) {
        dispatch_pinned(station, pending, call->text, pin);
        return;
    }
    const struct published_function *function = library_find(station, call->text);
    const struct route *route = route_for_name(station, pending->interest.name);
    bool is_here = (function && function->content->pin) || shelf_find(station, pending->query.prefix) ||
                   (!formula_first_stream(call) && (function || !route));
    enum scouting scouting = is_here || !route || route->worker
                                 ? SCOUTING_FOUND_NODE
                                 : errand_scouting(station, pending->query.prefix);
    pending->may_fall_back = true;
    if (is_here || scouting == SCOUTING_FOUND_NONE)
        errand_begin(station, pending, NULL);
    else if (!route)
        refuse_unrouted(station, pending);
    else if (scouting == SCOUTING_DUE)
        errand_scout(station, pending);
    else
        forward(station, pending, route);
}

void forwarder_dispatch(struct station *station, struct pending *pending)
{
    const struct query *query = &pending->query;
    if (errand_answer_own(station, pending))
        return;
    bool is_ours = query->kind != QUERY_FOREIGN && query->kind != QUERY_COMPUTES;
    const struct route *route;
    if (is_ours && query->call.size > 0 && query->kind != QUERY_MANIFEST) {
        struct arena arena = {0};
        struct formula call;
        struct error error;
        if (query_formula(query, &arena, &call, &error))
            forwarder_refuse(station, pending, REFUSAL_INVALID, "%s", error.message);
        else
            dispatch_call(station, pending, &call);
        arena_fini(&arena);
    } else if (is_ours && (query->call.size > 0 || shelf_find(station, query->prefix))) {
        errand_begin(station, pending, NULL);
    } else if ((route = route_for_name(station, pending->interest.name))) {
        forward(station, pending, route);
    } else {
        refuse_unrouted(station, pending);
    }
}

static void reply(struct face *face, const struct packet *packet, spate_string data)
{
    packet_append_answer(face_output(face), data, packet->token);
    face->station->counters.data_out++;
}

static void refuse_at_once(struct station *station, struct face *face, const struct packet *packet,
                           enum refusal refusal, const char *problem)
{
    struct buffer data = {0};
    char *message = string_format("%s %s", station->worker, problem);
    errand_append_refusal(station, &data, packet->interest.name, refusal, spate_text(message));
    reply(face, packet, buffer_view(&data));
    free(message);
    buffer_fini(&data);
}

static void take_interest(struct station *station, struct face *face, const struct packet *packet)
{
    const struct interest *interest = &packet->interest;
    spate_string data;
    station->counters.interests_in++;
    if (find_stored(station, interest, &data)) {
        reply(face, packet, data);
        station->counters.hits++;
        return;
    }
    struct query query;
    query_parse(interest->name, &query);
    if (query.kind == QUERY_COMPUTES) { /* at once, or it would join this node's own question to the next */
        struct buffer answer = {0};
        errand_append_scout_answer(station, &answer, interest->name);
        reply(face, packet, buffer_view(&answer));
        buffer_fini(&answer);
        return;
    }
    station->counters.misses++;
    struct pending *pending = pending_find(station, interest->name, interest->can_be_prefix);
    if (pending && pending->state == PENDING_FORWARDED && interest->nonce == pending->interest.nonce &&
        interest->hop_limit < pending->interest.hop_limit) {
        refuse_at_once(station, face, packet, REFUSAL_NO_ROUTE,
                       "got its own request back: the routes form a loop");
        return;
    }
    if (!pending && face->wait_count < MAX_WAITS_OF_FACE)
        pending = pending_new(station, interest);
    int64_t lifetime_ns = (int64_t)MIN_OF(interest->lifetime_ms, MAX_LIFETIME_MS) * MILLISECOND_NS;
    if (!pending || !pending_add_face(pending, face, packet->token, clock_steady_ns() + lifetime_ns))
        refuse_at_once(station, face, packet, REFUSAL_BUSY, "has too many requests waiting");
}

void forwarder_express(struct station *station, const struct interest *interest, struct wait *wait,
                       int64_t deadline_ns)
{
    spate_string data;
    bool is_stored = find_stored(station, interest, &data);
    struct pending *pending =
        is_stored ? NULL : pending_find(station, interest->name, interest->can_be_prefix);
    if (!is_stored && !pending)
        pending = pending_new(station, interest);
    if (!wait)
        return;
    wait->packet.size = 0;
    wait->deadline_ns = 0;
    if (pending) {
        pending_add_wait(pending, wait, deadline_ns);
        return;
    }
    if (is_stored)
        buffer_append_view(&wait->packet, data);
    else
        errand_append_refusal(station, &wait->packet, interest->name, REFUSAL_BUSY,
                              spate_text("the node has too many requests waiting"));
    agenda_add(station, wait->on_answer);
}

/* ---- Data ---- */

static struct pending *find_sent(struct station *station, const struct face *face, spate_string name,
                                 bool can_be_prefix)
{
    struct pending *pending = pending_find(station, name, can_be_prefix);
    return pending && pending->state == PENDING_FORWARDED && pending->upstream == face ? pending : NULL;
}

static void take_answer(struct station *station, struct pending *pending, const struct data *data)
{
    /* A certificate is signed by the cluster's own key, and is its reader's to check. */
    if (pending->needs_cluster_signature &&
        !name_has_prefix(pending->interest.name, spate_text(NDN_KEY_NAME_START)) &&
        !is_signed_in_cluster(station, data)) {
        forwarder_refuse(station, pending, REFUSAL_UNREACHABLE,
                         "what %s got from %s is not signed by a node of its cluster", station->worker,
                         pending->upstream->neighbour->text);
        return;
    }
    struct answer earlier = {0};
    if (pending->may_fall_back && data->content_type == NDN_CONTENT_ERROR)
        refusal_parse(data->content, &earlier);
    if (refusal_is_of_node(earlier.refusal))
        errand_begin(station, pending, &earlier);
    else
        forwarder_answer(station, pending, data);
    answer_fini(&earlier);
}

static void take_data(struct station *station, struct face *face, const struct data *data)
{
    station->counters.data_in++;
    struct pending *pending = find_sent(station, face, data->name, false);
    if (pending)
        take_answer(station, pending, data);
    spate_string rest = data->name;
    for (struct tlv component; tlv_take(&rest, &component);) {
        spate_string prefix = {data->name.data, data->name.size - rest.size};
        /* A refusal is of one request, and says nothing of shorter names. */
        if ((rest.size == 0 || data->content_type != NDN_CONTENT_ERROR) &&
            (pending = find_sent(station, face, prefix, true)) && query_is_answered_by(prefix, data->name))
            take_answer(station, pending, data);
    }
}

static void take_nack(struct station *station, struct face *face, const struct interest *interest)
{
    struct pending *pending = find_sent(station, face, interest->name, interest->can_be_prefix);
    if (pending)
        forwarder_refuse(station, pending, REFUSAL_NO_ROUTE, "the forwarder at %s has no route for it",
                         face->neighbour->text);
}

void forwarder_take(struct station *station, struct face *face, spate_string frame)
{
    struct packet packet;
    if (packet_parse(frame, &packet) == PACKET_INTEREST)
        take_interest(station, face, &packet);
    else if (packet.kind == PACKET_DATA)
        take_data(station, face, &packet.data);
    else if (packet.kind == PACKET_NACK)
        take_nack(station, face, &packet.interest);
}
