/* Consults the solver for topologies, one at a time, and hands its placements to their jobs. */
#include "coordinator/core/planning.h"
#include "engine/base/random.h"

/* A refusal may rest on measurements, or on the time limit, so it does not hold for ever. */
static const int64_t REFUSAL_LIFE_NS = 10 * SECOND_NS;

static bool states_placement(const Spate__Graph *graph)
{
    bool does = graph->placement != NULL;
    for (size_t i = 0; i < graph->n_operators; i++)
        does |= graph->operators[i]->place != NULL;
    for (size_t i = 0; i < graph->n_streams; i++)
        does |= graph->streams[i]->n_requirements > 0;
    return does;
}

/* The spread takes no notice of links, so it does only if any two workers have an encrypted one. */
static bool are_all_linked(struct core *core)
{
    const struct infrastructure *file = core->config.infrastructure;
    uint64_t common = 0, site_pairs = 0;
    for (uint32_t i = 0; i < file->link_config_count; i++)
        common |= (uint64_t)!file->link_configs[i].is_plain << i;
    for (size_t i = 0; i < core->workers.count; i++) {
        const struct worker_link *worker = core->workers.entries[i].item;
        if (worker->offering.problems)
            common &= offers_link_configs(core, worker);
    }
    for (const struct link *link = file->links; link < file->links + file->link_count; link++) {
        if (!(link->configs & common))
            return false;
        site_pairs +=
            !link->ends[0].is_node && !link->ends[1].is_node && link->ends[0].index != link->ends[1].index;
    }
    return common && 2 * site_pairs >= (uint64_t)file->site_count * (file->site_count - 1);
}

bool planner_is_needed(struct topology *topology)
{
    struct core *core = topology->core;
    if (!topology->is_planned && !core->config.is_local)
        topology->is_planned =
            states_placement(topology->graph) || (core->config.infrastructure && !are_all_linked(core));
    return topology->is_planned;
}

static void drop_answer(struct topology *topology)
{
    plan_order_free(topology->plan.answer);
    topology->plan.answer = NULL;
}

void planner_fini(struct topology *topology)
{
    drop_answer(topology);
    free(topology->plan.next_tasks);
}

/* ---- Asking ---- */

static void send_order(struct topology *topology, struct plan_order *order)
{
    struct core *core = topology->core;
    order->own_graph = protobuf_copy(&job_bounded_graph(topology->job)->base);
    order->own_infrastructure = core->config.infrastructure ? NULL : atlas_measure(core);
    for (struct placement_request *request = order->requests; request < order->requests + PLAN_TRIES;
         request++) {
        request->graph = order->own_graph;
        request->goal = order->own_graph->placement;
        request->seed = topology->plan.refusals; /* 0 at first, as in `spate plan` */
        if (order->own_infrastructure)
            request->infrastructure = order->own_infrastructure;
    }
    core->is_solving = true;
    core->config.host.solve(core->config.host.context, order);
}

static bool is_current(struct topology *topology, const struct plan_order *fresh)
{
    struct plan_order *answer = topology->plan.answer;
    if (!answer || answer->question != fresh->question)
        return false;
    if (answer->error.code)
        return answer->situation == fresh->situation &&
               topology->core->now.steady_ns - topology->plan.answered_ns < REFUSAL_LIFE_NS;
    return answer->situation == fresh->situation || plan_order_still_holds(answer, fresh);
}

/* A worker that is started has a name that no pin and no infrastructure file knows, and offers the least. */
static bool suits_new_worker(struct topology *topology, uint32_t stage)
{
    const Spate__Graph *graph = topology->graph;
    return !topology->core->config.infrastructure &&
           !(graph->stages[stage]->is_pinned && topology->is_launched) && atlas_suits_stranger(graph, stage);
}

/* Whether a task that a new worker could take is left over when each goes to the first that has room. */
static bool wants_new_worker(struct topology *topology, const struct placement_request *request)
{
    const struct infrastructure *atlas = request->infrastructure;
    struct node_state *nodes = memory_copy(request->nodes, (atlas->node_count + 1) * sizeof *nodes);
    for (const struct placed_task *task = request->tasks; task < request->tasks + request->task_count;
         task++) {
        if (task->node != INFRASTRUCTURE_NONE)
            nodes[task->node].used_cores += reserved_cores(request->graph, task->stage);
    }
    bool wants = false, is_hopeless = false;
    for (const struct placed_task *task = request->tasks; task < request->tasks + request->task_count;
         task++) {
        double cores = reserved_cores(request->graph, task->stage);
        uint32_t at = 0;
        while (at < atlas->node_count && (!nodes[at].configs || !nodes[at].free_slots ||
                                          nodes[at].used_cores + cores > atlas->nodes[at].cores ||
                                          !placement_is_lawful(atlas, request->graph, task->stage, at, 0)))
            at++;
        if (task->node != INFRASTRUCTURE_NONE)
            continue;
        if (at < atlas->node_count) {
            nodes[at].used_cores += cores;
            nodes[at].free_slots--;
        } else {
            wants = true;
            is_hopeless |= !suits_new_worker(topology, task->stage);
        }
    }
    free(nodes);
    return wants && !is_hopeless;
}

static bool is_any_worker_awaited(const struct topology *topology)
{
    const struct index *workers = &topology->core->workers;
    for (size_t i = 0; i < workers->count; i++) {
        if (standing_is_awaited(workers->entries[i].item, standing_of(workers->entries[i].item, topology)))
            return true;
    }
    return false;
}

static void begin_handing_out(struct topology *topology, struct plan_wish wish, struct choice *choice)
{
    const struct plan_order *answer = topology->plan.answer;
    const struct placement_request *request = &answer->requests[answer->found_by];
    free(topology->plan.next_tasks);
    topology->plan.next_tasks = memory_new(topology->graph->n_stages, sizeof *topology->plan.next_tasks);
    for (uint32_t i = request->task_count; i-- > 0;) {
        if (wish.stage == JOB_ANY_STAGE || request->tasks[i].node == INFRASTRUCTURE_NONE)
            topology->plan.next_tasks[request->tasks[i].stage] = i;
    }
    if (wish.stage == JOB_ANY_STAGE)
        return;
    uint32_t node = answer->placement.tasks[topology->plan.next_tasks[wish.stage]].node;
    choice->worker = index_find(&topology->core->workers, request->infrastructure->nodes[node].name);
    choice->is_crowded = answer->found_by == PLAN_RELAXED && placement_is_crowded(choice->worker);
    choice->wants_new_worker = choice->is_crowded && suits_new_worker(topology, wish.stage);
}

/* Takes the order. */
static enum room await_answer(struct topology *topology, struct plan_order *order)
{
    struct core *core = topology->core;
    drop_answer(topology);
    if (!core->is_solving) {
        topology->plan.turn = 0;
        send_order(topology, order);
        return ROOM_COMING;
    }
    if (!topology->plan.turn)
        topology->plan.turn = ++core->last_serial;
    plan_order_free(order);
    return ROOM_COMING;
}

enum room planner_seek(struct topology *topology, struct plan_wish wish, struct choice *choice,
                       struct error *reason)
{
    *choice = (struct choice){.is_awaited = is_any_worker_awaited(topology)};
    /* One that has just come back is worth a moment, since its tasks could then stay. */
    if (choice->is_awaited && wish.stage == JOB_ANY_STAGE && topology->is_launched)
        return ROOM_COMING;
    struct plan_order *order = plan_request_make(topology, wish);
    if (!order->error.code && !is_current(topology, order))
        return await_answer(topology, order);
    *reason = order->error.code ? order->error : topology->plan.answer->error;
    if (reason->code && !topology->core->config.infrastructure) {
        reason->code = ERROR_NO_PLACEMENT; /* the file is not at fault for what no worker offers */
        choice->wants_new_worker = !wish.wanted && wants_new_worker(topology, &order->requests[PLAN_RELAXED]);
    }
    plan_order_free(order);
    if (reason->code)
        return ROOM_NONE;
    begin_handing_out(topology, wish, choice);
    if (choice->is_crowded)
        error_format(reason, ERROR_NO_PLACEMENT, "no worker has cores to spare for a task of '%s'",
                     stage_name(topology->graph, wish.stage));
    return ROOM_FOUND;
}

/* ---- Using the answer ---- */

bool planner_take(struct topology *topology, uint32_t stage, struct placed_task *task)
{
    const struct plan_order *answer = topology->plan.answer;
    if (!answer || answer->error.code || !topology->plan.next_tasks)
        return false;
    uint32_t position = topology->plan.next_tasks[stage]++;
    if (position >= answer->placement.task_count || answer->placement.tasks[position].stage != stage)
        return false;
    *task = answer->placement.tasks[position];
    return true;
}

static void add_routes(struct topology *topology, const struct placement *placement)
{
    char **seats = memory_new(placement->task_count, sizeof *seats);
    for (uint32_t i = 0; i < placement->task_count; i++)
        seats[i] = atlas_seat(topology->core, placement->tasks[i]);
    for (uint32_t i = 0; i < placement->stream_count; i++) {
        const struct placed_stream *stream = &placement->streams[i];
        routes_add(topology,
                   (struct seat_pair){stream->stream, seats[stream->from_task], seats[stream->to_task]},
                   stream->config);
    }
    for (uint32_t i = 0; i < placement->task_count; i++)
        free(seats[i]);
    free(seats);
}

void planner_conclude(struct topology *topology)
{
    const struct plan_order *answer = topology->plan.answer;
    if (!answer || answer->error.code)
        return;
    if (topology->core->config.infrastructure)
        add_routes(topology, &answer->placement);
    topology->plan.is_optimal = topology->is_placing_first && answer->placement.status == PLACEMENT_OPTIMAL;
    if (answer->measured_problem.code) {
        struct error note = answer->measured_problem;
        error_prefix(&note, "placed by the rates that the topology states, since at the measured ones");
        room_record(topology, "placement", note.message);
    }
    drop_answer(topology);
}

/* It may free the topology. */
static void wake(struct topology *topology)
{
    topology->plan.turn = 0;
    topology_tick(topology->predecessor ? topology->predecessor : topology);
}

static struct topology *next_in_turn(const struct core *core)
{
    struct topology *next = NULL;
    for (size_t i = 0; i < core->topologies.count; i++) {
        struct topology *topology = core->topologies.entries[i].item;
        if (topology->plan.turn && (!next || topology->plan.turn < next->plan.turn))
            next = topology;
    }
    return next;
}

void core_solved(struct core *core, struct core_time now, struct plan_order *order)
{
    core->now = now;
    struct topology *asker = NULL;
    for (size_t i = 0; i < core->topologies.count && !asker; i++) {
        if (((struct topology *)core->topologies.entries[i].item)->probe_id == order->asker)
            asker = core->topologies.entries[i].item;
    }
    if (asker) {
        drop_answer(asker);
        asker->plan.answer = order;
        asker->plan.answered_ns = now.steady_ns;
        asker->plan.refusals += order->error.code != ERROR_NONE;
        wake(asker); /* while the solver still counts as busy, so that its next question waits its turn */
    } else {
        plan_order_free(order);
    }
    core->is_solving = false;
    for (struct topology *next; !core->is_solving && (next = next_in_turn(core));)
        wake(next);
    drains_advance(core);
}
