/* A job's record, and how a restarted coordinator takes the job up from it.
 *
 * Every phase is recorded before its orders go out, and for good: orders that follow from a stale record
 * would mix with those that tasks already have. Orders can be repeated, and runners repeat their reports when
 * asked, so the new coordinator enters the recorded phase once more. */
#include "coordinator/job/internal.h"

enum {
    MAX_TASK_IDS = 1 << 22
};

/* ---- Writing ---- */

static Spate__JobRecord__Runner *describe_runner(const struct job_runner *runner, struct arena *arena)
{
    Spate__JobRecord__Runner *described = arena_new(arena, 1, sizeof *described);
    spate__job_record__runner__init(described);
    described->state = runner->state;
    described->has_retired = runner->has_retired;
    described->peer = runner_describe(runner, arena);
    return described;
}

static Spate__JobRecord__Rescale *describe_rescale(struct rescale *rescale, struct arena *arena)
{
    Spate__JobRecord__Rescale *described = arena_new(arena, 1, sizeof *described);
    spate__job_record__rescale__init(described);
    described->operator_index = rescale->operator_index;
    described->parallelism = rescale->parallelism;
    described->has_old_parallelism = rescale->has_begun;
    described->old_parallelism = rescale->old_parallelism;
    described->reason = rescale->reason;
    if (!rescale->is_move)
        return described;
    Spate__JobRecord__Move *move = described->move = arena_new(arena, 1, sizeof *move);
    spate__job_record__move__init(move);
    move->is_of_all_stages = rescale->stage == JOB_ANY_STAGE;
    move->from = rescale->from;
    move->to = rescale->to;
    move->task = rescale->moving_task;
    move->task_limit = rescale->task_limit;
    move->heir = rescale->heir;
    return described;
}

static void describe_lists(struct job *job, Spate__JobRecord *record, struct arena *arena)
{
    record->runners = arena_new(arena, job->runner_count, sizeof *record->runners);
    for (; record->n_runners < job->runner_count; record->n_runners++)
        record->runners[record->n_runners] = describe_runner(job->runners[record->n_runners], arena);
    record->rescales = arena_new(arena, job->rescale_count, sizeof *record->rescales);
    for (; record->n_rescales < job->rescale_count; record->n_rescales++)
        record->rescales[record->n_rescales] = describe_rescale(&job->rescales[record->n_rescales], arena);
    record->n_counts = job->graph->n_operators;
    record->counts = arena_new(arena, record->n_counts, sizeof *record->counts);
    for (const struct job_stage *stage = job->stages; stage < job->stages + job->graph->n_stages; stage++) {
        for (uint32_t member = 0; member < stage->operator_count; member++) {
            /* The runners of a job that is ending may be gone before anyone can ask them again. */
            struct operator_counts known =
                job->state == JOB_STOPPING ? stage_counts(job, stage, member) : stage->retired[member];
            Spate__JobRecord__Counts *counts = arena_new(arena, 1, sizeof *counts);
            *counts =
                (Spate__JobRecord__Counts){PROTOBUF_C_MESSAGE_INIT(&spate__job_record__counts__descriptor),
                                           known.rows_in,
                                           known.rows_out,
                                           known.rejected,
                                           true,
                                           known.late,
                                           0,
                                           NULL};
            counts->metrics = metric_sums_describe(&known.metrics, arena, &counts->n_metrics);
            record->counts[stage->operators[member]] = counts;
        }
    }
}

static void describe_checkpoints(struct job *job, Spate__JobRecord *record, struct arena *arena)
{
    if (job->awaits_checkpoints) {
        record->checkpoint_times = job->awaited_times;
        record->n_checkpoint_times = job->awaited_time_count;
        return;
    }
    const Spate__Checkpoint *const known[] = {job->checkpoints.latest, job->checkpoints.earlier};
    record->checkpoint_times = arena_new(arena, COUNT_OF(known), sizeof *record->checkpoint_times);
    for (size_t i = 0; i < COUNT_OF(known) && known[i]; i++)
        record->checkpoint_times[record->n_checkpoint_times++] = known[i]->taken_ns;
}

void job_remember(struct job *job, bool is_vital)
{
    if (!job->host.remember)
        return;
    struct arena arena = {0};
    Spate__Layout layout;
    runners_describe_layout(job, &arena, &layout);
    Spate__JobRecord record = SPATE__JOB_RECORD__INIT;
    record.layout = &layout;
    record.task_id_count = job->task_id_count;
    record.state = job->state;
    record.outcome = job->outcome;
    record.failure_code = job->failure.code;
    record.failure = job->failure.message;
    record.restarts = job->recovery.restarts;
    record.failures_in_a_row = job->recovery.failures_in_a_row;
    record.is_pause_wanted = job->is_pause_wanted;
    record.is_stop_wanted = job->is_stop_wanted;
    record.has_has_ended_at_checkpoint = record.has_ended_at_checkpoint = job->has_ended_at_checkpoint;
    record.has_checkpoints_until_proven = !job_is_proven(job);
    record.checkpoints_until_proven = job->recovery.checkpoints_until_proven;
    record.barrier_phase = job->checkpoints.phase;
    record.barrier_suspends = job->checkpoints.suspends;
    record.step_id = job->step.message.id;
    record.step_phase = job->step.phase;
    record.step = job->step.phase == STEP_NONE ? NULL : &job->step.message;
    describe_lists(job, &record, &arena);
    describe_checkpoints(job, &record, &arena);
    settings_describe(job, &record, &arena);
    job->host.remember(job->host.context, &record, is_vital);
    arena_fini(&arena);
}

/* ---- Reading. Each part says whether it fits. ---- */

static struct job_task *find_in_stage(const struct job *job, uint32_t id, uint32_t stage)
{
    struct job_task *task = id < job->task_id_count ? job->task_of_id[id] : NULL;
    return task && task->stage == stage ? task : NULL;
}

static bool read_tasks(struct job *job, const Spate__JobRecord *record)
{
    const Spate__Layout *layout = record->layout;
    if (record->task_id_count > MAX_TASK_IDS)
        return false;
    const Spate__TaskPlace **places = memory_new(record->task_id_count, sizeof *places);
    bool fits = true;
    for (size_t i = 0; fits && i < layout->n_tasks; i++) {
        fits =
            layout->tasks[i]->task < record->task_id_count && layout->tasks[i]->stage < job->graph->n_stages;
        if (fits)
            places[layout->tasks[i]->task] = layout->tasks[i];
    }
    for (uint32_t id = 0; fits && id < record->task_id_count; id++) {
        if (places[id])
            task_add(job, places[id]->stage, places[id]->worker);
        else
            *ARRAY_PUSH(job->task_of_id, job->task_id_count) = NULL;
    }
    free(places);
    return fits;
}

static bool read_stage(struct job *job, const Spate__JobRecord *record, uint32_t index)
{
    struct job_stage *stage = &job->stages[index];
    const Spate__RoutingTable *table = record->layout->tables[index];
    for (uint32_t group = 0; group < job->graph->key_groups; group++) {
        struct job_task *owner =
            group < table->n_owners ? find_in_stage(job, table->owners[group], index) : NULL;
        if (!owner)
            return false;
        owner->group_count++;
        stage->owners[group] = owner->id;
    }
    for (uint32_t member = 0; member < stage->operator_count; member++) {
        const Spate__JobRecord__Counts *counts = record->counts[stage->operators[member]];
        stage->retired[member] = (struct operator_counts){
            counts->rows_in, counts->rows_out, counts->rejected, counts->late, 0, {0}, NULL};
        metric_sums_read(&stage->retired[member].metrics, counts->metrics, counts->n_metrics);
    }
    return true;
}

static bool read_step(struct job *job, const Spate__JobRecord *record)
{
    struct job_step *step = &job->step;
    const Spate__Step *message = record->step;
    step->message.id = record->step_id;
    if (!message)
        return true;
    step->message = *message;
    step->message.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__step__descriptor);
    step->message.groups = memory_copy(message->groups, message->n_groups * sizeof *message->groups);
    step->phase = (enum step_phase)record->step_phase;
    step->giver = find_in_stage(job, message->from_task, message->stage);
    step->receiver = find_in_stage(job, message->to_task, message->stage);
    bool fits = step->giver && step->phase <= STEP_CANCELLING &&
                (step->receiver || step->phase == STEP_PREPARING_GIVER || step->phase == STEP_CANCELLING);
    for (size_t i = 0; fits && i < message->n_groups; i++)
        fits = message->groups[i] < job->graph->key_groups;
    return fits && job->rescale_count > 0 &&
           (!job->rescales[0].is_move || job->rescales[0].moving_task == message->from_task);
}

static bool read_rescale(struct job *job, const Spate__JobRecord__Rescale *stored)
{
    const Spate__JobRecord__Move *move = stored->move;
    if (stored->operator_index >= job->graph->n_operators || stored->parallelism > job->graph->key_groups ||
        (move ? move->task_limit > job->task_id_count : stored->parallelism < 1))
        return false;
    struct rescale rescale = {.stage = job->graph->operators[stored->operator_index]->stage,
                              .operator_index = stored->operator_index,
                              .parallelism = stored->parallelism,
                              .has_begun = stored->has_old_parallelism,
                              .old_parallelism = stored->old_parallelism};
    if (move) {
        rescale.is_move = true;
        rescale.stage = move->is_of_all_stages ? JOB_ANY_STAGE : rescale.stage;
        rescale.from = move->from;
        rescale.to = move->to;
        rescale.moving_task = move->task;
        rescale.task_limit = move->task_limit;
        rescale.heir = move->heir;
    }
    rescales_enqueue(job, rescale, stored->reason);
    return true;
}

static void read_runner(struct job *job, const Spate__JobRecord__Runner *stored)
{
    struct job_runner *runner = runner_add(job, stored->peer->worker);
    runner->is_away = true;
    runner->has_retired = stored->has_retired;
    /* Whether it got its Start or its Exit is not known, and it does no harm to send them again. */
    if (stored->state != RUNNER_STARTING) {
        runner->state = stored->has_retired ? RUNNER_LEAVING : RUNNER_LISTENING;
        Spate__FromRunner__Listening listening = SPATE__FROM_RUNNER__LISTENING__INIT;
        listening.endpoint = stored->peer->endpoint;
        listening.public_key = stored->peer->public_key;
        listening.ports = stored->peer->ports;
        listening.n_ports = stored->peer->n_ports;
        listening.traits = stored->peer->traits;
        runner->listening = protobuf_copy(&listening.base);
    }
}

static void read_progress(struct job *job, const Spate__JobRecord *record)
{
    const Spate__Layout *layout = record->layout;
    job->run = layout->run;
    job->seed = layout->seed;
    job->start_time_ns = layout->start_time_ns;
    job->attempt = layout->attempt;
    job->layout_version = layout->version;
    job->is_suspended = layout->is_suspended;
    job->is_pause_wanted = record->is_pause_wanted;
    job->is_stop_wanted = record->is_stop_wanted;
    job->outcome = (enum job_state)record->outcome;
    job->has_ended_at_checkpoint = record->has_ended_at_checkpoint;
    job->has_final_counts = record->state == JOB_STOPPING;
    if (record->failure_code)
        error_format(&job->failure, (enum error_code)record->failure_code, "%s", record->failure);
    job->recovery = (struct recovery){.restarts = record->restarts,
                                      .failures_in_a_row = record->failures_in_a_row,
                                      .attempt_began_ns = job->now_ns,
                                      .accepts_loss = layout->accepts_loss,
                                      .checkpoints_until_proven = record->checkpoints_until_proven};
    job->awaited_time_count = MIN_OF(record->n_checkpoint_times, COUNT_OF(job->awaited_times));
    for (size_t i = 0; i < job->awaited_time_count; i++)
        job->awaited_times[i] = record->checkpoint_times[i];
    /* Some of the state that tasks have saved went to the last coordinator. */
    struct checkpoints *checkpoints = &job->checkpoints;
    checkpoints->barrier = layout->barrier;
    checkpoints->needs_rebase = checkpoints->is_void = true;
    checkpoints->saves = job_has_checkpoints(job);
    checkpoints->is_urgent = checkpoints->saves || job->is_suspended;
    checkpoints->suspends = record->barrier_suspends;
    if (record->barrier_phase == BARRIER_ALIGNING || record->barrier_phase == BARRIER_RESUMING)
        checkpoints->phase = (enum barrier_phase)record->barrier_phase;
}

static bool read_record(struct job *job, const Spate__JobRecord *record)
{
    bool fits = record->state <= JOB_STOPPING && record->layout->n_tables == job->graph->n_stages &&
                (record->state != JOB_STOPPING ||
                 (record->outcome > JOB_STOPPING && record->outcome <= JOB_FAILED)) &&
                record->n_counts == job->graph->n_operators && read_tasks(job, record);
    for (uint32_t stage = 0; fits && stage < job->graph->n_stages; stage++)
        fits = read_stage(job, record, stage);
    for (size_t i = 0; fits && i < record->n_rescales; i++)
        fits = read_rescale(job, record->rescales[i]);
    for (size_t i = 0; fits && i < record->n_runners; i++)
        read_runner(job, record->runners[i]);
    read_progress(job, record);
    return fits && settings_read(job, record) && read_step(job, record);
}

int job_take_up(struct job *job, int64_t now_ns, int64_t wall_ns, const Spate__JobRecord *record,
                const struct job_origin *origin, struct error *error)
{
    job->now_ns = job->ticked_ns = now_ns;
    job->wall_offset_ns = wall_ns - now_ns;
    if (origin)
        attempt_adopt_origin(job, origin);
    if (!read_record(job, record))
        return error_set(error, ERROR_FAILED, "the coordinator's record of its tasks is damaged");
    job->state = (enum job_state)record->state;
    job->is_being_taken_up = true;
    if (job->state == JOB_STARTING)
        attempt_fail(job, FAULT_NOT_COUNTED, "the coordinator was restarted while the tasks were starting");
    return 0;
}

void job_await_checkpoints(struct job *job)
{
    job->awaits_checkpoints = true;
}

void job_adopt_checkpoints(struct job *job, int64_t now_ns, const struct job_origin *origin,
                           const char *must_restart)
{
    job->now_ns = now_ns;
    job->awaits_checkpoints = false;
    job->checkpoints.latest = checkpoint_copy(origin->checkpoint);
    job->checkpoints.earlier = checkpoint_copy(origin->earlier);
    job->checkpoints.covered_wall_ns = origin->checkpoint ? origin->checkpoint->taken_ns : 0;
    if (must_restart)
        attempt_fail(job, FAULT_NOT_COUNTED, "%s", must_restart);
    job_advance(job, now_ns);
}

/* ---- Once the runners are back ---- */

void job_runner_found(struct job *job, int64_t now_ns, const char *worker, uint32_t attempt)
{
    struct job_runner *runner = attempt == job->attempt ? runner_find(job, worker) : NULL;
    if (!runner || !runner->is_away)
        return;
    job->now_ns = now_ns;
    runner->is_away = false;
    if (job->state != JOB_RUNNING)
        runner_dismiss(job, runner, SECOND_NS);
    job_advance(job, now_ns);
}

void record_advance_take_up(struct job *job)
{
    if (job->awaits_checkpoints)
        return;
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (job->runners[i]->is_away)
            return;
    }
    job->is_being_taken_up = false;
    if (job->state != JOB_RUNNING)
        return;
    /* While a receiver waits for its runner, the layout that the others have is still right. */
    if (job->step.phase != STEP_STARTING_RUNNER)
        runners_send_layout(job);
    board_give_orders(job);
    settings_give_orders(job);
    settings_report_conflicts(job);
    step_give_orders(job);
    barriers_give_orders(job);
    Spate__ToRunner__Repeat repeat = SPATE__TO_RUNNER__REPEAT__INIT;
    for (uint32_t i = 0; i < job->runner_count; i++)
        runner_send(job, job->runners[i]->worker,
                    (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_REPEAT, .repeat = &repeat});
    job_record(job, (struct job_event){.kind = "take-up",
                                       .reason = "the coordinator was restarted, and found every runner"});
}
