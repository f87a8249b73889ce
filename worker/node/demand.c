/* Getting an element or a value, from this worker's disk, from a computation here, or from the network. */
#include "worker/node/internal.h"

#define OWN_LIFETIME_NS (10 * SECOND_NS)

static void resume(struct station *station, struct chore *chore);

void demand_init(struct demand *demand, struct chore *on_done)
{
    *demand = (struct demand){.on_done = on_done};
    ring_init(&demand->link);
    chore_init(&demand->resume, resume);
    wait_init(&demand->wait, &demand->resume);
}

void demand_cancel(struct station *station, struct demand *demand)
{
    if (demand->computation)
        computations_leave(station, demand);
    ring_leave(&demand->link);
    ring_leave(&demand->resume.link);
    wait_cancel(station, &demand->wait);
    demand->is_retrieving = false;
    demand->state = DEMAND_IDLE;
}

void demand_fini(struct station *station, struct demand *demand)
{
    demand_cancel(station, demand);
    answer_fini(&demand->answer);
    retrieval_fini(&demand->retrieval);
    buffer_fini(&demand->wait.packet);
    buffer_fini(&demand->name);
    buffer_fini(&demand->sealed);
}

void demand_finish(struct station *station, struct demand *demand)
{
    if (demand->state == DEMAND_WAITING)
        agenda_add(station, demand->on_done);
    demand->state = DEMAND_DONE;
}

/* Until it is seen to wait, finishing does not wake the caller, who is still there. */
static void note_waiting(struct demand *demand)
{
    if (demand->state != DEMAND_DONE)
        demand->state = DEMAND_WAITING;
}

static void begin(struct demand *demand, const struct formula *formula, int64_t deadline_ns)
{
    demand->state = DEMAND_IDLE;
    demand->formula = formula;
    demand->deadline_ns = deadline_ns;
    demand->name.size = 0;
    if (formula)
        formula_append_name(formula, &demand->name);
}

static void express(struct station *station, struct demand *demand)
{
    int64_t now_ns = clock_steady_ns(), lifetime_ns = CLAMP(demand->deadline_ns - now_ns, 0, OWN_LIFETIME_NS);
    struct interest interest =
        retrieval_interest(&demand->retrieval, (uint64_t)(lifetime_ns / MILLISECOND_NS));
    demand->is_retrieving = true;
    forwarder_express(station, &interest, &demand->wait, now_ns + lifetime_ns);
}

static void retrieve(struct station *station, struct demand *demand, spate_string name, bool is_signed)
{
    retrieval_begin(&demand->retrieval, name, is_signed ? &station->identity : NULL);
    express(station, demand);
}

void demand_name(struct station *station, struct demand *demand, spate_string name, int64_t deadline_ns)
{
    begin(demand, NULL, deadline_ns);
    demand->kind = DEMAND_NAME;
    retrieve(station, demand, name, false);
    note_waiting(demand);
}

void demand_manifest(struct station *station, struct demand *demand, const struct formula *stream,
                     int64_t deadline_ns)
{
    begin(demand, stream, deadline_ns);
    demand->kind = DEMAND_NAME;
    const struct local_stream *local = shelf_find(station, buffer_view(&demand->name));
    if (local) {
        answer_set(&demand->answer, REFUSAL_NONE, spate_text(""));
        manifest_append(&demand->answer.text, stream, local->head.bounds, spate_text(""));
        demand_finish(station, demand);
    } else {
        tlv_append(&demand->name, TLV_KEYWORD, spate_text(KEYWORD_MANIFEST));
        retrieve(station, demand, buffer_view(&demand->name), false);
    }
    note_waiting(demand);
}

/* ---- Elements ---- */

/* Only the function that reads a private stream itself can be public, or origin(f(stream)) would tell all for
 * a suitable f. */
static bool may_read(struct demand *demand, const struct stream_policy *policy)
{
    const struct rights *rights = &demand->rights;
    const char *stream = demand->formula->text;
    if (policy->reader_count == 0 || !rights->function)
        return true;
    if (rights->is_mobile)
        answer_refuse(&demand->answer, REFUSAL_PRIVATE,
                      "%s is private, and %s can read it only if it is pinned", stream, rights->function);
    else if (stream_policy_has_function(policy, rights->function) ||
             (rights->principal && stream_policy_has_reader(policy, rights->principal)))
        return true;
    else
        answer_refuse(&demand->answer, REFUSAL_PRIVATE,
                      "%s is private, and %s of it is only for its readers%s", stream, rights->function,
                      rights->principal ? ", of which this identity is not one" : "");
    return false;
}

static void seek_element(struct station *station, struct demand *demand)
{
    demand->kind = DEMAND_ELEMENT;
    struct local_stream *stream = shelf_find(station, buffer_view(&demand->name));
    if (stream && may_read(demand, &stream->head.policy) &&
        !shelf_read(stream, demand->number, &demand->answer)) {
        ring_append(&stream->demands, &demand->link);
    } else if (stream) {
        demand_finish(station, demand);
    } else if (!demand->rights.function) {
        answer_refuse(&demand->answer, REFUSAL_NO_ROUTE, "%s has been removed", demand->formula->text);
        demand_finish(station, demand);
    } else {
        size_t size = demand->name.size;
        tlv_append_number(&demand->name, TLV_SEQUENCE, demand->number);
        retrieve(station, demand, buffer_view(&demand->name), false);
        demand->name.size = size;
    }
}

void demand_element(struct station *station, struct demand *demand, const struct formula *stream,
                    uint64_t number, struct rights rights, int64_t deadline_ns)
{
    begin(demand, stream, deadline_ns);
    demand->number = number;
    demand->rights = rights;
    seek_element(station, demand);
    note_waiting(demand);
}

static void open_sealed(struct station *station, struct demand *demand, spate_string grant_text)
{
    struct grant grant;
    bool is_usable = grant_parse(grant_text, &grant) && grant.policy.reader_count > 0;
    answer_set(&demand->answer, REFUSAL_NONE, spate_text(""));
    if (!is_usable || (may_read(demand, &grant.policy) &&
                       !element_open(grant.key, buffer_view(&demand->name), demand->number,
                                     buffer_view(&demand->sealed), &demand->answer.text)))
        answer_refuse(&demand->answer, REFUSAL_FAILED, "an element of %s, or its key, is damaged",
                      demand->formula->text);
    grant_fini(&grant);
    answer_make_json_line(&demand->answer);
    demand_finish(station, demand);
}

static void take_sealed(struct station *station, struct demand *demand)
{
    struct buffer name = {0};
    spate_string grant_text = spate_text("");
    demand->sealed.size = 0;
    buffer_append_view(&demand->sealed, buffer_view(&demand->answer.text));
    if (!element_key_name(buffer_view(&demand->name), buffer_view(&demand->sealed), &name) ||
        cache_get(&station->notes, buffer_view(&name), 0, &grant_text)) {
        open_sealed(station, demand, grant_text);
    } else {
        demand->kind = DEMAND_KEY;
        retrieve(station, demand, buffer_view(&name), true);
    }
    buffer_fini(&name);
}

static void take_key(struct station *station, struct demand *demand)
{
    const struct retrieval *retrieval = &demand->retrieval;
    if (!retrieval->answer.refusal) {
        cache_put(&station->notes, buffer_view(&retrieval->stem), buffer_view(&retrieval->answer.text),
                  NEVER_NS);
        open_sealed(station, demand, buffer_view(&retrieval->answer.text));
        return;
    }
    if (retrieval->answer.refusal == REFUSAL_PRIVATE)
        answer_refuse(&demand->answer, REFUSAL_NO_KEY,
                      "%s is private, and the node of %s is not among its readers", demand->formula->text,
                      station->worker);
    demand_finish(station, demand);
}

void demand_prefetch(struct station *station, const struct formula *stream, uint64_t first, uint64_t end)
{
    struct buffer name = {0};
    struct retrieval retrieval = {0};
    formula_append_name(stream, &name);
    size_t size = name.size;
    bool is_local = shelf_find(station, buffer_view(&name));
    for (uint64_t number = first; number < end && !is_local; number++, name.size = size) {
        tlv_append_number(&name, TLV_SEQUENCE, number);
        retrieval_begin(&retrieval, buffer_view(&name), NULL);
        struct interest interest = retrieval_interest(&retrieval, NDN_DEFAULT_LIFETIME_MS);
        forwarder_express(station, &interest, NULL, 0);
    }
    retrieval_fini(&retrieval);
    buffer_fini(&name);
}

/* ---- Values ---- */

/* The forwarder settles the other cases, for the node's own Interests as for anyone's. */
static bool surely_runs_here(const struct station *station, const struct demand *demand)
{
    const struct published_function *function = library_find(station, demand->formula->text);
    struct query query;
    query_parse(buffer_view(&demand->name), &query);
    return !library_pin_elsewhere(station, demand->formula) &&
           ((function && function->content->pin) || !formula_first_stream(demand->formula) ||
            shelf_find(station, query.prefix));
}

void demand_value(struct station *station, struct demand *demand, const struct formula *call,
                  const struct ndn_key *principal, bool is_local)
{
    begin(demand, call, NEVER_NS);
    demand->kind = DEMAND_VALUE;
    demand->rights = (struct rights){.principal = principal};
    if (!computations_join(station, demand)) {
        if (is_local || surely_runs_here(station, demand))
            computations_start(station, demand);
        else
            retrieve(station, demand, buffer_view(&demand->name), false);
    }
    note_waiting(demand);
}

/* ---- Answers from the network ---- */

/* The node cannot sign for its caller, but it may hold the stream's key itself. */
static void compute_for_reader(struct station *station, struct demand *demand)
{
    const char *pin = library_pin_elsewhere(station, demand->formula);
    if (pin) {
        answer_refuse(&demand->answer, REFUSAL_PRIVATE,
                      "%s is not public and is pinned to %s, so a call that runs on %s cannot use it; call "
                      "it by itself",
                      demand->formula->text, pin, station->worker);
        demand_finish(station, demand);
    } else if (!computations_join(station, demand)) {
        computations_start(station, demand);
    }
}

static void take_answer(struct station *station, struct demand *demand)
{
    const struct answer *answer = &demand->retrieval.answer;
    answer_set(&demand->answer, answer->refusal, buffer_view(&answer->text));
    if (demand->kind == DEMAND_KEY) {
        take_key(station, demand);
    } else if (demand->kind == DEMAND_ELEMENT && shelf_find(station, buffer_view(&demand->name))) {
        seek_element(station, demand); /* the stream has begun here meanwhile */
    } else if (demand->kind == DEMAND_ELEMENT && demand->retrieval.is_sealed) {
        take_sealed(station, demand);
    } else if (demand->kind == DEMAND_VALUE && answer->refusal == REFUSAL_PRIVATE &&
               demand->rights.principal) {
        compute_for_reader(station, demand);
    } else {
        if (demand->kind != DEMAND_NAME)
            answer_make_json_line(&demand->answer);
        demand_finish(station, demand);
    }
}

static void resume(struct station *station, struct chore *chore)
{
    struct demand *demand = CONTAINER_OF(chore, struct demand, resume);
    if (!demand->is_retrieving) {
        seek_element(station, demand);
        return;
    }
    demand->is_retrieving = false;
    struct packet packet;
    bool has_data = packet_parse(buffer_view(&demand->wait.packet), &packet) == PACKET_DATA;
    if (has_data && retrieval_take(&demand->retrieval, &packet.data)) {
        take_answer(station, demand);
    } else if (has_data || clock_steady_ns() < demand->deadline_ns) {
        express(station, demand);
    } else {
        answer_refuse(&demand->answer, REFUSAL_TIMEOUT, "no answer came in time");
        demand_finish(station, demand);
    }
}
