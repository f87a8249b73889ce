#include "coordinator/scheduler/sdp/obstacles.h"

#include <math.h>
#include <string.h>

#include "coordinator/scheduler/sdp/choices.h"
#include "coordinator/scheduler/sdp/requirements.h"
#include "coordinator/scheduler/trust.h"
#include "engine/base/clock.h"
#include "engine/topology/place.h"

enum {
    MAX_NAMES = 4 /* in a list of nodes */
};

static const char *stage_name(const struct problem *problem, uint32_t stage)
{
    return stage_first_operator(problem->request->graph, stage)->name;
}

static const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

static void append_requirement(struct error *reason, const Spate__Requirement *requirement)
{
    error_append(reason, "%s: ", requirement->objective);
    for (size_t i = 0; i < requirement->n_values; i++)
        error_append(reason, "%s%s", i ? " or " : "", requirement->values[i]);
}

static void append_requirements(struct error *reason, Spate__Requirement *const *requirements, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        error_append(reason, "%s", i ? ", and " : "");
        append_requirement(reason, requirements[i]);
    }
}

static void append_pins(struct error *reason, const Spate__Place *place)
{
    for (size_t i = 0; i < place->n_pins && i < MAX_NAMES; i++)
        error_append(reason, "%s'%s'", i ? " or " : "", place->pins[i]);
    if (place->n_pins > MAX_NAMES)
        error_append(reason, " or %zu more", place->n_pins - MAX_NAMES);
}

static bool any_node_offers(const struct infrastructure *infrastructure, const Spate__Place *place,
                            const Spate__Requirement *requirement)
{
    for (uint32_t i = 0; i < infrastructure->node_count; i++) {
        const struct node *node = &infrastructure->nodes[i];
        for (uint32_t config = 0; config < infrastructure->node_config_count; config++)
            if ((node->configs >> config & 1) && place_allows_node(place, node) &&
                requirement_preference_on(requirement, node, &infrastructure->node_configs[config]) > 0)
                return true;
    }
    return false;
}

static void explain_requirements(const struct problem *problem, const Spate__Place *place,
                                 struct error *reason)
{
    size_t unmet = 0;
    while (unmet < place->n_requirements &&
           any_node_offers(problem->request->infrastructure, place, place->requirements[unmet]))
        unmet++;
    bool is_alone = unmet < place->n_requirements;
    error_append(reason, "it requires ");
    append_requirements(reason, place->requirements + (is_alone ? unmet : 0),
                        is_alone ? 1 : place->n_requirements);
    error_append(reason, ", which no node%s offers%s", place->n_pins ? " that it is pinned to" : "",
                 is_alone ? "" : " in one configuration");
    if (place->n_pins) {
        error_append(reason, " (");
        append_pins(reason, place);
        error_append(reason, ")");
    }
}

static bool node_is_taken(const struct problem *problem, uint32_t node)
{
    for (uint32_t i = 0; i < problem->task_count; i++) {
        const struct choice *held = problem->tasks[i].held;
        if (held && held->node == node && held->is_exclusive)
            return true;
    }
    return problem->request->nodes && problem->request->nodes[node].is_taken_exclusively;
}

/* What is wrong with the node that comes nearest to having a place. */
static void explain_node(const struct problem *problem, const struct problem_stage *stage,
                         const struct nearest_miss *miss, struct error *reason)
{
    const struct placement_request *request = problem->request;
    const char *node = request->infrastructure->nodes[miss->node].name;
    const char *config = request->infrastructure->node_configs[miss->config].name;
    const char *problem_text = request->nodes ? request->nodes[miss->node].problem : NULL;
    double cores = stage->cores * (stage->is_on_one_node ? stage->free_count : 1);
    switch (miss->obstacle) {
    case OBSTACLE_HELD_ELSEWHERE:
        error_append(reason, "its tasks must stay on one node, which no longer meets its `place`");
        break;
    case OBSTACLE_CLOSED:
        error_append(reason, "'%s' would do, but takes no tasks%s%s", node, problem_text ? ": " : "",
                     problem_text ? problem_text : "");
        break;
    case OBSTACLE_NOT_PROVIDED:
        error_append(reason, "'%s' would do, but cannot provide '%s'%s%s", node, config,
                     problem_text ? ": " : "", problem_text ? problem_text : "");
        break;
    case OBSTACLE_PATH:
        error_append(reason, "'%s' would do, but lacks a file or a folder that it uses", node);
        break;
    case OBSTACLE_SLOTS:
        error_append(reason, "'%s' would do, but %s", node,
                     node_is_taken(problem, miss->node) ? "another task has it exclusively"
                                                        : "has too few free slots");
        break;
    case OBSTACLE_CORES:
        error_append(
            reason,
            "it needs %g core%s on one node, and the most that is free where it may run is %g, on '%s'",
            cores, plural(cores), miss->amount, node);
        return;
    case OBSTACLE_NOT_ALONE:
        error_append(reason, "'%s' would do, but '%s' is exclusive and the node would have other tasks", node,
                     config);
        break;
    case OBSTACLE_UNSTABLE:
        error_append(
            reason,
            "each task gets %g rows a second, and its capacity is at most %g, on '%s'; it needs more tasks",
            stage->rows_in, miss->amount, node);
        return;
    default:
        error_append(reason, "there is no node with a configuration");
        return;
    }
    if (miss->node_count > 1)
        error_append(reason, " (likewise %u other node%s)", miss->node_count - 1,
                     plural(miss->node_count - 1));
}

static bool lacks_trust(const struct problem *problem, const Spate__Place *place)
{
    const Spate__Requirement *trust = requirements_find(
        &(struct requirement_list){place->n_requirements, place->requirements}, PLACE_TRUST);
    return trust && !any_node_offers(problem->request->infrastructure, place, trust);
}

static void explain_stage(const struct problem *problem, uint32_t stage, struct error *reason)
{
    const Spate__Place *place = stage_place(problem->request->graph, stage);
    struct nearest_miss miss = choices_nearest_miss(problem, stage);
    error_format(reason, ERROR_NO_PLACEMENT, "operator '%s' has no place: ", stage_name(problem, stage));
    if (miss.obstacle == OBSTACLE_REQUIREMENT) {
        explain_requirements(problem, place, reason);
    } else {
        if (place->n_pins) {
            error_append(reason, "it is pinned to ");
            append_pins(reason, place);
            error_append(reason, "; ");
        }
        explain_node(problem, &problem->stages[stage], &miss, reason);
    }
    if (miss.obstacle == OBSTACLE_REQUIREMENT && lacks_trust(problem, place))
        trust_explain(problem->request->infrastructure, problem->request->graph, stage, reason);
    placement_cite_pin(problem->request->graph, stage, reason);
}

static void name_stream(const struct problem *problem, uint32_t index, struct error *reason)
{
    const Spate__Graph *graph = problem->request->graph;
    error_format(reason, ERROR_NO_PLACEMENT, "the stream from '%s' to '%s' ",
                 graph->operators[graph->streams[index]->from_operator]->name,
                 graph->operators[graph->streams[index]->to_operator]->name);
}

static void append_link_needs(const Spate__Graph__Stream *stream, struct error *reason)
{
    bool names_encryption = false;
    for (size_t i = 0; i < stream->n_requirements; i++)
        names_encryption |= strcmp(stream->requirements[i]->objective, "encryption") == 0;
    append_requirements(reason, stream->requirements, stream->n_requirements);
    if (!names_encryption)
        error_append(reason, "%sencryption, as its `link` does not list plain",
                     stream->n_requirements ? ", and " : "");
}

static bool has_free_pair(const struct problem *problem, const struct problem_stream *stream)
{
    size_t count = (size_t)problem->stages[stream->from].task_count * problem->stages[stream->to].task_count;
    return memchr(problem->held_configs + stream->first_pair, PROBLEM_NO_CONFIG, count) != NULL;
}

bool obstacles_find_unplaceable(const struct problem *problem, struct error *reason)
{
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        if (problem->stages[i].free_count > 0 && problem->stages[i].choice_count == 0) {
            explain_stage(problem, i, reason);
            return true;
        }
    }
    for (uint32_t i = 0; i < problem->stream_count; i++) {
        if (problem->streams[i].configs == 0 && has_free_pair(problem, &problem->streams[i])) {
            name_stream(problem, i, reason);
            error_append(reason, "has no link configuration: it requires ");
            append_link_needs(problem->request->graph->streams[i], reason);
            return true;
        }
    }
    return false;
}

/* How many of its free tasks would fit if no other stage had any. */
static double count_room(const struct problem *problem, const struct problem_stage *stage)
{
    double total = 0, on_node = 0;
    for (uint32_t i = 0; i < stage->choice_count; i++) {
        const struct choice *choice = &stage->choices[i];
        const struct problem_node *node = &problem->nodes[choice->node];
        double by_cores =
            stage->cores > 0 ? floor((node->cores + 1e-9 * fmax(node->cores, 1)) / stage->cores) : INFINITY;
        on_node = fmax(on_node, choice->is_exclusive ? 1 : fmin(node->slots, by_cores));
        if (i + 1 == stage->choice_count || choice[1].node != choice->node) {
            total += on_node;
            on_node = 0;
        }
    }
    return total;
}

static bool find_crowded_stage(const struct problem *problem, struct error *reason)
{
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const struct problem_stage *stage = &problem->stages[i];
        double room = count_room(problem, stage);
        if (room >= stage->free_count)
            continue;
        error_format(reason, ERROR_NO_PLACEMENT, "operator '%s' needs room for %u tasks",
                     stage_name(problem, i), stage->free_count);
        if (stage->cores > 0)
            error_append(reason, " of %g core%s", stage->cores, plural(stage->cores));
        error_append(reason, ", and the nodes where it may run have the cores and slots for %g", room);
        return true;
    }
    return false;
}

static bool find_crowded_cluster(const struct problem *problem, struct error *reason)
{
    bool *is_usable = memory_new(problem->node_count, sizeof(bool));
    double needed_cores = 0, cores = 0, slots = 0;
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const struct problem_stage *stage = &problem->stages[i];
        needed_cores += stage->cores * stage->free_count;
        for (uint32_t j = 0; j < stage->choice_count; j++)
            is_usable[stage->choices[j].node] = true;
    }
    for (uint32_t i = 0; i < problem->node_count; i++) {
        cores += is_usable[i] ? problem->nodes[i].cores : 0;
        slots += is_usable[i] ? problem->nodes[i].slots : 0;
    }
    free(is_usable);
    if (slots < problem->free_count)
        error_format(reason, ERROR_NO_PLACEMENT,
                     "%u tasks need a slot each, and the nodes where they may run have %g free",
                     problem->free_count, slots);
    else if (!problem_fits(needed_cores, cores))
        error_format(reason, ERROR_NO_PLACEMENT,
                     "the tasks need %g cores, and the nodes where they may run have %g free", needed_cores,
                     cores);
    else
        return false;
    return true;
}

/* Each node where the stage has a task or may have one, once. */
static uint32_t *list_hosts(const struct problem *problem, const struct problem_stage *stage, uint32_t *count)
{
    uint32_t *hosts = memory_new((size_t)stage->choice_count + stage->task_count, sizeof *hosts);
    for (uint32_t i = 0; i < stage->choice_count; i++)
        if (i == 0 || stage->choices[i].node != stage->choices[i - 1].node)
            hosts[(*count)++] = stage->choices[i].node;
    for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++)
        if (problem->tasks[task].held)
            hosts[(*count)++] = problem->tasks[task].held->node;
    return hosts;
}

/* False too if the time runs out. */
static bool is_cut(const struct problem *problem, const struct problem_stream *stream, int64_t deadline_ns)
{
    uint32_t from_count = 0, to_count = 0;
    uint32_t *from = list_hosts(problem, &problem->stages[stream->from], &from_count);
    uint32_t *to = list_hosts(problem, &problem->stages[stream->to], &to_count);
    bool may_join = false;
    for (uint32_t i = 0; i < from_count && !may_join; i++) {
        may_join = clock_steady_ns() >= deadline_ns;
        for (uint32_t j = 0; j < to_count && !may_join; j++)
            may_join = (problem_route(problem, from[i], to[j]).configs & stream->configs) != 0;
    }
    free(from);
    free(to);
    return !may_join;
}

bool obstacles_find_shortage(const struct problem *problem, int64_t deadline_ns, struct error *reason)
{
    if (find_crowded_stage(problem, reason) || find_crowded_cluster(problem, reason))
        return true;
    for (uint32_t i = 0; i < problem->stream_count; i++) {
        if (has_free_pair(problem, &problem->streams[i]) &&
            is_cut(problem, &problem->streams[i], deadline_ns)) {
            name_stream(problem, i, reason);
            error_append(reason, "has no link between nodes where they may run that offers ");
            append_link_needs(problem->request->graph->streams[i], reason);
            return true;
        }
    }
    return false;
}
