/* The input is what arrives on an NDN connection. Its Data packets are taken as the segments of one answer.
 */
#include "engine/data/json.h"
#include "engine/named/bounds.h"
#include "engine/named/query.h"
#include "engine/named/retrieval.h"
#include "tests/fuzz/fuzz.h"

static void check_uri(spate_string name)
{
    struct buffer uri = {0}, again = {0};
    struct error error;
    name_to_uri(name, &uri);
    for (size_t i = 0; i < uri.size; i++)
        REQUIRE(uri.data[i] > ' ' && uri.data[i] <= '~', "a URI is not printable: %s", buffer_text(&uri));
    REQUIRE(!name_from_uri(buffer_view(&uri), &again, &error), "%s: %s", buffer_text(&uri), error.message);
    REQUIRE(spate_string_equals(buffer_view(&again), name), "%s is read as another name", buffer_text(&uri));
    buffer_fini(&uri);
    buffer_fini(&again);
}

static void check_name(spate_string name)
{
    REQUIRE(name_is_valid(name), "a packet with an invalid name was accepted");
    check_uri(name);
    struct query query;
    query_parse(name, &query);
    REQUIRE(name_has_prefix(name, query.prefix), "a query's prefix is not that of its name");
    REQUIRE(query_is_answered_by(name, name), "a name does not answer itself");
    struct arena arena = {0};
    struct formula formula;
    struct error error;
    if (!query_formula(&query, &arena, &formula, &error))
        REQUIRE(query.kind != QUERY_ELEMENT || formula_is_stream(&formula), "an element is of no stream");
    arena_fini(&arena);
}

/* A node writes each Interest anew when it passes it on. */
static void check_interest(const struct interest *interest)
{
    check_name(interest->name);
    struct buffer bytes = {0};
    struct packet again;
    interest_append(&bytes, interest);
    REQUIRE(bytes.size <= interest_most_bytes(interest), "an Interest outgrew its bound");
    REQUIRE(packet_parse(buffer_view(&bytes), &again) == PACKET_INTEREST &&
                spate_string_equals(again.interest.name, interest->name) &&
                spate_string_equals(again.interest.tail, interest->tail) &&
                again.interest.can_be_prefix == interest->can_be_prefix &&
                again.interest.must_be_fresh == interest->must_be_fresh,
            "an Interest changed as it was passed on");
    buffer_fini(&bytes);
}

static void check_manifest(spate_string content)
{
    struct bounds bounds;
    spate_string json;
    if (!manifest_parse(content, &bounds, &json))
        return;
    REQUIRE(bounds.oldest <= bounds.next && bounds.next <= MAX_SEQUENCE + 1, "the bounds are impossible");
    REQUIRE(json.size == 0 || json_is_valid(json), "a manifest's details are not JSON");
}

static void check_refusal(spate_string content)
{
    struct answer answer = {0}, again = {0};
    struct buffer passed_on = {0};
    refusal_parse(content, &answer);
    REQUIRE(answer.refusal != REFUSAL_NONE, "a refusal became a value");
    refusal_append(&passed_on, answer.refusal, buffer_view(&answer.text));
    REQUIRE(json_is_valid(buffer_view(&passed_on)), "a refusal is not JSON: %s", buffer_text(&passed_on));
    refusal_parse(buffer_view(&passed_on), &again);
    REQUIRE(again.refusal == answer.refusal, "a refusal changed its code: %s", buffer_text(&passed_on));
    answer_fini(&answer);
    answer_fini(&again);
    buffer_fini(&passed_on);
}

static void check_data(const struct data *data)
{
    check_name(data->name);
    check_manifest(data->content);
    check_refusal(data->content);
}

static void retrieve(struct retrieval *retrieval, const struct data *data)
{
    if (!retrieval_wants(retrieval, data))
        return;
    if (!retrieval_take(retrieval, data)) {
        (void)retrieval_interest(retrieval, NDN_DEFAULT_LIFETIME_MS);
        return;
    }
    struct answer *answer = &retrieval->answer;
    answer_make_json_line(answer);
    REQUIRE(answer->refusal ||
                (json_is_valid(buffer_view(&answer->text)) && !strchr(buffer_text(&answer->text), '\n')),
            "a value is not one line of JSON: %s", buffer_text(&answer->text));
    retrieval_begin(retrieval, spate_text(""), NULL);
}

void fuzz_one(spate_string input)
{
    struct retrieval retrieval = {0};
    retrieval_begin(&retrieval, spate_text(""), NULL); /* the empty name is a prefix of every other */
    for (spate_string frame; frame_take(&input, &frame) == FRAME_WHOLE;) {
        REQUIRE(frame.size > 0 && frame.size <= NDN_MAX_PACKET_BYTES, "a frame has %zu bytes", frame.size);
        /* In a block of its own, so that reading past its end is noticed. */
        char *copy = memcpy(memory_new(frame.size, 1), frame.data, frame.size);
        struct packet packet;
        enum packet_kind kind = packet_parse(spate_bytes(copy, frame.size), &packet);
        if (kind == PACKET_INTEREST || kind == PACKET_NACK)
            check_interest(&packet.interest);
        if (kind == PACKET_DATA) {
            check_data(&packet.data);
            retrieve(&retrieval, &packet.data);
        }
        free(copy);
    }
    retrieval_fini(&retrieval);
}
