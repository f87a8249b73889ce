/* Shows the scaler the job's loads, and queues what it decides. */
#include "coordinator/job/internal.h"

/* Handing state off is work too, and the samples that follow a rescale still have it. */
#define SETTLING_NS (600 * MILLISECOND_NS)

/* The samples of key groups take longer to follow. */
#define WEIGHING_PAUSE_NS (2 * SECOND_NS)
#define WEIGHING_INTERVAL_NS (500 * MILLISECOND_NS)

/* A task that waits this much for its service holds up the others, whose loads then say nothing. */
#define STALLED_SHARE 0.1

void autoscale_rest(struct job *job, uint32_t index)
{
    struct job_stage *stage = &job->stages[index];
    scaler_rest(job->scaler, index, &stage->policy, job->now_ns);
    job->settled_ns = job->now_ns + SETTLING_NS;
    stage->weigh_due_ns = job->now_ns + WEIGHING_PAUSE_NS;
    for (uint32_t i = 0; i < stage->task_count; i++)
        stage->tasks[i]->load.lasted_ns = 0;
}

static void carry_out(struct job *job, uint32_t index, const struct scale_decision *decision)
{
    const struct job_stage *stage = &job->stages[index];
    if (decision->kind == DECIDE_REFUSE)
        job_record(job, (struct job_event){"scale-refused", job->graph->operators[stage->operators[0]]->name,
                                           stage->task_count, decision->parallelism, decision->reason});
    else if (decision->kind != DECIDE_NOTHING)
        rescales_enqueue(job,
                         (struct rescale){.stage = index,
                                          .operator_index = stage->operators[0],
                                          .parallelism = decision->parallelism,
                                          .ignores_weights = decision->is_for_memory},
                         decision->reason);
}

static bool describe_stage(const struct job *job, uint32_t index, struct arena *arena,
                           struct stage_load *load)
{
    const struct job_stage *stage = &job->stages[index];
    if (!load_of_stage(job, index, load))
        return false;
    if (!stage->weights)
        return true;
    load->groups = (struct balance){job->graph->key_groups, stage->task_count, stage->weights,
                                    arena_new(arena, job->graph->key_groups, sizeof(uint32_t))};
    regroup_positions(job, stage->tasks, stage->task_count, stage->owners, load->groups.tasks);
    load->hottest_share = stage->hottest_share;
    load->hottest = spread_name_hottest(job, stage, arena);
    return true;
}

static void consult_scaler(struct job *job)
{
    uint32_t count = (uint32_t)job->graph->n_stages;
    struct arena arena = {0};
    struct stage_load *loads = arena_new(&arena, count, sizeof *loads);
    bool is_measured = true;
    for (uint32_t index = 0; index < count && is_measured; index++)
        is_measured = describe_stage(job, index, &arena, &loads[index]);
    if (is_measured) {
        struct scale_decision *decisions = arena_new(&arena, count, sizeof *decisions);
        scaler_observe(job->scaler, loads, job->now_ns, decisions);
        /* From the sinks back, so that no stage is let loose on one that cannot take its rows yet. */
        for (uint32_t index = count; index-- > 0;)
            carry_out(job, index, &decisions[index]);
    }
    arena_fini(&arena);
}

void autoscale_tick(struct job *job)
{
    if (job->state != JOB_RUNNING || job->is_stop_wanted || job->is_suspended || job->is_being_taken_up ||
        load_has_outage(job, STALLED_SHARE)) {
        scaler_forget_loads(job->scaler);
        return;
    }
    if (job->rescale_count > 0 || job->now_ns < job->settled_ns)
        return;
    bool is_any_automatic = false;
    for (struct job_stage *stage = job->stages; stage < job->stages + job->graph->n_stages; stage++) {
        is_any_automatic |= stage->policy.is_on;
        if (job->now_ns >= stage->weigh_due_ns) {
            stage->weigh_due_ns = job->now_ns + WEIGHING_INTERVAL_NS;
            spread_weigh(job, stage);
        }
    }
    if (is_any_automatic)
        consult_scaler(job);
}
