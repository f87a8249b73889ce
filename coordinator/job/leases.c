/* Has the runners sample an operator for as long as someone keeps asking. */
#include "coordinator/job/internal.h"
#include "engine/operator/tap.h"

#define RENEWAL_NS SECOND_NS

static void send_lease(struct job *job, const struct job_runner *runner, uint32_t operator_index,
                       bool is_for_newcomer)
{
    Spate__ToRunner__Lease lease = SPATE__TO_RUNNER__LEASE__INIT;
    lease.operator_index = operator_index;
    lease.is_for_newcomer = is_for_newcomer;
    runner_send(job, runner->worker,
                (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_LEASE, .lease = &lease});
}

bool job_is_sampling(const struct job *job, int64_t now_ns, uint32_t operator_index)
{
    return job->lease_ends_ns && now_ns < job->lease_ends_ns[operator_index];
}

static uint32_t count_leases(const struct job *job, int64_t now_ns)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < job->graph->n_operators; i++)
        count += job_is_sampling(job, now_ns, i);
    return count;
}

int job_sample(struct job *job, int64_t now_ns, uint32_t operator_index, bool is_for_newcomer,
               struct error *error)
{
    if (!job_is_sampling(job, now_ns, operator_index) &&
        count_leases(job, now_ns) >= JOB_MAX_SAMPLED_OPERATORS)
        return error_set(error, ERROR_FAILED,
                         "%d operators of '%s' are being sampled, which is the limit; each counts until %d "
                         "seconds after its last viewer has gone",
                         JOB_MAX_SAMPLED_OPERATORS, job->graph->name, (int)(TAP_LEASE_NS / SECOND_NS));
    if (!job->lease_ends_ns)
        job->lease_ends_ns = memory_new(job->graph->n_operators, sizeof *job->lease_ends_ns);
    if (!is_for_newcomer && job_is_sampling(job, now_ns + TAP_LEASE_NS - RENEWAL_NS, operator_index))
        return 0;
    job->lease_ends_ns[operator_index] = now_ns + TAP_LEASE_NS;
    /* All of them, since any may be given one of its tasks. */
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (job->runners[i]->state == RUNNER_RUNNING && !job->runners[i]->is_away)
            send_lease(job, job->runners[i], operator_index, is_for_newcomer);
    }
    return 0;
}

void leases_tell_runner(struct job *job, const struct job_runner *runner)
{
    for (uint32_t i = 0; i < job->graph->n_operators; i++) {
        if (job_is_sampling(job, job->now_ns, i))
            send_lease(job, runner, i, true);
    }
}
