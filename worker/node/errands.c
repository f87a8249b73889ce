/* Answers that are made here: elements, manifests, keys and results, as signed packets. */
#include <inttypes.h>

#include "worker/node/internal.h"

#define STATUS_NAME "\x08\x08localhop\x08\x05spate\x08\x06status"
#define SCOUTING_NS SECOND_NS
#define FOUND_NODE_NS (60 * SECOND_NS)
#define FOUND_NONE_NS (10 * SECOND_NS)

enum {
    LASTING_FRESHNESS_MS = 3600 * 1000,
    PUBLISHED_CODE_FRESHNESS_MS = 1000, /* since it can be replaced */
    PASSING_FRESHNESS_MS = 10,
    PACKET_OVERHEAD_BYTES = 200, /* all but the name and the content, with a link packet around it */
};

/* The work on one pending Interest. */
struct errand {
    struct pending *pending;
    struct chore on_done;
    struct demand demand;
    struct arena arena;
    struct formula formula;
    uint64_t number;
    bool is_signed;
    struct asker asker;
    struct answer earlier;
    struct buffer suffix; /* that completes the name, if the Interest allows a longer one */
};

void errand_append_refusal(struct station *station, struct buffer *packet, spate_string name,
                           enum refusal refusal, spate_string message)
{
    struct buffer content = {0};
    refusal_append(&content, refusal, message);
    data_append(
        packet,
        &(struct data){.name = name, .content_type = NDN_CONTENT_ERROR, .content = buffer_view(&content)},
        &station->identity);
    buffer_fini(&content);
    station->counters.refusals++;
}

static void refuse(struct station *station, struct pending *pending, struct answer *answer)
{
    forwarder_refuse(station, pending, answer->refusal, "%s", buffer_text(&answer->text));
}

static void cut_segment(struct data *data, uint64_t segment)
{
    size_t offset = segment * SEGMENT_BYTES;
    data->is_segment = true;
    data->content =
        spate_bytes(data->content.data + offset, MIN_OF(data->content.size - offset, SEGMENT_BYTES));
}

/* `data` has the content, its type and its freshness. */
static void send_data(struct station *station, struct pending *pending, struct data data, spate_string suffix)
{
    const struct query *query = &pending->query;
    bool may_extend = pending->interest.can_be_prefix && !query->has_segment;
    bool is_large = pending->interest.name.size + suffix.size + data.content.size + PACKET_OVERHEAD_BYTES >
                    NDN_MAX_PACKET_BYTES;
    data.last_segment = data.content.size ? (data.content.size - 1) / SEGMENT_BYTES : 0;
    if (query->has_segment ? query->segment > data.last_segment : is_large && !may_extend) {
        forwarder_refuse(station, pending, REFUSAL_INVALID, "it comes in segments, seg=0 to seg=%" PRIu64,
                         data.last_segment);
        return;
    }
    struct buffer name = {0}, packet = {0};
    buffer_append_view(&name, pending->interest.name);
    buffer_append_view(&name, may_extend ? suffix : spate_text(""));
    if (may_extend && (is_large || query->kind == QUERY_MANIFEST))
        tlv_append_number(&name, TLV_SEGMENT, 0);
    if (query->has_segment || (may_extend && (is_large || query->kind == QUERY_MANIFEST)))
        cut_segment(&data, query->segment);
    data.name = buffer_view(&name);
    data_append(&packet, &data, &station->identity);
    data.whole = buffer_view(&packet);
    forwarder_answer(station, pending, &data);
    buffer_fini(&name);
    buffer_fini(&packet);
}

static void send_plain(struct station *station, struct pending *pending, spate_string content,
                       uint64_t freshness_ms)
{
    send_data(station, pending, (struct data){.freshness_ms = freshness_ms, .content = content},
              pending->errand ? buffer_view(&pending->errand->suffix) : spate_text(""));
}

/* It is never fresh, so that no cache gives it to another who asks for the same without signing. */
static void send_boxed(struct station *station, struct errand *errand, const struct answer *answer)
{
    struct buffer plain = {0}, subject = {0}, box = {0};
    buffer_append_byte(&plain, answer->refusal ? NDN_CONTENT_ERROR : NDN_CONTENT_PLAIN);
    if (answer->refusal)
        refusal_append(&plain, answer->refusal, buffer_view(&answer->text));
    else
        buffer_append_view(&plain, buffer_view(&answer->text));
    formula_print(&errand->formula, &subject);
    if (box_seal(&station->identity, &errand->asker, buffer_view(&subject), buffer_view(&plain), &box))
        send_data(station, errand->pending,
                  (struct data){.content_type = NDN_CONTENT_BOXED, .content = buffer_view(&box)},
                  buffer_view(&errand->suffix));
    else
        forwarder_refuse(station, errand->pending, REFUSAL_INVALID,
                         "nothing can be boxed for that X25519 key");
    buffer_fini(&plain);
    buffer_fini(&subject);
    buffer_fini(&box);
}

/* ---- The node itself ---- */

static void send_status(struct station *station, struct pending *pending)
{
    struct node_counters counters = station_counters(station);
    struct buffer text = {0};
    buffer_printf(&text, "{\"worker\":\"%s\"", station->worker);
#define APPEND(name, is_gauge) buffer_printf(&text, ",\"" #name "\":%" PRIu64, counters.name);
    EACH_NODE_COUNTER(APPEND)
    buffer_append_byte(&text, '}');
    send_plain(station, pending, buffer_view(&text), 0);
    buffer_fini(&text);
}

static void send_certificate(struct station *station, struct pending *pending)
{
    struct buffer bytes = {0};
    struct packet packet;
    if (station->directory)
        buffer_append(&bytes, station->directory->certificate.data, station->directory->certificate.len);
    else
        certificate_append(&bytes, &station->identity.key, &station->identity);
    spate_string name = pending->interest.name;
    if (packet_parse(buffer_view(&bytes), &packet) == PACKET_DATA &&
        name_has_prefix(packet.data.name, name) &&
        (pending->interest.can_be_prefix || name.size == packet.data.name.size))
        forwarder_answer(station, pending, &packet.data);
    else
        forwarder_refuse(station, pending, REFUSAL_INVALID,
                         "ask for a certificate by its key's name, as a prefix");
    buffer_fini(&bytes);
}

bool errand_answer_own(struct station *station, struct pending *pending)
{
    spate_string name = pending->interest.name;
    if (spate_string_equals(name, spate_text(STATUS_NAME)))
        send_status(station, pending);
    else if (name_has_prefix(name, ndn_key_name_view(&station->identity.name)))
        send_certificate(station, pending);
    else if (name_has_prefix(name, spate_text("\x08\x09localhost")) ||
             name_has_prefix(name, spate_text("\x08\x08localhop")))
        forwarder_refuse(station, pending, REFUSAL_INVALID,
                         "a node passes no such name on, and takes no commands");
    else
        return false;
    return true;
}

/* ---- Errands ---- */

/* `conclude` answers the entry once the errand's demand is done. */
static void await(struct station *station, struct errand *errand,
                  void (*conclude)(struct station *, struct chore *))
{
    errand->on_done.run = conclude;
    if (errand->demand.state == DEMAND_DONE)
        conclude(station, &errand->on_done);
}

static void conclude_element(struct station *station, struct chore *chore)
{
    struct errand *errand = CONTAINER_OF(chore, struct errand, on_done);
    struct pending *pending = errand->pending;
    const struct local_stream *stream = shelf_find(station, pending->query.prefix);
    struct answer *answer = &errand->demand.answer;
    if (answer->refusal) {
        refuse(station, pending, answer);
    } else if (!stream) {
        forwarder_refuse(station, pending, REFUSAL_NO_ROUTE, "the stream has been removed");
    } else if (stream->head.policy.reader_count == 0) {
        send_plain(station, pending, buffer_view(&answer->text), LASTING_FRESHNESS_MS);
    } else {
        struct buffer sealed = {0};
        struct grant grant = shelf_grant(stream, spate_text(stream->head.policy.key_id));
        element_seal(&grant, pending->query.prefix, errand->number, buffer_view(&answer->text), &sealed);
        const struct data data = {.content_type = NDN_CONTENT_SEALED,
                                  .freshness_ms = LASTING_FRESHNESS_MS,
                                  .content = buffer_view(&sealed)};
        send_data(station, pending, data, buffer_view(&errand->suffix));
        buffer_fini(&sealed);
    }
}

static void begin_element(struct station *station, struct errand *errand, const struct local_stream *stream)
{
    const struct pending *pending = errand->pending;
    errand->number = pending->query.number;
    if (pending->query.kind == QUERY_WHOLE) {
        if (!pending->interest.can_be_prefix || pending->query.has_segment) {
            forwarder_refuse(station, errand->pending, REFUSAL_INVALID,
                             "%s is a stream; ask for an element, such as seq=0", stream->head.name);
            return;
        }
        errand->number = stream->head.bounds.next - (stream->head.bounds.next > stream->head.bounds.oldest);
        tlv_append_number(&errand->suffix, TLV_SEQUENCE, errand->number);
    }
    demand_element(station, &errand->demand, &errand->formula, errand->number, (struct rights){0}, NEVER_NS);
    await(station, errand, conclude_element);
}

static bool is_key_id(spate_string text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || !strchr("0123456789abcdef", text.data[i]))
            return false;
    return text.size == STREAM_KEY_ID_BYTES;
}

/* A reader also gets the keys of earlier times, under which caches may still hold elements. */
static void send_key(struct station *station, struct errand *errand, const struct local_stream *stream)
{
    const struct stream_policy *policy = &stream->head.policy;
    spate_string id = errand->pending->query.key_id;
    if (!errand->is_signed || !stream_policy_has_reader(policy, &errand->asker.key)) {
        forwarder_refuse(station, errand->pending, REFUSAL_PRIVATE,
                         "the key of %s is only for its readers, and %s", stream->head.name,
                         errand->is_signed ? "this identity is not one" : "the request is not signed");
    } else if (id.size > 0 && !is_key_id(id)) {
        forwarder_refuse(station, errand->pending, REFUSAL_INVALID, "a key's id is %d hexadecimal digits",
                         STREAM_KEY_ID_BYTES);
    } else {
        struct grant grant = shelf_grant(stream, id.size ? id : spate_text(policy->key_id));
        grant_append(&errand->demand.answer.text, &grant);
        send_boxed(station, errand, &errand->demand.answer);
    }
}

static void send_manifest(struct station *station, struct errand *errand, struct bounds source,
                          const struct local_stream *detailed)
{
    const struct query *query = &errand->pending->query;
    struct bounds bounds = bounds_derive(&errand->formula, source);
    if (query->has_version && query->number != bounds.next) {
        forwarder_refuse(station, errand->pending, REFUSAL_GONE, "the manifest's version is now %" PRIu64,
                         bounds.next);
        return;
    }
    struct buffer details = {0}, content = {0};
    if (detailed)
        shelf_append_details(detailed, &details);
    manifest_append(&content, &errand->formula, bounds, buffer_view(&details));
    if (!query->has_version)
        tlv_append_number(&errand->suffix, TLV_VERSION, bounds.next);
    send_plain(station, errand->pending, buffer_view(&content), PASSING_FRESHNESS_MS);
    buffer_fini(&details);
    buffer_fini(&content);
}

static void conclude_manifest(struct station *station, struct chore *chore)
{
    struct errand *errand = CONTAINER_OF(chore, struct errand, on_done);
    struct answer *answer = &errand->demand.answer;
    struct bounds bounds;
    spate_string json;
    if (!answer->refusal && !manifest_parse(buffer_view(&answer->text), &bounds, &json))
        answer_refuse(answer, REFUSAL_FAILED, "the manifest of its stream cannot be read");
    if (answer->refusal)
        refuse(station, errand->pending, answer);
    else
        send_manifest(station, errand, bounds, NULL);
}

static void begin_computed_manifest(struct station *station, struct errand *errand)
{
    const struct formula *source = bounds_source(&errand->formula);
    if (!source) {
        forwarder_refuse(station, errand->pending, REFUSAL_INVALID,
                         "it follows no named stream, so it has no latest element");
        return;
    }
    demand_manifest(station, &errand->demand, source, NEVER_NS);
    await(station, errand, conclude_manifest);
}

static void conclude_call(struct station *station, struct chore *chore)
{
    struct errand *errand = CONTAINER_OF(chore, struct errand, on_done);
    struct answer *answer = &errand->demand.answer;
    if (errand->earlier.refusal && refusal_is_of_node(answer->refusal) && answer->refusal != REFUSAL_BUSY)
        refuse(station, errand->pending, &errand->earlier); /* which was the better place to compute it */
    else if (errand->is_signed && (!answer->refusal || answer->refusal == REFUSAL_FAILED))
        send_boxed(station, errand, answer);
    else if (answer->refusal)
        refuse(station, errand->pending, answer);
    else if (formula_runs_published_code(&errand->formula) && errand->pending->query.code.size == 0)
        send_plain(station, errand->pending, buffer_view(&answer->text), PUBLISHED_CODE_FRESHNESS_MS);
    else
        send_plain(station, errand->pending, buffer_view(&answer->text), LASTING_FRESHNESS_MS);
}

static void begin_call(struct station *station, struct errand *errand)
{
    struct pending *pending = errand->pending;
    const struct query *query = &pending->query;
    if (query->kind == QUERY_ELEMENT)
        errand->formula = formula_element(&errand->formula, query->number, &errand->arena);
    struct code_hash hash = library_hash(station, &errand->formula);
    if (formula_is_stream(&errand->formula)) {
        forwarder_refuse(station, pending, REFUSAL_INVALID,
                         "this call is a stream; ask for an element, such as NFN/seq=0");
    } else if (query->code.size > 0 && !spate_string_equals(query->code, spate_text(hash.text))) {
        forwarder_refuse(station, pending, REFUSAL_NO_CODE, "the call's code is now %s", hash.text);
    } else {
        if (query->code.size == 0)
            tlv_append(&errand->suffix, TLV_GENERIC, spate_text(hash.text));
        demand_value(station, &errand->demand, &errand->formula,
                     errand->is_signed ? &errand->asker.key : NULL, true);
        await(station, errand, conclude_call);
    }
}

static struct errand *errand_new(struct pending *pending)
{
    struct errand *errand = pending->errand = memory_new(1, sizeof *errand);
    errand->pending = pending;
    chore_init(&errand->on_done, NULL);
    demand_init(&errand->demand, &errand->on_done);
    pending->state = PENDING_LOCAL;
    return errand;
}

void errand_begin(struct station *station, struct pending *pending, const struct answer *earlier)
{
    struct errand *errand = errand_new(pending);
    const struct query *query = &pending->query;
    const struct local_stream *stream = shelf_find(station, query->prefix);
    struct error error;
    if (earlier)
        answer_set(&errand->earlier, earlier->refusal, buffer_view(&earlier->text));
    errand->is_signed = pending->interest.tail.size > 0;
    if (query_formula(query, &errand->arena, &errand->formula, &error))
        forwarder_refuse(station, pending, REFUSAL_INVALID, "%s", error.message);
    else if (errand->is_signed && !asker_from_interest(&pending->interest, &errand->asker))
        forwarder_refuse(station, pending, REFUSAL_INVALID,
                         "the request is not signed by the key in its parameters");
    else if (query->call.size > 0)
        (query->kind == QUERY_MANIFEST ? begin_computed_manifest : begin_call)(station, errand);
    else if (query->kind == QUERY_MANIFEST)
        send_manifest(station, errand, stream->head.bounds, stream);
    else
        (query->kind == QUERY_KEY ? send_key : begin_element)(station, errand, stream);
}

void errand_cancel(struct station *station, struct pending *pending)
{
    struct errand *errand = pending->errand;
    if (!errand)
        return;
    demand_fini(station, &errand->demand);
    ring_leave(&errand->on_done.link);
    arena_fini(&errand->arena);
    answer_fini(&errand->earlier);
    buffer_fini(&errand->suffix);
    free(errand);
    pending->errand = NULL;
}

/* ---- Scouting ---- */

void errand_append_scout_answer(struct station *station, struct buffer *packet, spate_string name)
{
    data_append(
        packet,
        &(struct data){.name = name, .freshness_ms = PASSING_FRESHNESS_MS, .content = spate_text("true")},
        &station->identity);
}

static void append_scout_name(struct buffer *name, spate_string prefix)
{
    buffer_append_view(name, prefix);
    tlv_append(name, TLV_KEYWORD, spate_text(KEYWORD_COMPUTES));
}

enum scouting errand_scouting(struct station *station, spate_string prefix)
{
    struct buffer name = {0};
    spate_string note;
    append_scout_name(&name, prefix);
    bool is_known = cache_get(&station->notes, buffer_view(&name), clock_steady_ns(), &note);
    buffer_fini(&name);
    return !is_known ? SCOUTING_DUE : note.size > 0 ? SCOUTING_FOUND_NODE : SCOUTING_FOUND_NONE;
}

static void conclude_scouting(struct station *station, struct chore *chore)
{
    struct errand *errand = CONTAINER_OF(chore, struct errand, on_done);
    struct pending *pending = errand->pending;
    struct answer *answer = &errand->demand.answer;
    if (answer->refusal == REFUSAL_UNREACHABLE) {
        refuse(station, pending, answer);
        return;
    }
    bool has_found = !answer->refusal && spate_string_equals(buffer_view(&answer->text), spate_text("true"));
    cache_put(&station->notes, buffer_view(&errand->suffix), spate_text(has_found ? "true" : ""),
              clock_steady_ns() + (has_found ? FOUND_NODE_NS : FOUND_NONE_NS));
    errand_cancel(station, pending);
    pending->state = PENDING_UNROUTED;
    forwarder_dispatch(station, pending);
}

/* A plain producer would leave the call unanswered, and so would one that is still computing. */
void errand_scout(struct station *station, struct pending *pending)
{
    struct errand *errand = errand_new(pending);
    append_scout_name(&errand->suffix, pending->query.prefix);
    demand_name(station, &errand->demand, buffer_view(&errand->suffix), clock_steady_ns() + SCOUTING_NS);
    await(station, errand, conclude_scouting);
}
