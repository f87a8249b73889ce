/* Puts what the tasks have saved together into a checkpoint's manifest. */
#include "coordinator/job/internal.h"

static uint32_t slot_count(const Spate__Graph *graph)
{
    return segment_slot(graph->key_groups, (uint32_t)graph->n_operators, 0);
}

static bool slots_are_of_stage(const Spate__Graph *graph, const uint32_t *slots, size_t count, uint32_t stage)
{
    for (size_t i = 0; i < count; i++) {
        if (slots[i] >= slot_count(graph) ||
            graph->operators[slots[i] / (graph->key_groups + 1)]->stage != stage)
            return false;
    }
    return true;
}

bool saved_is_well_formed(const struct job *job, const struct job_task *task, const Spate__Saved *saved)
{
    uint32_t members = job->stages[task->stage].operator_count;
    bool fits = saved->n_operators == members && saved->n_notes <= members &&
                slots_are_of_stage(job->graph, saved->replaced_slots, saved->n_replaced_slots, task->stage) &&
                (!saved->segment ||
                 slots_are_of_stage(job->graph, saved->segment->slots, saved->segment->n_slots, task->stage));
    for (size_t i = 0; fits && i < saved->n_notes; i++)
        fits = saved->notes[i]->member < members;
    return fits;
}

bool saved_fits_snapshot_key(const struct job *job, const struct job_task *task, const Spate__Saved *saved)
{
    const struct job_stage *stage = &job->stages[task->stage];
    bool fits = true;
    for (uint32_t i = 0; i < stage->task_count; i++)
        fits &= !stage->tasks[i]->saved || stage->tasks[i]->saved->snapshot_key_id == saved->snapshot_key_id;
    for (uint32_t i = 0; job->checkpoints.latest && i < stage->operator_count; i++) {
        const Spate__Checkpoint__Operator *earlier = job->checkpoints.latest->operators[stage->operators[i]];
        fits &= !earlier->has_snapshot_key_id || earlier->snapshot_key_id == saved->snapshot_key_id;
    }
    return fits;
}

static void add_task(Spate__Checkpoint__Operator *described, const Spate__Saved *saved, uint32_t member)
{
    described->rows_in += saved->operators[member]->rows_in;
    described->rows_out += saved->operators[member]->rows_out;
    described->rejected += saved->operators[member]->rejected;
    described->late += saved->operators[member]->late;
    /* Any task's watermark is a promise about all that comes to its stage. */
    int64_t watermark =
        member > 0 && saved->has_onward_watermark ? saved->onward_watermark : saved->watermark;
    if (saved->has_watermark && (!described->has_watermark || watermark > described->watermark)) {
        described->has_watermark = true;
        described->watermark = watermark;
    }
    for (size_t i = 0; i < saved->n_notes; i++) {
        if (saved->notes[i]->member == member && described->n_notes < described->parallelism)
            described->notes[described->n_notes++] = saved->notes[i]->content;
    }
}

static Spate__Checkpoint__Operator *describe_operator(const struct job *job, const struct job_stage *stage,
                                                      uint32_t member, struct arena *arena)
{
    const Spate__Graph__Operator *planned = job->graph->operators[stage->operators[member]];
    Spate__Checkpoint__Operator *described = arena_new(arena, 1, sizeof *described);
    spate__checkpoint__operator__init(described);
    described->name = planned->name;
    described->use = planned->use;
    described->shape = planned->shape;
    described->parallelism = stage->task_count;
    described->worker = arena_text(arena, seat_worker(stage->tasks[0]->worker).text);
    described->rows_in = stage->retired[member].rows_in;
    described->rows_out = stage->retired[member].rows_out;
    described->rejected = stage->retired[member].rejected;
    described->has_late = true;
    described->late = stage->retired[member].late;
    described->notes = arena_new(arena, stage->task_count, sizeof *described->notes);
    struct metric_sums metrics = stage->retired[member].metrics;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const Spate__Saved *saved = stage->tasks[i]->saved;
        if (!saved) /* it was added after the barrier */
            continue;
        add_task(described, saved, member);
        described->has_snapshot_key_id = planned->is_protected && saved->has_snapshot_key_id;
        described->snapshot_key_id = saved->snapshot_key_id;
        metric_sums_read(&metrics, saved->operators[member]->metrics, saved->operators[member]->n_metrics);
    }
    described->metrics = metric_sums_describe(&metrics, arena, &described->n_metrics);
    /* A task that had finished can have neither given nor taken a group since. */
    described->finished_groups = arena_new(arena, job->graph->key_groups, sizeof *described->finished_groups);
    for (uint32_t group = 0; group < job->graph->key_groups; group++) {
        const Spate__Saved *saved = job->task_of_id[stage->owners[group]]->saved;
        if (saved && saved->has_finished)
            described->finished_groups[described->n_finished_groups++] = group;
    }
    return described;
}

static void keep_segment(Spate__Checkpoint *draft, const Spate__Segment *old, const bool *is_replaced,
                         struct arena *arena)
{
    Spate__Segment *kept = arena_new(arena, 1, sizeof *kept);
    *kept = *old;
    kept->slots = arena_new(arena, old->n_slots, sizeof *kept->slots);
    kept->n_slots = 0;
    for (size_t i = 0; i < old->n_slots; i++) {
        if (!is_replaced[old->slots[i]])
            kept->slots[kept->n_slots++] = old->slots[i];
    }
    if (kept->n_slots > 0)
        draft->segments[draft->n_segments++] = kept;
}

static const Spate__Saved *saved_by(const struct job *job, uint32_t id)
{
    return job->task_of_id[id] ? job->task_of_id[id]->saved : NULL;
}

static void list_segments(const struct job *job, Spate__Checkpoint *draft, struct arena *arena)
{
    const Spate__Checkpoint *latest = job->checkpoints.latest;
    size_t old_count = latest ? latest->n_segments : 0;
    bool *is_replaced = arena_new(arena, slot_count(job->graph), sizeof *is_replaced);
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        const Spate__Saved *saved = saved_by(job, id);
        for (size_t i = 0; saved && i < saved->n_replaced_slots; i++)
            is_replaced[saved->replaced_slots[i]] = true;
    }
    draft->segments = arena_new(arena, old_count + job->task_id_count, sizeof *draft->segments);
    for (size_t i = 0; i < old_count; i++)
        keep_segment(draft, latest->segments[i], is_replaced, arena);
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        const Spate__Saved *saved = saved_by(job, id);
        if (saved && saved->segment && saved->segment->n_slots > 0)
            draft->segments[draft->n_segments++] = saved->segment;
    }
}

Spate__Checkpoint *manifest_build(const struct job *job)
{
    struct arena arena = {0};
    Spate__Checkpoint draft = SPATE__CHECKPOINT__INIT;
    draft.name = job->graph->name;
    draft.run = job->run;
    draft.attempt = job->attempt;
    draft.barrier = job->checkpoints.barrier;
    draft.seed = job->seed;
    draft.key_groups = job->graph->key_groups;
    draft.start_time_ns = job->start_time_ns;
    draft.taken_ns = job->checkpoints.begun_ns + job->wall_offset_ns;
    draft.n_operators = job->graph->n_operators;
    draft.operators = arena_new(&arena, draft.n_operators, sizeof *draft.operators);
    for (const struct job_stage *stage = job->stages; stage < job->stages + job->graph->n_stages; stage++) {
        for (uint32_t member = 0; member < stage->operator_count; member++)
            draft.operators[stage->operators[member]] = describe_operator(job, stage, member, &arena);
    }
    list_segments(job, &draft, &arena);
    Spate__Checkpoint *copy = checkpoint_copy(&draft);
    arena_fini(&arena);
    return copy;
}

bool manifest_adds_nothing(const Spate__Checkpoint *draft, const Spate__Checkpoint *latest)
{
    Spate__Checkpoint restamped = *draft;
    restamped.barrier = latest->barrier;
    restamped.taken_ns = latest->taken_ns;
    struct buffer one = {0}, other = {0};
    protobuf_append(&one, &restamped.base);
    protobuf_append(&other, &latest->base);
    bool is_same = one.size == other.size && memcmp(one.data, other.data, one.size) == 0;
    buffer_fini(&one);
    buffer_fini(&other);
    return is_same;
}
