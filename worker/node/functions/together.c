/* together(a, b, seq, metres, seconds): whether the point of b that is nearest in time to this one of a is
 * that close in both. The times of b must not fall. */
#include "engine/data/convert.h"
#include "worker/node/functions/elements.h"

#define DEFAULT_GAP_SECONDS 10.0

struct moment {
    bool is_known;
    int64_t time;
    struct fix fix;
};

struct state {
    struct moment own, before, after;
    bool has_bounds;
    struct bounds search; /* the first point of b that is not before a's is in here, or the next to come */
};

static enum progress read_moment(struct computation *computation, uint32_t argument, uint64_t number,
                                 struct moment *moment)
{
    struct element element = {.stream = &computation->call.arguments[argument], .number = number};
    enum progress progress;
    if ((progress = computation_element(computation, element.stream, number, &element.text)) ||
        (progress = element_time(computation, &element, &moment->time)) ||
        (progress = element_fix(computation, &element, &moment->fix)))
        return progress;
    moment->is_known = true;
    return PROGRESS_READY;
}

/* Halves what b has, and then waits for each further point until one is late enough. */
static enum progress search(struct computation *computation, struct state *state)
{
    struct bounds *left = &state->search;
    while (left->oldest < left->next || !state->after.is_known) {
        uint64_t middle = left->oldest + (MAX_OF(left->next, left->oldest) - left->oldest) / 2;
        struct moment moment = {0};
        enum progress progress = read_moment(computation, 1, middle, &moment);
        if (progress == PROGRESS_WAITING || (progress && computation->answer.refusal != REFUSAL_GONE))
            return progress;
        if (moment.is_known && moment.time >= state->own.time) {
            state->after = moment;
            left->next = middle;
        } else {
            state->before = moment;
            left->oldest = middle + 1;
        }
    }
    return PROGRESS_READY;
}

static double seconds_apart(const struct moment *one, const struct moment *other)
{
    uint64_t later = (uint64_t)MAX_OF(one->time, other->time),
             earlier = (uint64_t)MIN_OF(one->time, other->time);
    return (double)(later - earlier) / (double)SECOND_NS;
}

static double amount(const struct computation *computation, uint32_t argument, double fallback)
{
    double value;
    return argument < computation->call.count &&
                   !parse_float(spate_text(computation->call.arguments[argument].text), &value)
               ? value
               : fallback;
}

static enum progress step(struct computation *computation)
{
    struct state *state = computation->state;
    const struct moment *own = &state->own, *nearest = &state->after;
    enum progress progress;
    if ((!own->is_known &&
         (progress = read_moment(computation, 0, computation_number(computation, 2), &state->own))) ||
        (!state->has_bounds &&
         (progress = computation_bounds(computation, &computation->call.arguments[1], &state->search))))
        return progress;
    state->has_bounds = true;
    if ((progress = search(computation, state)))
        return progress;
    if (!state->before.is_known && state->search.oldest > 0 && nearest->time != own->time) {
        answer_refuse(&computation->answer, REFUSAL_GONE,
                      "together: the points of the second track from that time are gone");
        return PROGRESS_FAILED;
    }
    if (state->before.is_known && seconds_apart(&state->before, own) <= seconds_apart(nearest, own))
        nearest = &state->before;
    bool is_together = own->fix.has_position && nearest->fix.has_position &&
                       seconds_apart(nearest, own) <= amount(computation, 4, DEFAULT_GAP_SECONDS) &&
                       geo_distance(own->fix.position, nearest->fix.position) <= amount(computation, 3, 0);
    answer_set(&computation->answer, REFUSAL_NONE, spate_text(is_together ? "true" : "false"));
    return PROGRESS_READY;
}

const struct computation_function together_function = {sizeof(struct state), step, NULL};
