/* The table of pending Interests. An entry lasts as long as someone waits for it. */
#include "engine/base/entropy.h"
#include "worker/node/internal.h"

#define UNROUTED_NS SECOND_NS
/* A client that asks again the moment its Interest has expired finds its computation still going. */
#define GRACE_NS (200 * MILLISECOND_NS)
/* An Interest that was sent on is renewed this long before it expires, for those who wait longer. */
#define RENEWAL_NS (300 * MILLISECOND_NS)

enum {
    SWEEP_MS = 100,
    ERRAND_BYTES = 1024 /* roughly what it takes to work on an entry here */
};

static size_t cost_of(const struct pending *pending)
{
    return sizeof *pending + pending->bytes.capacity + ERRAND_BYTES;
}

spate_string pending_key(struct station *station, spate_string name, bool can_be_prefix)
{
    station->key.size = 0;
    buffer_append_view(&station->key, name);
    buffer_append_byte(&station->key, (char)can_be_prefix);
    return buffer_view(&station->key);
}

struct pending *pending_find(struct station *station, spate_string name, bool can_be_prefix)
{
    struct table_item *item =
        item_table_find(&station->pending_table, pending_key(station, name, can_be_prefix));
    return item ? CONTAINER_OF(item, struct pending, item) : NULL;
}

void wait_init(struct wait *wait, struct chore *on_answer)
{
    *wait = (struct wait){.on_answer = on_answer};
    ring_init(&wait->of_pending);
    ring_init(&wait->of_face);
}

/* One of a face is freed. */
static void detach(struct station *station, struct wait *wait)
{
    ring_leave(&wait->of_pending);
    wait->pending = NULL;
    if (!wait->face)
        return;
    ring_leave(&wait->of_face);
    wait->face->wait_count--;
    station->pending_bytes -= sizeof *wait;
    free(wait);
}

static void deliver(struct station *station, struct wait *wait, spate_string data)
{
    if (!wait->face) {
        wait->packet.size = 0;
        buffer_append_view(&wait->packet, data);
        agenda_add(station, wait->on_answer);
    } else if (data.size > 0) {
        packet_append_answer(face_output(wait->face), data, spate_bytes(wait->token, wait->token_size));
        station->counters.data_out++;
    }
    detach(station, wait);
}

void pending_satisfy(struct station *station, struct pending *pending, spate_string data)
{
    for (struct ring *link; (link = ring_take(&pending->waits));)
        deliver(station, CONTAINER_OF(link, struct wait, of_pending), data);
    item_table_remove(&station->pending_table, &pending->item);
    ring_leave(&pending->link);
    ring_leave(&pending->dispatch.link);
    errand_cancel(station, pending);
    station->pending_bytes -= cost_of(pending);
    buffer_fini(&pending->bytes);
    free(pending);
}

void wait_cancel(struct station *station, struct wait *wait)
{
    if (wait->pending)
        detach(station, wait);
}

static void expire_waits(struct station *station, struct pending *pending, int64_t now_ns)
{
    struct ring waits;
    ring_move(&pending->waits, &waits);
    for (struct ring *link; (link = ring_take(&waits));) {
        struct wait *wait = CONTAINER_OF(link, struct wait, of_pending);
        if (wait->deadline_ns + (wait->face ? GRACE_NS : 0) <= now_ns)
            deliver(station, wait, spate_text(""));
        else
            ring_append(&pending->waits, link);
    }
}

static void look_after(struct station *station, struct pending *pending, int64_t now_ns)
{
    expire_waits(station, pending, now_ns);
    /* Nobody waits for what is fetched ahead, but an answer is on its way. */
    bool is_wanted = !ring_is_empty(&pending->waits) ||
                     (pending->state == PENDING_FORWARDED && now_ns < pending->state_until_ns);
    if (!is_wanted)
        pending_satisfy(station, pending, spate_text(""));
    else if (pending->state == PENDING_UNROUTED && now_ns >= pending->state_until_ns)
        agenda_add(station, &pending->dispatch);
    else if (pending->state == PENDING_FORWARDED && !ring_is_empty(&pending->waits) &&
             now_ns + RENEWAL_NS >= pending->state_until_ns &&
             pending->deadline_ns > pending->state_until_ns + SWEEP_MS * MILLISECOND_NS) {
        pending->interest.nonce = (uint32_t)entropy_next();
        forwarder_send(station, pending, pending->upstream);
    }
}

static void sweep(uv_timer_t *timer)
{
    struct station *station = CONTAINER_OF(timer, struct station, sweeper);
    int64_t now_ns = clock_steady_ns();
    struct ring pendings;
    ring_move(&station->pendings, &pendings);
    for (struct ring *link; (link = ring_take(&pendings));) {
        ring_append(&station->pendings, link);
        struct pending *pending = CONTAINER_OF(link, struct pending, link);
        if (ring_is_empty(&pending->dispatch.link))
            look_after(station, pending, now_ns);
    }
    if (ring_is_empty(&station->pendings))
        uv_timer_stop(timer);
}

static void dispatch(struct station *station, struct chore *chore)
{
    forwarder_dispatch(station, CONTAINER_OF(chore, struct pending, dispatch));
}

static void keep_interest(struct station *station, struct pending *pending, const struct interest *interest)
{
    buffer_append_view(&pending->bytes, pending_key(station, interest->name, interest->can_be_prefix));
    size_t key_size = pending->bytes.size;
    buffer_append_view(&pending->bytes, interest->hint);
    buffer_append_view(&pending->bytes, interest->tail);
    const char *hint = pending->bytes.data + key_size, *tail = hint + interest->hint.size;
    struct interest *kept = &pending->interest;
    *kept = *interest;
    kept->name.data = pending->bytes.data;
    kept->hint.data = hint;
    kept->tail.data = tail;
    kept->parameters.data =
        interest->parameters.size ? tail + (interest->parameters.data - interest->tail.data) : "";
    kept->signature.key_name = spate_text("");
    kept->signature.value.data =
        interest->signature.value.size ? tail + (interest->signature.value.data - interest->tail.data) : "";
    query_parse(kept->name, &pending->query);
    item_table_add(&station->pending_table, &pending->item, spate_bytes(pending->bytes.data, key_size));
}

struct pending *pending_new(struct station *station, const struct interest *interest)
{
    if (station->pending_bytes >= MAX_PENDING_BYTES)
        return NULL;
    struct pending *pending = memory_new(1, sizeof *pending);
    keep_interest(station, pending, interest);
    ring_init(&pending->link);
    ring_init(&pending->waits);
    ring_append(&station->pendings, &pending->link);
    int64_t lifetime_ns = (int64_t)MIN_OF(interest->lifetime_ms, MAX_LIFETIME_MS) * MILLISECOND_NS;
    pending->deadline_ns = clock_steady_ns() + lifetime_ns;
    pending->state_until_ns = pending->deadline_ns - lifetime_ns + MIN_OF(lifetime_ns / 2, UNROUTED_NS);
    station->pending_bytes += cost_of(pending);
    chore_init(&pending->dispatch, dispatch);
    agenda_add(station, &pending->dispatch);
    if (!uv_is_active((uv_handle_t *)&station->sweeper))
        uv_timer_start(&station->sweeper, sweep, SWEEP_MS, SWEEP_MS);
    return pending;
}

void pending_add_wait(struct pending *pending, struct wait *wait, int64_t deadline_ns)
{
    wait->pending = pending;
    wait->deadline_ns = MAX_OF(wait->deadline_ns, deadline_ns);
    pending->deadline_ns = MAX_OF(pending->deadline_ns, deadline_ns);
    ring_append(&pending->waits, &wait->of_pending);
}

/* Among the latest only, so that a flood of tokens costs no more than a flood of names. */
static struct wait *find_repeated(const struct pending *pending, const struct face *face, spate_string token)
{
    const struct ring *link = pending->waits.previous;
    for (size_t i = 0; i < MAX_FACES && link != &pending->waits; i++, link = link->previous) {
        struct wait *wait = CONTAINER_OF(link, struct wait, of_pending);
        if (wait->face == face && spate_string_equals(spate_bytes(wait->token, wait->token_size), token))
            return wait;
    }
    return NULL;
}

bool pending_add_face(struct pending *pending, struct face *face, spate_string token, int64_t deadline_ns)
{
    struct wait *wait = find_repeated(pending, face, token);
    if (!wait) {
        if (face->wait_count == MAX_WAITS_OF_FACE ||
            face->station->pending_bytes >= MAX_PENDING_BYTES + (1 << 20))
            return false;
        wait = memory_new(1, sizeof *wait);
        wait_init(wait, NULL);
        wait->face = face;
        wait->token_size = (uint8_t)token.size;
        memcpy(wait->token, token.data, token.size);
        ring_append(&face->waits, &wait->of_face);
        face->wait_count++;
        face->station->pending_bytes += sizeof *wait;
    }
    pending_add_wait(pending, wait, deadline_ns);
    return true;
}

void pending_forget_face(struct station *station, struct face *face, const char *cause)
{
    for (struct ring *link; (link = ring_take(&face->waits));)
        detach(station, CONTAINER_OF(link, struct wait, of_face));
    if (!face->neighbour)
        return;
    struct ring pendings;
    ring_move(&station->pendings, &pendings);
    for (struct ring *link; (link = ring_take(&pendings));) {
        ring_append(&station->pendings, link);
        struct pending *pending = CONTAINER_OF(link, struct pending, link);
        if (pending->state == PENDING_FORWARDED && pending->upstream == face)
            forwarder_refuse(station, pending, REFUSAL_UNREACHABLE, "%s", cause);
    }
}

void pending_dispatch_unrouted(struct station *station)
{
    for (struct ring *link = station->pendings.next; link != &station->pendings; link = link->next) {
        struct pending *pending = CONTAINER_OF(link, struct pending, link);
        if (pending->state == PENDING_UNROUTED)
            agenda_add(station, &pending->dispatch);
    }
}

void pending_close_all(struct station *station)
{
    for (struct ring *link; (link = ring_take(&station->pendings));)
        pending_satisfy(station, CONTAINER_OF(link, struct pending, link), spate_text(""));
    item_table_fini(&station->pending_table);
}
