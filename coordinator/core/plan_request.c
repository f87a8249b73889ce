/* Puts what a topology needs, and what the cluster has left, as requests to the solver. */
#include <math.h>

#include "coordinator/core/planning.h"
#include "coordinator/scheduler/bounds.h"
#include "engine/base/random.h"

struct draft {
    struct topology *topology;
    struct plan_wish wish;
    enum plan_try try;
    const struct infrastructure *atlas;
    struct arena *arena;
    const struct occupancy *others;
    const struct job_place *places; /* the job's */
    uint32_t place_count;

    struct node_state *nodes;
    struct stage_state *stages;
    struct job_place *tasks; /* those to be; one without a seat is for the solver to place */
    uint32_t task_count;
};

static const struct worker_link *worker_at(const struct draft *draft, uint32_t node)
{
    return index_find(&draft->topology->core->workers, draft->atlas->nodes[node].name);
}

static bool is_for_one_task(const struct draft *draft)
{
    return draft->wish.stage != JOB_ANY_STAGE;
}

/* ---- Nodes ---- */

/* Why it cannot run any task of the topology, or NULL. */
static const char *absence_of(const struct draft *draft, const struct worker_link *worker)
{
    if (!worker)
        return "has not joined";
    if (!worker->is_live)
        return "is lost";
    const struct standing *standing = standing_of(worker, draft->topology);
    return worker->is_connected && standing && standing->problems ? NULL : "does not answer";
}

/* A new task takes its state from the stage's other tasks. */
static const char *handoff_problem(const struct draft *draft, uint32_t node)
{
    for (const struct job_place *place = draft->places; place < draft->places + draft->place_count; place++) {
        uint32_t other = place->stage == draft->wish.stage
                             ? atlas_locate(draft->topology->core, 0, place->seat).node
                             : INFRASTRUCTURE_NONE;
        if (other == node && place->is_leaving)
            return "is the one that it leaves";
        if (other != INFRASTRUCTURE_NONE && !infrastructure_link(draft->atlas, other, node))
            return arena_format(draft->arena, "has no link to %s, which has its state",
                                draft->atlas->nodes[other].name);
    }
    return NULL;
}

static const char *closure_of(const struct draft *draft, uint32_t node)
{
    const struct worker_link *worker = worker_at(draft, node);
    const char *problem = absence_of(draft, worker);
    if (problem)
        return problem;
    if (placement_is_closed(worker) || standing_of(worker, draft->topology)->drain.ticket)
        return "is draining";
    if (draft->others[node].holder)
        return arena_format(draft->arena, "is held exclusively by '%s'",
                            draft->others[node].holder->graph->name);
    if (!is_for_one_task(draft))
        return NULL;
    if (draft->wish.wanted && !seat_is_on(draft->wish.wanted, worker->name))
        return "was not asked for";
    bool goes_by_load = !draft->wish.wanted && reserved_cores(draft->topology->graph, draft->wish.stage) == 0;
    if (draft->try == PLAN_PREFERRED && goes_by_load && placement_is_crowded(worker))
        return "has no cores to spare";
    return handoff_problem(draft, node);
}

static void describe_nodes(struct draft *draft)
{
    struct core *core = draft->topology->core;
    draft->nodes = arena_new(draft->arena, draft->atlas->node_count + 1, sizeof *draft->nodes);
    for (uint32_t i = 0; i < draft->atlas->node_count; i++) {
        const struct worker_link *worker = worker_at(draft, i);
        const struct occupancy *taken = &draft->others[i];
        struct node_state *node = &draft->nodes[i];
        *node = (struct node_state){.problem = closure_of(draft, i),
                                    .used_cores = taken->cores,
                                    .has_tasks = taken->tasks > 0,
                                    .is_taken_exclusively = taken->holder != NULL};
        if (!worker || !worker->is_live)
            continue;
        node->configs = node->problem ? 0 : offers_node_configs(core, worker, i);
        node->link_configs = offers_link_configs(core, worker);
        node->free_slots = worker->slots - MIN_OF(taken->tasks, worker->slots);
        node->load = placement_usage(worker).cores / worker->cores;
    }
}

/* ---- Stages ---- */

static bool can_run(const struct draft *draft, uint32_t stage, uint32_t node)
{
    const struct worker_link *worker = worker_at(draft, node);
    return !absence_of(draft, worker) && standing_can_run(standing_of(worker, draft->topology), stage);
}

/* The worker that has the stage's files, if its tasks are to be there. */
static const char *home_of(const struct draft *draft, uint32_t stage)
{
    const struct topology *topology = draft->topology;
    const Spate__Checkpoint *saved = topology->origin.checkpoint;
    if (!topology->graph->stages[stage]->is_pinned)
        return NULL;
    if (draft->try == PLAN_RELAXED && !is_for_one_task(draft) &&
        (!topology->is_launched || job_accepts_loss(topology->job)))
        return NULL;
    for (uint32_t i = 0; i < draft->place_count; i++) {
        if (draft->places[i].stage == stage)
            return draft->places[i].seat;
    }
    const char *worker = saved ? saved->operators[stage_head(topology->graph, stage)]->worker : "";
    return *worker ? worker : NULL;
}

static void describe_stages(struct draft *draft)
{
    const struct topology *topology = draft->topology;
    draft->stages = arena_new(draft->arena, topology->graph->n_stages, sizeof *draft->stages);
    for (uint32_t index = 0; index < topology->graph->n_stages; index++) {
        struct stage_state *stage = &draft->stages[index];
        const char *home = home_of(draft, index);
        bool *may_run_on = arena_new(draft->arena, draft->atlas->node_count + 1, sizeof *may_run_on);
        for (uint32_t node = 0; node < draft->atlas->node_count; node++)
            may_run_on[node] =
                can_run(draft, index, node) && (!home || seat_is_on(home, draft->atlas->nodes[node].name));
        stage->may_run_on = may_run_on;
        stage->has_rates = job_measured_rates(topology->job, index, &stage->rows_in, &stage->rows_out);
    }
}

/* ---- What takes no solver ---- */

static bool is_lawful_on(const struct draft *draft, uint32_t stage, uint32_t node, uint32_t config)
{
    return has_bit(draft->atlas->nodes[node].configs, config) &&
           placement_is_lawful(draft->atlas, draft->topology->graph, stage, node, config);
}

/* For a node where the stage would be lawful as `config`. NULL if it can take a task. */
static const char *obstacle_on(const struct draft *draft, uint32_t stage, uint32_t node, uint32_t config)
{
    const struct worker_link *worker = worker_at(draft, node);
    if (draft->nodes[node].problem)
        return draft->nodes[node].problem;
    const char *problem = standing_problem(standing_of(worker, draft->topology), stage);
    if (problem)
        return arena_format(draft->arena, "cannot run it: %s", problem);
    if (!draft->stages[stage].may_run_on[node])
        return "does not have its files";
    if ((problem = offers_problem(draft->topology->core, worker, node, config)))
        return arena_format(draft->arena, "cannot provide '%s': %s", draft->atlas->node_configs[config].name,
                            problem);
    return draft->nodes[node].free_slots
               ? NULL
               : arena_format(draft->arena, "has all of its %u slots taken", worker->slots);
}

static const char *ban_on(const struct draft *draft, uint32_t stage, uint32_t node)
{
    if (node == INFRASTRUCTURE_NONE)
        return "that is not in the infrastructure file";
    return draft->topology->graph->stages[stage]->is_protected && !trust_is_offered(draft->atlas, node)
               ? "that worker is not trusted"
               : "its `pin` or `require` forbids that";
}

/* If no node at all would do, that is left for the solver to explain. */
static int check_stage(const struct draft *draft, uint32_t stage, struct error *error)
{
    const char *name = stage_name(draft->topology->graph, stage), *wanted = draft->wish.wanted,
               *separator = ": ";
    error_format(error, ERROR_NO_PLACEMENT, "no worker that '%s' may run on can take it", name);
    for (uint32_t node = 0; node < draft->atlas->node_count; node++) {
        const char *worker = draft->atlas->nodes[node].name, *first = NULL;
        for (uint32_t config = 0;
             config < draft->atlas->node_config_count && (!wanted || seat_is_on(wanted, worker)); config++) {
            if (!is_lawful_on(draft, stage, node, config))
                continue;
            const char *obstacle = obstacle_on(draft, stage, node, config);
            if (!obstacle)
                return 0;
            first = first ? first : obstacle;
        }
        if (first) {
            error_append(error, "%s%s %s", separator, worker, first);
            separator = "; ";
        }
    }
    if (*separator == ';')
        return ERROR_NO_PLACEMENT;
    if (!wanted)
        return 0;
    return error_set(error, ERROR_NO_PLACEMENT, "'%s' may not run on %s: %s", name, seat_worker(wanted).text,
                     ban_on(draft, stage, atlas_locate(draft->topology->core, stage, wanted).node));
}

static int check_stages(const struct draft *draft, struct error *error)
{
    uint32_t checked = JOB_ANY_STAGE;
    for (const struct job_place *task = draft->tasks; task < draft->tasks + draft->task_count; task++) {
        if (task->seat || task->stage == checked)
            continue;
        checked = task->stage;
        const char *home = home_of(draft, task->stage);
        uint32_t node = home ? atlas_locate(draft->topology->core, 0, home).node : INFRASTRUCTURE_NONE;
        if (home && (node == INFRASTRUCTURE_NONE || !can_run(draft, task->stage, node))) {
            job_explain_home(draft->topology->job, task->stage, error);
            return ERROR_NO_PLACEMENT;
        }
        if (check_stage(draft, task->stage, error) != 0) {
            trust_explain(draft->atlas, draft->topology->graph, task->stage, error);
            placement_cite_pin(draft->topology->graph, task->stage, error);
            return ERROR_NO_PLACEMENT;
        }
    }
    return 0;
}

/* ---- Tasks ---- */

static void add_task(struct draft *draft, uint32_t stage, const char *seat)
{
    *ARRAY_PUSH(draft->tasks, draft->task_count) = (struct job_place){.stage = stage, .seat = seat};
}

static void list_first_tasks(struct draft *draft)
{
    const struct topology *topology = draft->topology;
    for (uint32_t stage = 0; stage < topology->graph->n_stages; stage++) {
        for (uint32_t i = job_first_parallelism(topology->job, stage, topology->origin.checkpoint); i > 0;
             i--)
            add_task(draft, stage, NULL);
    }
}

static void list_one_more_task(struct draft *draft)
{
    for (const struct job_place *place = draft->places, *end = place + draft->place_count; place < end;
         place++) {
        if (!place->is_leaving)
            add_task(draft, place->stage, place->seat);
        if (place->stage == draft->wish.stage && (place + 1 == end || place[1].stage != place->stage))
            add_task(draft, place->stage, NULL);
    }
}

static bool can_stay(const struct draft *draft, struct placed_task task, struct occupancy *taken)
{
    if (task.config == INFRASTRUCTURE_NONE || !draft->stages[task.stage].may_run_on[task.node])
        return false;
    const struct worker_link *worker = worker_at(draft, task.node);
    return !offers_problem(draft->topology->core, worker, task.node, task.config) &&
           taken[task.node].tasks < worker->slots && law_seat_task(draft->topology, task, taken, NULL) == 0;
}

/* Its worker takes no new tasks, and no other can take it, so it has a place only if it is held there. */
static bool is_stranded(const struct draft *draft, struct placed_task task)
{
    struct error reason;
    return draft->nodes[task.node].problem && check_stage(draft, task.stage, &reason) != 0;
}

/* Every task starts anew, so any may move if that is the only way. Those with files are asked first. */
static void list_recovering_tasks(struct draft *draft)
{
    struct occupancy *taken = memory_copy(draft->others, (draft->atlas->node_count + 1) * sizeof *taken);
    for (uint32_t i = 0; i < draft->place_count; i++)
        add_task(draft, draft->places[i].stage, NULL);
    for (int with_files = 1; with_files >= 0; with_files--) {
        for (uint32_t i = 0; i < draft->place_count; i++) {
            const struct job_place *place = &draft->places[i];
            struct placed_task task = atlas_locate(draft->topology->core, place->stage, place->seat);
            if ((home_of(draft, place->stage) != NULL) != with_files || task.node == INFRASTRUCTURE_NONE)
                continue;
            bool is_held = with_files || draft->try != PLAN_RELAXED || is_stranded(draft, task);
            if (is_held && can_stay(draft, task, taken))
                draft->tasks[i].seat = place->seat;
        }
    }
    free(taken);
}

static void describe_tasks(struct draft *draft, struct placement_request *request)
{
    if (is_for_one_task(draft))
        list_one_more_task(draft);
    else if (draft->topology->is_launched)
        list_recovering_tasks(draft);
    else
        list_first_tasks(draft);
    struct placed_task *tasks = arena_new(draft->arena, draft->task_count, sizeof *tasks);
    for (uint32_t i = 0; i < draft->task_count; i++) {
        const struct job_place *task = &draft->tasks[i];
        tasks[i] = task->seat ? atlas_locate(draft->topology->core, task->stage, task->seat)
                              : (struct placed_task){task->stage, INFRASTRUCTURE_NONE, INFRASTRUCTURE_NONE};
        if (tasks[i].node != INFRASTRUCTURE_NONE && draft->nodes[tasks[i].node].free_slots > 0)
            draft->nodes[tasks[i].node].free_slots--;
    }
    request->tasks = tasks;
    request->task_count = draft->task_count;
    if (!is_for_one_task(draft))
        return;
    struct placed_stream *streams =
        figures_list_streams(draft->topology, draft->tasks, draft->task_count, &request->held_stream_count);
    struct placed_stream *held = arena_new(draft->arena, request->held_stream_count + 1, sizeof *held);
    for (uint32_t i = 0; i < request->held_stream_count; i++)
        held[i] = streams[i];
    request->held_streams = held;
    free(streams);
}

/* ---- The order ---- */

static void mix(uint64_t *hash, uint64_t value)
{
    *hash = random_mix(*hash ^ value) + 1;
}

static void mix_amount(uint64_t *hash, double amount)
{
    uint64_t bits;
    memcpy(&bits, &amount, sizeof bits);
    mix(hash, bits);
}

static uint64_t hash_question(const struct placement_request *request)
{
    uint64_t hash = 0;
    for (const struct placed_task *task = request->tasks; task < request->tasks + request->task_count;
         task++) {
        mix(&hash, task->stage);
        mix(&hash, (uint64_t)task->node << 32 | task->config);
    }
    struct bound_list bounds = bounds_list(request->graph);
    for (size_t i = 0; i < bounds.count; i++)
        mix_amount(&hash, bounds.items[i].bound->least);
    free(bounds.items);
    for (uint32_t i = 0; i < request->held_stream_count; i++)
        mix(&hash, request->held_streams[i].config);
    for (uint32_t node = 0; node < request->infrastructure->node_count; node++) {
        for (const char *letter = request->infrastructure->nodes[node].name; *letter; letter++)
            mix(&hash, (unsigned char)*letter);
        mix_amount(&hash, request->infrastructure->nodes[node].cores);
        for (size_t stage = 0; stage < request->graph->n_stages; stage++)
            mix(&hash, request->stages[stage].may_run_on[node]);
    }
    return hash;
}

static uint64_t hash_nodes(const struct placement_request *request)
{
    uint64_t hash = 0;
    for (const struct node_state *node = request->nodes;
         node < request->nodes + request->infrastructure->node_count; node++) {
        mix(&hash, node->configs);
        mix(&hash, node->link_configs);
        mix(&hash, (uint64_t)MIN_OF(node->free_slots, request->task_count) << 1 | node->has_tasks);
        mix_amount(&hash, node->used_cores);
    }
    return hash;
}

/* Others get what they have stated or what they are sending, whichever is more. */
static const double *bandwidth_of_others(struct topology *topology, struct plan_order *order)
{
    struct core *core = topology->core;
    const struct infrastructure *atlas = atlas_of(core);
    bool is_limited = false;
    for (uint32_t i = 0; i < atlas->link_count; i++)
        is_limited |= isfinite(atlas->links[i].bandwidth);
    if (!is_limited)
        return NULL;
    size_t count = 2 * (size_t)atlas->link_count;
    double *stated = arena_new(&order->arena, count, sizeof *stated);
    double *used = arena_new(&order->arena, count, sizeof *used);
    for (size_t i = 0; i < core->topologies.count; i++) {
        struct topology *other = core->topologies.entries[i].item;
        if (other->is_planned && law_is_rival(topology, other)) {
            figures_add_traffic(other, false, stated);
            figures_add_traffic(other, true, used);
        }
    }
    for (size_t i = 0; i < count; i++) {
        mix_amount(&order->situation, stated[i]);
        used[i] = MAX_OF(used[i], stated[i]);
    }
    return used;
}

static void list_kept_routes(struct topology *topology, struct plan_order *order)
{
    const Spate__Graph *graph = topology->graph;
    for (size_t i = 0; i < topology->routes.count; i++) {
        const Spate__Route *route = routes_at(topology, i);
        struct kept_route kept = {0, atlas_locate(topology->core, 0, route->from_worker),
                                  atlas_locate(topology->core, 0, route->to_worker),
                                  atlas_find_link_config(atlas_of(topology->core), route->config)};
        while (kept.stream < graph->n_streams &&
               (graph->operators[graph->streams[kept.stream]->to_operator]->stage != route->to_stage ||
                graph->streams[kept.stream]->input != route->input))
            kept.stream++;
        *ARRAY_PUSH(order->kept, order->kept_count) = kept;
    }
}

static void describe(const struct draft *blank, struct placement_request *request, struct error *error)
{
    struct draft draft = *blank;
    draft.tasks = NULL;
    draft.task_count = 0;
    struct core *core = draft.topology->core;
    const Spate__Graph *graph = job_bounded_graph(draft.topology->job);
    *request = (struct placement_request){.infrastructure = draft.atlas,
                                          .graph = graph,
                                          .goal = graph->placement,
                                          .time_limit_ns = core->config.plan_time_ns};
    describe_nodes(&draft);
    describe_stages(&draft);
    describe_tasks(&draft, request);
    request->nodes = draft.nodes;
    request->stages = draft.stages;
    if (draft.try == PLAN_RELAXED && check_stages(&draft, error) == 0)
        error->code = ERROR_NONE;
    free(draft.tasks);
}

struct plan_order *plan_request_make(struct topology *topology, struct plan_wish wish)
{
    struct plan_order *order = memory_new(1, sizeof *order);
    struct occupancy *others = law_occupancy(topology);
    struct draft draft = {topology, wish, .atlas = atlas_of(topology->core), .arena = &order->arena,
                          .others = others};
    struct job_place *places = job_places(topology->job, &draft.place_count);
    draft.places = places;
    for (; draft.try < PLAN_TRIES; draft.try++)
        describe(&draft, &order->requests[draft.try], &order->error);
    free(places);
    free(others);
    struct placement_request *preferred = &order->requests[PLAN_PREFERRED],
                             *relaxed = &order->requests[PLAN_RELAXED];
    order->asker = topology->probe_id;
    order->is_for_one_task = is_for_one_task(&draft);
    uint64_t first_question = hash_question(preferred), second_question = hash_question(relaxed);
    order->situation = hash_nodes(relaxed);
    order->can_relax = first_question != second_question || order->situation != hash_nodes(preferred);
    mix(&order->question, first_question); /* from 0, since a hash that is mixed with itself cancels out */
    mix(&order->question, second_question);
    preferred->used_bandwidth = relaxed->used_bandwidth = bandwidth_of_others(topology, order);
    if (is_for_one_task(&draft))
        list_kept_routes(topology, order);
    return order;
}
