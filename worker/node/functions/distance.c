/* distance(stream, from, to): the length of a track in metres, within its segments. */
#include <inttypes.h>
#include <xxhash.h>

#include "engine/data/json.h"
#include "worker/node/functions/elements.h"

#define FURTHEST UINT64_MAX /* the label of the longest sum so far; the others have their `next` */

/* All that a longer sum needs of the elements before `next`. */
struct sum {
    uint64_t next;
    double metres;
    struct fix last;
    uint64_t segment; /* the hash of its text */
};

struct state {
    enum {
        STARTING,
        AWAITING_SHORTER,
        SUMMING
    } phase;
    struct formula arguments[3], shorter;
    struct sum sum;
};

static enum progress add_point(struct computation *computation, const struct element *element,
                               struct sum *sum)
{
    struct fix fix;
    if (element_fix(computation, element, &fix))
        return PROGRESS_FAILED;
    sum->next++;
    if (!fix.has_position)
        return PROGRESS_READY;
    spate_string text;
    uint64_t segment =
        json_find_member(element->text, spate_text("segment"), &text) ? XXH3_64bits(text.data, text.size) : 0;
    if (sum->last.has_position && segment == sum->segment)
        sum->metres += geo_distance(sum->last.position, fix.position);
    sum->last = fix;
    sum->segment = segment;
    return PROGRESS_READY;
}

/* Those who follow a live track ask for several lengths ahead. Each then waits for the one before it. */
static bool has_shorter_under_way(struct computation *computation, struct state *state)
{
    uint64_t to = computation_number(computation, 2);
    if (to == computation_number(computation, 1))
        return false;
    memcpy(state->arguments, computation->call.arguments, sizeof state->arguments);
    state->arguments[2].text = arena_format(&computation->arena, "%" PRIu64, to - 1);
    state->shorter = computation->call;
    state->shorter.arguments = state->arguments;
    return computation_is_under_way(computation, &state->shorter);
}

static struct sum longest_known(struct computation *computation)
{
    struct sum sum;
    uint64_t to = computation_number(computation, 2);
    if (computation_recall(computation, 2, to, &sum, sizeof sum) ||
        (computation_recall(computation, 2, FURTHEST, &sum, sizeof sum) && sum.next <= to + 1))
        return sum;
    return (struct sum){.next = computation_number(computation, 1)};
}

static enum progress step(struct computation *computation)
{
    struct state *state = computation->state;
    struct element element = {.stream = &computation->call.arguments[0]};
    uint64_t to = computation_number(computation, 2);
    if (to < computation_number(computation, 1))
        return computation_fail(computation, "distance: `to`, %" PRIu64 ", is before `from`, %" PRIu64, to,
                                computation_number(computation, 1));
    if (state->phase == STARTING && has_shorter_under_way(computation, state))
        state->phase = AWAITING_SHORTER;
    enum progress progress;
    if (state->phase == AWAITING_SHORTER &&
        (progress = computation_value(computation, &state->shorter, &element.text)))
        return progress;
    if (state->phase != SUMMING)
        state->sum = longest_known(computation);
    state->phase = SUMMING;
    while (state->sum.next <= to) {
        element.number = state->sum.next;
        if ((progress = computation_element_of_range(computation, element.stream, element.number, to + 1,
                                                     &element.text)) ||
            (progress = add_point(computation, &element, &state->sum)))
            return progress;
    }
    append_float(&computation->answer.text, state->sum.metres);
    return PROGRESS_READY;
}

/* Also of a sum that was given up, so that asking again goes on from there. */
static void remember(struct computation *computation)
{
    const struct state *state = computation->state;
    struct sum furthest;
    if (state->phase != SUMMING)
        return;
    computation_remember(computation, 2, state->sum.next, &state->sum, sizeof state->sum);
    if (!computation_recall(computation, 2, FURTHEST, &furthest, sizeof furthest) ||
        furthest.next < state->sum.next)
        computation_remember(computation, 2, FURTHEST, &state->sum, sizeof state->sum);
}

const struct computation_function distance_function = {sizeof(struct state), step, remember};
