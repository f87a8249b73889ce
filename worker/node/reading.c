/* How a computation reads streams and the values of other calls. */
#include "worker/node/computation.h"

#define MANIFEST_NS (2 * SECOND_NS)
#define PROBE_NS (300 * MILLISECOND_NS)

enum {
    PREFETCH_ELEMENTS = 128
};

uint64_t computation_number(const struct computation *computation, uint32_t index)
{
    uint64_t number;
    return formula_sequence(&computation->call.arguments[index], &number) ? number : 0;
}

/* Whether a new demand may begin. If not, the computation has one, or has used up its turn. */
static bool may_begin(struct computation *computation)
{
    if (computation->demand.state != DEMAND_IDLE)
        return false;
    if (computation->reads_left == 0) {
        agenda_add(computation->station, &computation->turn);
        return false;
    }
    computation->reads_left--;
    return true;
}

static enum progress collect(struct computation *computation, spate_string *value)
{
    const struct answer *answer = &computation->demand.answer;
    if (computation->demand.state != DEMAND_DONE)
        return PROGRESS_WAITING;
    computation->demand.state = DEMAND_IDLE;
    *value = buffer_view(&answer->text);
    answer_set(&computation->answer, answer->refusal, answer->refusal ? *value : spate_text(""));
    return answer->refusal ? PROGRESS_FAILED : PROGRESS_READY;
}

enum progress computation_value(struct computation *computation, const struct formula *call,
                                spate_string *value)
{
    if (may_begin(computation))
        demand_value(computation->station, &computation->demand, call, computation->rights.principal, false);
    return collect(computation, value);
}

enum progress computation_element(struct computation *computation, const struct formula *stream,
                                  uint64_t number, spate_string *element)
{
    if (stream->kind == FORMULA_CALL) {
        if (computation->demand.state == DEMAND_IDLE) {
            arena_fini(&computation->asked_arena);
            computation->asked = formula_element(stream, number, &computation->asked_arena);
        }
        return computation_value(computation, &computation->asked, element);
    }
    if (may_begin(computation))
        demand_element(computation->station, &computation->demand, stream, number, computation->rights,
                       NEVER_NS);
    enum progress progress = collect(computation, element);
    computation->station->counters.elements_read += progress == PROGRESS_READY;
    return progress;
}

enum progress computation_element_of_range(struct computation *computation, const struct formula *stream,
                                           uint64_t number, uint64_t end, spate_string *element)
{
    if (stream->kind == FORMULA_NAME &&
        computation->prefetched < MIN_OF(number + PREFETCH_ELEMENTS / 2, end)) {
        uint64_t first = MAX_OF(computation->prefetched, number);
        computation->prefetched = MIN_OF(number + PREFETCH_ELEMENTS, end);
        demand_prefetch(computation->station, stream, first, computation->prefetched);
    }
    return computation_element(computation, stream, number, element);
}

static enum progress probe(struct computation *computation, const struct formula *source,
                           struct bounds *bounds)
{
    spate_string element;
    for (uint64_t number; prober_next(&computation->prober, &number);) {
        if (may_begin(computation))
            demand_element(computation->station, &computation->demand, source, number, computation->rights,
                           clock_steady_ns() + PROBE_NS);
        if (collect(computation, &element) == PROGRESS_WAITING)
            return PROGRESS_WAITING;
        enum refusal refusal = computation->answer.refusal;
        if (refusal && refusal != REFUSAL_TIMEOUT && refusal != REFUSAL_GONE && refusal != REFUSAL_FAILED)
            return PROGRESS_FAILED;
        prober_take(&computation->prober, refusal == REFUSAL_GONE ? PROBE_GONE
                                          : refusal               ? PROBE_MISSING
                                                                  : PROBE_PRESENT);
    }
    *bounds = (struct bounds){computation->prober.oldest, computation->prober.present};
    return PROGRESS_READY;
}

static enum progress find_bounds(struct computation *computation, const struct formula *source,
                                 struct bounds *bounds)
{
    if (computation->is_probing)
        return probe(computation, source, bounds);
    spate_string manifest, json;
    if (may_begin(computation))
        demand_manifest(computation->station, &computation->demand, source, clock_steady_ns() + MANIFEST_NS);
    enum progress progress = collect(computation, &manifest);
    computation->is_probing =
        progress == PROGRESS_READY
            ? !manifest_parse(manifest, bounds, &json)
            : progress == PROGRESS_FAILED && (computation->answer.refusal == REFUSAL_TIMEOUT ||
                                              computation->answer.refusal == REFUSAL_FAILED);
    return computation->is_probing ? probe(computation, source, bounds) : progress;
}

enum progress computation_bounds(struct computation *computation, const struct formula *stream,
                                 struct bounds *bounds)
{
    const struct formula *source = bounds_source(stream);
    *bounds = (struct bounds){0};
    enum progress progress = source ? find_bounds(computation, source, bounds) : PROGRESS_READY;
    if (source && progress == PROGRESS_READY)
        *bounds = bounds_derive(stream, *bounds);
    return progress;
}
