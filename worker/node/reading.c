/* How a computation reads streams and the values of other calls. */
#include "worker/node/job.h"

#define MANIFEST_NS (2 * SECOND_NS)
#define PROBE_NS (300 * MILLISECOND_NS)

enum {
    PREFETCH_ELEMENTS = 128
};

uint64_t job_number(const struct job *job, uint32_t index)
{
    uint64_t number;
    return formula_sequence(&job->call.arguments[index], &number) ? number : 0;
}

/* Whether a new demand may begin. If not, the job has one, or has used up its turn. */
static bool may_begin(struct job *job)
{
    if (job->demand.state != DEMAND_IDLE)
        return false;
    if (job->reads_left == 0) {
        agenda_add(job->station, &job->turn);
        return false;
    }
    job->reads_left--;
    return true;
}

static enum progress collect(struct job *job, spate_string *value)
{
    const struct answer *answer = &job->demand.answer;
    if (job->demand.state != DEMAND_DONE)
        return PROGRESS_WAITING;
    job->demand.state = DEMAND_IDLE;
    *value = buffer_view(&answer->text);
    answer_set(&job->answer, answer->refusal, answer->refusal ? *value : spate_text(""));
    return answer->refusal ? PROGRESS_FAILED : PROGRESS_READY;
}

enum progress job_value(struct job *job, const struct formula *call, spate_string *value)
{
    if (may_begin(job))
        demand_value(job->station, &job->demand, call, job->rights.principal, false);
    return collect(job, value);
}

enum progress job_element(struct job *job, const struct formula *stream, uint64_t number, spate_string *element)
{
    if (stream->kind == FORMULA_CALL) {
        if (job->demand.state == DEMAND_IDLE) {
            arena_fini(&job->asked_arena);
            job->asked = formula_element(stream, number, &job->asked_arena);
        }
        return job_value(job, &job->asked, element);
    }
    if (may_begin(job))
        demand_element(job->station, &job->demand, stream, number, job->rights, NEVER_NS);
    enum progress progress = collect(job, element);
    job->station->counters.elements_read += progress == PROGRESS_READY;
    return progress;
}

enum progress job_element_of_range(struct job *job, const struct formula *stream, uint64_t number, uint64_t end,
                                   spate_string *element)
{
    if (stream->kind == FORMULA_NAME && job->prefetched < MIN_OF(number + PREFETCH_ELEMENTS / 2, end)) {
        uint64_t first = MAX_OF(job->prefetched, number);
        job->prefetched = MIN_OF(number + PREFETCH_ELEMENTS, end);
        demand_prefetch(job->station, stream, first, job->prefetched);
    }
    return job_element(job, stream, number, element);
}

static enum progress probe(struct job *job, const struct formula *source, struct bounds *bounds)
{
    spate_string element;
    for (uint64_t number; prober_next(&job->prober, &number);) {
        if (may_begin(job))
            demand_element(job->station, &job->demand, source, number, job->rights, clock_steady_ns() + PROBE_NS);
        if (collect(job, &element) == PROGRESS_WAITING)
            return PROGRESS_WAITING;
        enum refusal refusal = job->answer.refusal;
        if (refusal && refusal != REFUSAL_TIMEOUT && refusal != REFUSAL_GONE && refusal != REFUSAL_FAILED)
            return PROGRESS_FAILED;
        prober_take(&job->prober, refusal == REFUSAL_GONE ? PROBE_GONE : refusal ? PROBE_MISSING : PROBE_PRESENT);
    }
    *bounds = (struct bounds){job->prober.oldest, job->prober.present};
    return PROGRESS_READY;
}

static enum progress find_bounds(struct job *job, const struct formula *source, struct bounds *bounds)
{
    if (job->is_probing)
        return probe(job, source, bounds);
    spate_string manifest, json;
    if (may_begin(job))
        demand_manifest(job->station, &job->demand, source, clock_steady_ns() + MANIFEST_NS);
    enum progress progress = collect(job, &manifest);
    job->is_probing = progress == PROGRESS_READY
                          ? !manifest_parse(manifest, bounds, &json)
                          : progress == PROGRESS_FAILED &&
                                (job->answer.refusal == REFUSAL_TIMEOUT || job->answer.refusal == REFUSAL_FAILED);
    return job->is_probing ? probe(job, source, bounds) : progress;
}

enum progress job_bounds(struct job *job, const struct formula *stream, struct bounds *bounds)
{
    const struct formula *source = bounds_source(stream);
    *bounds = (struct bounds){0};
    enum progress progress = source ? find_bounds(job, source, bounds) : PROGRESS_READY;
    if (source && progress == PROGRESS_READY)
        *bounds = bounds_derive(stream, *bounds);
    return progress;
}
