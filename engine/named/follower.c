#include "engine/named/follower.h"

#include "engine/base/clock.h"
#include "engine/named/query.h"

#define FIRST_ANSWER_NS (5 * SECOND_NS) /* for the manifest, and for the first probe */
#define LEAST_PROBE_NS (500 * MILLISECOND_NS)

/* A request for a future element holds a computation open, and for published code a process. */
enum {
    COMPUTED_WINDOW = 32,
    PUBLISHED_CODE_WINDOW = 2,
    PROBE_ROUND_TRIPS = 8
};

bool follow_start_parse(const char *text, enum follow_start *start, uint64_t *number)
{
    *start = strcmp(text, "start") == 0    ? FOLLOW_FROM_OLDEST
             : strcmp(text, "latest") == 0 ? FOLLOW_FROM_LATEST
                                           : FOLLOW_FROM_NUMBER;
    return *start != FOLLOW_FROM_NUMBER ||
           formula_sequence(&(struct formula){.kind = FORMULA_VALUE, .text = text}, number);
}

static struct buffer *begin_name(struct follower *follower)
{
    follower->name.size = 0;
    formula_append_name(follower->stream, &follower->name);
    return &follower->name;
}

static void ask_for_element(struct follower *follower, struct ask *ask, uint64_t number, int64_t deadline_ns)
{
    tlv_append_number(begin_name(follower), TLV_SEQUENCE, number);
    consumer_ask(follower->consumer, ask, buffer_view(&follower->name), deadline_ns);
}

static void settle(struct follower *follower, struct bounds bounds)
{
    if (follower->start == FOLLOW_FROM_OLDEST)
        follower->next = bounds.oldest;
    else if (follower->start == FOLLOW_FROM_LATEST)
        follower->next = bounds.next > bounds.oldest ? bounds.next - 1 : bounds.next;
    follower->end = follower->ends_at_latest ? bounds.next : MAX_SEQUENCE + 1;
    follower->found_next = bounds.next;
    follower->asked = follower->next;
    follower->window = 1;
    follower->has_joined = true;
}

/* A future element is not refused but waited for, so one counts as missing after a few round trips. */
static void ask_to_join(struct follower *follower)
{
    uint64_t number;
    int64_t now_ns = follower->probe_sent_ns = clock_steady_ns();
    if (follower->start == FOLLOW_FROM_NUMBER && !follower->ends_at_latest) {
        settle(follower, (struct bounds){0});
    } else if (follower->method == JOIN_BY_MANIFEST) {
        tlv_append(begin_name(follower), TLV_KEYWORD, spate_text(KEYWORD_MANIFEST));
        consumer_ask(follower->consumer, &follower->join_ask, buffer_view(&follower->name),
                     now_ns + FIRST_ANSWER_NS);
    } else if (prober_next(&follower->prober, &number)) {
        int64_t patience_ns = MAX_OF(PROBE_ROUND_TRIPS * follower->slowest_probe_ns, LEAST_PROBE_NS);
        ask_for_element(follower, &follower->join_ask, number,
                        now_ns + (number ? patience_ns : FIRST_ANSWER_NS));
    } else {
        settle(follower, (struct bounds){follower->prober.oldest, follower->prober.present});
    }
}

static bool take_manifest(struct follower *follower, const struct answer *answer)
{
    struct bounds bounds;
    spate_string json;
    if (answer->refusal && answer->refusal != REFUSAL_TIMEOUT && answer->refusal != REFUSAL_FAILED)
        return false;
    if (!answer->refusal && manifest_parse(buffer_view(&answer->text), &bounds, &json))
        settle(follower, bounds);
    else
        follower->method = JOIN_BY_PROBING;
    return true;
}

static bool take_probe(struct follower *follower, const struct answer *answer)
{
    if (answer->refusal == REFUSAL_TIMEOUT) {
        prober_take(&follower->prober, PROBE_MISSING);
        return true;
    }
    if (answer->refusal && answer->refusal != REFUSAL_GONE && answer->refusal != REFUSAL_FAILED)
        return false;
    follower->slowest_probe_ns =
        MAX_OF(follower->slowest_probe_ns, clock_steady_ns() - follower->probe_sent_ns);
    prober_take(&follower->prober, answer->refusal == REFUSAL_GONE ? PROBE_GONE : PROBE_PRESENT);
    return true;
}

/* Returns false if it was refused. */
static bool go_on_joining(struct follower *follower, const struct answer **answer)
{
    struct ask *ask = &follower->join_ask;
    if (ask->state == ASK_DONE) {
        ask->state = ASK_IDLE;
        *answer = &ask->retrieval.answer;
        if (!(follower->method == JOIN_BY_MANIFEST ? take_manifest : take_probe)(follower, *answer))
            return false;
    }
    if (ask->state == ASK_IDLE && !follower->has_joined)
        ask_to_join(follower);
    return true;
}

static uint32_t widest_window(const struct formula *stream)
{
    return formula_runs_published_code(stream) ? PUBLISHED_CODE_WINDOW
           : stream->kind == FORMULA_CALL      ? COMPUTED_WINDOW
                                               : FOLLOWER_WINDOW;
}

static void fill_window(struct follower *follower)
{
    uint64_t limit = MIN_OF(follower->next + MIN_OF(follower->window, follower->count), follower->end);
    for (; follower->asked < limit; follower->asked++)
        ask_for_element(follower, &follower->asks[follower->asked % FOLLOWER_WINDOW], follower->asked,
                        NEVER_NS);
}

static void cancel_window(struct follower *follower)
{
    for (size_t i = 0; i < FOLLOWER_WINDOW; i++)
        consumer_cancel(follower->consumer, &follower->asks[i]);
    follower->asked = follower->next;
    follower->window = 1;
}

enum follow_event follower_next(struct follower *follower, const struct answer **answer)
{
    if (!follower->has_joined && !go_on_joining(follower, answer))
        return FOLLOW_REFUSED;
    while (follower->has_joined) {
        if (follower->next >= follower->end || follower->count == 0)
            return FOLLOW_END;
        struct ask *ask = &follower->asks[follower->next % FOLLOWER_WINDOW];
        if (follower->asked > follower->next && ask->state == ASK_IDLE)
            cancel_window(follower); /* after a refusal */
        fill_window(follower);
        if (ask->state != ASK_DONE)
            break;
        ask->state = ASK_IDLE;
        answer_make_json_line(&ask->retrieval.answer);
        *answer = &ask->retrieval.answer;
        enum refusal refusal = (*answer)->refusal;
        /* The oldest may go while it joins. If even the latest is gone, the rest will be no better. */
        bool is_passed_over = refusal == REFUSAL_GONE && follower->start != FOLLOW_FROM_NUMBER &&
                              follower->next + 1 < follower->found_next;
        if (refusal && refusal != REFUSAL_FAILED && !is_passed_over)
            return FOLLOW_REFUSED;
        follower->next++;
        follower->window = MIN_OF(follower->window + 1, widest_window(follower->stream));
        if (!is_passed_over) {
            follower->start = FOLLOW_FROM_NUMBER;
            follower->count--;
            return FOLLOW_ELEMENT;
        }
    }
    return FOLLOW_WAIT;
}

void follower_fini(struct follower *follower)
{
    cancel_window(follower);
    consumer_cancel(follower->consumer, &follower->join_ask);
    buffer_fini(&follower->name);
}
