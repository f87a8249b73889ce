#include "engine/named/retrieval.h"

#include "engine/base/entropy.h"
#include "engine/named/query.h"
#include "engine/named/secrecy.h"

enum {
    MAX_CONTENT_BYTES = MAX_ELEMENT_BYTES + 1024, /* with what a cipher adds */
    MAX_SEGMENTS = 4096
};

static void prepare_interest(struct retrieval *retrieval)
{
    retrieval->name.size = retrieval->tail.size = 0;
    buffer_append_view(&retrieval->name, buffer_view(&retrieval->stem));
    if (retrieval->next_segment > 0)
        tlv_append_number(&retrieval->name, TLV_SEGMENT, retrieval->next_segment);
    if (retrieval->signer) {
        struct asker asker = asker_of(retrieval->signer);
        interest_sign(retrieval->signer, spate_bytes(&asker, sizeof asker), &retrieval->name,
                      &retrieval->tail);
    }
}

void retrieval_begin(struct retrieval *retrieval, spate_string name, const struct ndn_identity *signer)
{
    retrieval->signer = signer;
    retrieval->stem.size = 0;
    buffer_append_view(&retrieval->stem, name);
    retrieval->next_segment = 0;
    retrieval->is_sealed = false;
    answer_set(&retrieval->answer, REFUSAL_NONE, spate_text(""));
    prepare_interest(retrieval);
}

void retrieval_fini(struct retrieval *retrieval)
{
    buffer_fini(&retrieval->stem);
    buffer_fini(&retrieval->name);
    buffer_fini(&retrieval->tail);
    answer_fini(&retrieval->answer);
}

struct interest retrieval_interest(const struct retrieval *retrieval, uint64_t lifetime_ms)
{
    struct query query;
    query_parse(buffer_view(&retrieval->name), &query);
    return (struct interest){.name = buffer_view(&retrieval->name),
                             .can_be_prefix = retrieval->next_segment == 0,
                             /* What a call's name stands for changes with the code. */
                             .must_be_fresh =
                                 query.kind == QUERY_MANIFEST || (query.call.size && !query.code.size),
                             .nonce = (uint32_t)entropy_next(),
                             .lifetime_ms = lifetime_ms,
                             .hop_limit = NDN_DEFAULT_HOP_LIMIT,
                             .tail = buffer_view(&retrieval->tail)};
}

bool retrieval_wants(const struct retrieval *retrieval, const struct data *data)
{
    return query_is_answered_by(buffer_view(&retrieval->name), data->name);
}

/* Makes the stem that of this segment, and returns whether it is the one that is due. */
static bool follow_segment(struct retrieval *retrieval, spate_string name)
{
    uint64_t number = 0;
    bool has_number = false;
    retrieval->stem.size = 0;
    for (struct tlv component; tlv_take(&name, &component);) {
        if (component.type == TLV_SEGMENT)
            has_number = tlv_read_number(component.value, &number);
        else if (component.type != TLV_PARAMETERS_DIGEST)
            buffer_append_view(&retrieval->stem, component.whole);
    }
    return has_number && number == retrieval->next_segment++;
}

static void conclude(struct retrieval *retrieval, uint64_t content_type)
{
    struct answer *answer = &retrieval->answer;
    retrieval->is_sealed = content_type == NDN_CONTENT_SEALED;
    if (content_type != NDN_CONTENT_BOXED)
        return;
    struct buffer box = answer->text, plain = {0};
    answer->text = (struct buffer){0};
    /* The first byte tells a value from a refusal, whose message may tell of private data too. */
    if (!retrieval->signer || !box_open(retrieval->signer, buffer_view(&box), &plain) || plain.size == 0)
        answer_refuse(answer, REFUSAL_FAILED, "the answer is boxed for someone else, or is damaged");
    else if (plain.data[0] == NDN_CONTENT_ERROR)
        refusal_parse(spate_bytes(plain.data + 1, plain.size - 1), answer);
    else
        answer_set(answer, REFUSAL_NONE, spate_bytes(plain.data + 1, plain.size - 1));
    buffer_fini(&box);
    buffer_fini(&plain);
}

bool retrieval_take(struct retrieval *retrieval, const struct data *data)
{
    struct answer *answer = &retrieval->answer;
    if (data->content_type == NDN_CONTENT_ERROR) {
        refusal_parse(data->content, answer);
        return true;
    }
    buffer_append_view(&answer->text, data->content);
    bool is_cut_up = retrieval->next_segment > 0 || (data->is_segment && data->last_segment > 0);
    if (is_cut_up && !follow_segment(retrieval, data->name))
        answer_refuse(answer, REFUSAL_FAILED, "its segments do not come in order");
    else if (answer->text.size > MAX_CONTENT_BYTES || retrieval->next_segment > MAX_SEGMENTS)
        answer_refuse(answer, REFUSAL_FAILED, "it has more than %d bytes or %d segments", MAX_ELEMENT_BYTES,
                      MAX_SEGMENTS);
    else if (is_cut_up && !(data->is_segment && data->last_segment < retrieval->next_segment)) {
        prepare_interest(retrieval);
        return false;
    } else
        conclude(retrieval, data->content_type);
    return true;
}
