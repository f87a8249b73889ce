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
    enum { STARTING, AWAITING_SHORTER, SUMMING } phase;
    struct formula arguments[3], shorter;
    struct sum sum;
};

static enum progress add_point(struct job *job, const struct element *element, struct sum *sum)
{
    struct fix fix;
    if (element_fix(job, element, &fix))
        return PROGRESS_FAILED;
    sum->next++;
    if (!fix.has_position)
        return PROGRESS_READY;
    spate_string text;
    uint64_t segment = json_find_member(element->text, spate_text("segment"), &text) ? XXH3_64bits(text.data, text.size) : 0;
    if (sum->last.has_position && segment == sum->segment)
        sum->metres += geo_distance(sum->last.position, fix.position);
    sum->last = fix;
    sum->segment = segment;
    return PROGRESS_READY;
}

/* Those who follow a live track ask for several lengths ahead. Each then waits for the one before it. */
static bool has_shorter_under_way(struct job *job, struct state *state)
{
    uint64_t to = job_number(job, 2);
    if (to == job_number(job, 1))
        return false;
    memcpy(state->arguments, job->call.arguments, sizeof state->arguments);
    state->arguments[2].text = arena_format(&job->arena, "%" PRIu64, to - 1);
    state->shorter = job->call;
    state->shorter.arguments = state->arguments;
    return job_is_under_way(job, &state->shorter);
}

static struct sum longest_known(struct job *job)
{
    struct sum sum;
    uint64_t to = job_number(job, 2);
    if (job_recall(job, 2, to, &sum, sizeof sum) || (job_recall(job, 2, FURTHEST, &sum, sizeof sum) && sum.next <= to + 1))
        return sum;
    return (struct sum){.next = job_number(job, 1)};
}

static enum progress step(struct job *job)
{
    struct state *state = job->state;
    struct element element = {.stream = &job->call.arguments[0]};
    uint64_t to = job_number(job, 2);
    if (to < job_number(job, 1))
        return job_fail(job, "distance: `to`, %" PRIu64 ", is before `from`, %" PRIu64, to, job_number(job, 1));
    if (state->phase == STARTING && has_shorter_under_way(job, state))
        state->phase = AWAITING_SHORTER;
    enum progress progress;
    if (state->phase == AWAITING_SHORTER && (progress = job_value(job, &state->shorter, &element.text)))
        return progress;
    if (state->phase != SUMMING)
        state->sum = longest_known(job);
    state->phase = SUMMING;
    while (state->sum.next <= to) {
        element.number = state->sum.next;
        if ((progress = job_element_of_range(job, element.stream, element.number, to + 1, &element.text)) ||
            (progress = add_point(job, &element, &state->sum)))
            return progress;
    }
    append_float(&job->answer.text, state->sum.metres);
    return PROGRESS_READY;
}

/* Also of a sum that was given up, so that asking again goes on from there. */
static void remember(struct job *job)
{
    const struct state *state = job->state;
    struct sum furthest;
    if (state->phase != SUMMING)
        return;
    job_remember(job, 2, state->sum.next, &state->sum, sizeof state->sum);
    if (!job_recall(job, 2, FURTHEST, &furthest, sizeof furthest) || furthest.next < state->sum.next)
        job_remember(job, 2, FURTHEST, &state->sum, sizeof state->sum);
}

const struct job_function distance_function = {sizeof(struct state), step, remember};
