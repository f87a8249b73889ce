#include "engine/named/consumer.h"

#include <poll.h>

#include "engine/base/clock.h"
#include "engine/named/query.h"

#define LIFETIME_NS (10 * SECOND_NS)
#define RESEND_NS (4 * SECOND_NS) /* well within that, so that a computation is not given up meanwhile */
#define BUSY_RESEND_NS (200 * MILLISECOND_NS)
#define CONNECTING_NS (5 * MILLISECOND_NS)

static void unlist(struct consumer *consumer, struct ask *ask)
{
    if (!ask->back)
        return;
    *ask->back = ask->next;
    if (ask->next)
        ask->next->back = ask->back;
    else
        consumer->last = ask->back;
    ask->back = NULL;
}

static void finish(struct consumer *consumer, struct ask *ask)
{
    unlist(consumer, ask);
    ask->state = ASK_DONE;
}

static void refuse_all(struct consumer *consumer, enum refusal refusal, const char *message)
{
    while (consumer->asks) {
        answer_set(&consumer->asks->retrieval.answer, refusal, spate_text(message));
        finish(consumer, consumer->asks);
    }
}

static void restart(struct ask *ask, const struct ndn_identity *signer, int64_t resend_ns)
{
    retrieval_begin(&ask->retrieval, buffer_view(&ask->name), signer);
    ask->state = ASK_SENT;
    ask->resend_ns = resend_ns;
}

void consumer_ask(struct consumer *consumer, struct ask *ask, spate_string name, int64_t deadline_ns)
{
    unlist(consumer, ask);
    ask->name.size = 0;
    buffer_append_view(&ask->name, name);
    ask->deadline_ns = deadline_ns;
    ask->was_busy = false;
    restart(ask, NULL, 0);
    ask->next = NULL;
    ask->back = consumer->asks ? consumer->last : &consumer->asks;
    *ask->back = ask;
    consumer->last = &ask->next;
}

void consumer_cancel(struct consumer *consumer, struct ask *ask)
{
    unlist(consumer, ask);
    retrieval_fini(&ask->retrieval);
    buffer_fini(&ask->name);
    *ask = (struct ask){0};
}

static void disconnect(struct consumer *consumer)
{
    if (consumer->is_connected)
        ndn_link_fini(&consumer->link);
    consumer->is_connected = false;
}

void consumer_fini(struct consumer *consumer)
{
    consumer_cancel(consumer, &consumer->certificate_ask);
    consumer_cancel(consumer, &consumer->key_ask);
    disconnect(consumer);
    free(consumer->vouched);
    buffer_fini(&consumer->grant_name);
    grant_fini(&consumer->grant);
}

/* ---- Private streams ---- */

static void open_element(struct consumer *consumer, struct ask *ask)
{
    struct answer *answer = &ask->retrieval.answer;
    struct query query;
    struct buffer name = {0}, plain = {0};
    query_parse(buffer_view(&ask->name), &query);
    if (!consumer->identity) {
        answer_refuse(answer, REFUSAL_PRIVATE, "the stream is private, and needs the identity of a reader");
    } else if (!element_key_name(query.prefix, buffer_view(&answer->text), &name)) {
        answer_refuse(answer, REFUSAL_FAILED, "the sealed element is cut short");
    } else if (!spate_string_equals(buffer_view(&name), buffer_view(&consumer->grant_name))) {
        ask->state = ASK_AWAITS_KEY;
        if (consumer->key_ask.state != ASK_SENT) {
            consumer_ask(consumer, &consumer->key_ask, buffer_view(&name), NEVER_NS);
            restart(&consumer->key_ask, consumer->identity, 0);
        }
        buffer_fini(&name);
        return;
    } else if (element_open(consumer->grant.key, query.prefix, query.number, buffer_view(&answer->text),
                            &plain)) {
        answer_set(answer, REFUSAL_NONE, buffer_view(&plain));
    } else {
        answer_refuse(answer, REFUSAL_FAILED, "the sealed element is damaged");
    }
    buffer_fini(&name);
    buffer_fini(&plain);
    finish(consumer, ask);
}

static void take_key(struct consumer *consumer)
{
    struct answer *answer = &consumer->key_ask.retrieval.answer;
    grant_fini(&consumer->grant);
    consumer->grant_name.size = 0;
    if (!answer->refusal && !grant_parse(buffer_view(&answer->text), &consumer->grant))
        answer_refuse(answer, REFUSAL_FAILED, "the stream's key cannot be read");
    enum refusal refusal = answer->refusal;
    if (!refusal)
        buffer_append_view(&consumer->grant_name, buffer_view(&consumer->key_ask.name));
    for (struct ask *ask = consumer->asks, *next; ask; ask = next) {
        next = ask->next;
        if (ask->state == ASK_AWAITS_KEY && !refusal) {
            open_element(consumer, ask);
        } else if (ask->state == ASK_AWAITS_KEY) {
            answer_set(&ask->retrieval.answer, refusal, buffer_view(&answer->text));
            finish(consumer, ask);
        }
    }
}

static void take_answer(struct consumer *consumer, struct ask *ask)
{
    const struct retrieval *retrieval = &ask->retrieval;
    ask->was_busy = retrieval->answer.refusal == REFUSAL_BUSY;
    if (ask->was_busy || retrieval->answer.refusal == REFUSAL_TIMEOUT)
        restart(ask, retrieval->signer, clock_steady_ns() + BUSY_RESEND_NS);
    else if (retrieval->answer.refusal == REFUSAL_PRIVATE && consumer->identity && !retrieval->signer)
        restart(ask, consumer->identity, 0); /* only now, so that all share what is public */
    else if (retrieval->is_sealed && ask != &consumer->key_ask)
        open_element(consumer, ask);
    else
        finish(consumer, ask);
}

/* ---- Signatures ---- */

static const struct ndn_key *find_signer(const struct ndn_key *keys, size_t count, const struct data *data)
{
    for (size_t i = 0; i < count; i++) {
        struct ndn_key_name name = ndn_key_name(&keys[i]);
        if (name_has_prefix(data->signature.key_name, ndn_key_name_view(&name)))
            return &keys[i];
    }
    return NULL;
}

static bool is_signed_by_trusted(const struct consumer *consumer, const struct data *data)
{
    for (size_t i = 0; i < consumer->trusted_count; i++)
        if (data_verify(data, &consumer->trusted[i]))
            return true;
    return false;
}

static void distrust(struct consumer *consumer)
{
    refuse_all(consumer, REFUSAL_UNTRUSTED,
               "an answer is not signed by a trusted key, nor by one that those vouch for");
}

static void take_certificate(struct consumer *consumer, const struct data *data)
{
    struct ndn_key key;
    bool is_key = certificate_key(data, &key);
    struct ndn_key_name name = is_key ? ndn_key_name(&key) : (struct ndn_key_name){0};
    if (!is_key ||
        !spate_string_equals(ndn_key_name_view(&name), buffer_view(&consumer->certificate_ask.name)) ||
        !is_signed_by_trusted(consumer, data)) {
        distrust(consumer);
        return;
    }
    finish(consumer, &consumer->certificate_ask);
    if (consumer->vouched_count == CONSUMER_MAX_KEYS)
        ARRAY_REMOVE(consumer->vouched, consumer->vouched_count, 0);
    *ARRAY_PUSH(consumer->vouched, consumer->vouched_count) = key;
    for (struct ask *ask = consumer->asks; ask; ask = ask->next)
        ask->resend_ns = 0;
}

/* A packet of an unknown signer is dropped, and asked for again once that one's certificate has come. */
static bool is_believed(struct consumer *consumer, const struct data *data)
{
    if (consumer->trusted_count == 0)
        return true;
    const struct ndn_key *key = find_signer(consumer->vouched, consumer->vouched_count, data);
    if (key ? data_verify(data, key) : is_signed_by_trusted(consumer, data))
        return true;
    if (key || data->signature.key_name.size == 0 ||
        find_signer(consumer->trusted, consumer->trusted_count, data))
        distrust(consumer);
    else if (consumer->certificate_ask.state != ASK_SENT)
        consumer_ask(consumer, &consumer->certificate_ask, data->signature.key_name, NEVER_NS);
    return false;
}

/* ---- The connection ---- */

static void take_data(struct consumer *consumer, const struct data *data)
{
    struct ask *ask = consumer->asks;
    while (ask && !(ask->state == ASK_SENT && retrieval_wants(&ask->retrieval, data)))
        ask = ask->next;
    if (ask == &consumer->certificate_ask) {
        take_certificate(consumer, data);
    } else if (ask && is_believed(consumer, data)) {
        if (retrieval_take(&ask->retrieval, data))
            take_answer(consumer, ask);
        else
            ask->resend_ns = 0;
        if (ask == &consumer->key_ask && ask->state == ASK_DONE)
            take_key(consumer);
    }
}

/* A Nack is a forwarder's way to say that it has no route. */
static void take_nack(struct consumer *consumer, const struct interest *interest)
{
    for (struct ask *ask = consumer->asks; ask; ask = ask->next) {
        if (ask->state == ASK_SENT &&
            spate_string_equals(buffer_view(&ask->retrieval.name), interest->name)) {
            refuse_all(consumer, REFUSAL_NO_ROUTE, "the forwarder has no route for the name");
            return;
        }
    }
}

static int receive(struct consumer *consumer, struct error *error)
{
    if (ndn_link_receive(&consumer->link, error))
        return ERROR_FAILED;
    spate_string frame;
    enum frame_state state;
    while ((state = ndn_link_take(&consumer->link, &frame)) == FRAME_WHOLE) {
        struct packet packet;
        if (packet_parse(frame, &packet) == PACKET_DATA)
            take_data(consumer, &packet.data);
        else if (packet.kind == PACKET_NACK)
            take_nack(consumer, &packet.interest);
    }
    return state == FRAME_INVALID ? error_set(error, ERROR_FAILED, "what it sends is not NDN") : 0;
}

static void express(struct consumer *consumer, struct ask *ask, int64_t now_ns)
{
    int64_t lifetime_ns = MIN_OF(ask->deadline_ns - now_ns, LIFETIME_NS);
    struct interest interest =
        retrieval_interest(&ask->retrieval, (uint64_t)(lifetime_ns / MILLISECOND_NS) + 1);
    interest_append(&consumer->link.output, &interest);
    ask->resend_ns = now_ns + RESEND_NS;
}

static int send_due(struct consumer *consumer, struct error *error)
{
    int64_t now_ns = clock_steady_ns();
    /* Nothing is added behind what is stuck, which bounds the output. */
    bool is_stuck = consumer->link.output.size > 0;
    for (struct ask *ask = consumer->asks; ask && !is_stuck; ask = ask->next)
        if (ask->state == ASK_SENT && ask->resend_ns <= now_ns && now_ns < ask->deadline_ns)
            express(consumer, ask, now_ns);
    return ndn_link_send(&consumer->link, error);
}

static bool expire(struct consumer *consumer)
{
    int64_t now_ns = clock_steady_ns();
    bool has_expired = false;
    for (struct ask *ask = consumer->asks, *next; ask; ask = next) {
        next = ask->next;
        if (ask->deadline_ns <= now_ns) {
            answer_refuse(&ask->retrieval.answer, REFUSAL_TIMEOUT, "%s",
                          ask->was_busy ? "every node on the way stayed busy" : "no answer came in time");
            finish(consumer, ask);
            has_expired = true;
        }
    }
    return has_expired;
}

static int exchange(struct consumer *consumer, int wait_ms, struct error *error)
{
    if (!consumer->is_connected && ndn_link_dial(&consumer->link, &consumer->address, error))
        return ERROR_FAILED;
    consumer->is_connected = true;
    if (send_due(consumer, error))
        return ERROR_FAILED;
    struct pollfd wait = {consumer->link.descriptor, POLLIN | (consumer->link.output.size ? POLLOUT : 0), 0};
    int64_t patience_ms = ROUND_UP(consumer_patience_ns(consumer), MILLISECOND_NS) / MILLISECOND_NS;
    if (poll(&wait, 1, (int)MIN_OF(wait_ms, patience_ms)) > 0 && receive(consumer, error))
        return ERROR_FAILED;
    return expire(consumer) ? 0 : send_due(consumer, error);
}

void consumer_pump(struct consumer *consumer, int wait_ms)
{
    struct error error;
    if (!consumer->asks || exchange(consumer, wait_ms, &error) == 0)
        return;
    char address[ADDRESS_TEXT_BYTES];
    address_format(&consumer->address, address);
    error_prefix(&error, "cannot reach the node at %s", address);
    disconnect(consumer);
    refuse_all(consumer, REFUSAL_UNREACHABLE, error.message);
}

int consumer_descriptor(const struct consumer *consumer)
{
    return consumer->is_connected ? consumer->link.descriptor : -1;
}

int64_t consumer_patience_ns(const struct consumer *consumer)
{
    if (consumer->is_connected && consumer->link.output.size > 0)
        return CONNECTING_NS;
    int64_t now_ns = clock_steady_ns(), due_ns = now_ns + RESEND_NS;
    for (const struct ask *ask = consumer->asks; ask; ask = ask->next)
        due_ns = MIN_OF(due_ns,
                        ask->state == ASK_SENT ? MIN_OF(ask->resend_ns, ask->deadline_ns) : ask->deadline_ns);
    return MAX_OF(due_ns - now_ns, 0);
}

struct answer *consumer_fetch(struct consumer *consumer, struct ask *ask, spate_string name,
                              int64_t deadline_ns)
{
    consumer_ask(consumer, ask, name, deadline_ns);
    while (ask->state != ASK_DONE)
        consumer_pump(consumer, INT32_MAX);
    return &ask->retrieval.answer;
}
