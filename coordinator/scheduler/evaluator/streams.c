/* Whether each stream may use its link, what its traffic costs, and how long the paths take. */
#include <math.h>
#include <string.h>

#include "coordinator/scheduler/evaluator/evaluation.h"

static bool lists_plain(const Spate__Graph__Stream *stream)
{
    for (size_t i = 0; i < stream->n_requirements; i++)
        if (!strcmp(stream->requirements[i]->objective, "encryption"))
            return preference_for(stream->requirements[i], "plain") > 0;
    return false;
}

static void check_free_pair(struct evaluation *evaluation, const struct placed_stream *placed,
                            const struct link *link)
{
    const Spate__Graph__Stream *stream = evaluation->graph->streams[placed->stream];
    const struct link_config *config = &evaluation->infrastructure->link_configs[placed->config];
    const char *to = evaluation->graph->operators[stream->to_operator]->name;
    uint32_t sender = evaluation->placement->tasks[placed->from_task].node;
    uint32_t receiver = evaluation->placement->tasks[placed->to_task].node;
    uint64_t configs = link ? link->configs : 0;
    const struct node_state *states = evaluation->request->nodes;
    if (states)
        configs &= states[sender].link_configs & states[receiver].link_configs;
    if (!has_bit(configs, placed->config))
        evaluation_object(evaluation, "'%s' needs a '%s' link from '%s' to '%s', and there is none", to,
                          config->name, evaluation->infrastructure->nodes[sender].name,
                          evaluation->infrastructure->nodes[receiver].name);
    if (config->is_plain && !lists_plain(stream))
        evaluation_object(evaluation, "a stream into '%s' is plain, which its `link` does not allow", to);
    for (size_t i = 0; i < stream->n_requirements; i++)
        if (stream_preference(evaluation, placed, stream->requirements[i]) <= 0)
            evaluation_object(evaluation, "a stream into '%s' is '%s', which fails its requirement of '%s'",
                              to, config->name, stream->requirements[i]->objective);
}

static bool end_covers(const struct infrastructure *infrastructure, struct link_end end, uint32_t node)
{
    return end.index == (end.is_node ? node : infrastructure->nodes[node].site);
}

static void count_traffic(struct evaluation *evaluation, const struct pair *pair, const struct link *link,
                          double traffic)
{
    const struct infrastructure *infrastructure = evaluation->infrastructure;
    evaluation->placement->cost += link->price * traffic / 1e6;
    size_t index = ((uintptr_t)link - (uintptr_t)infrastructure->links) / sizeof *link;
    if (index >= infrastructure->link_count)
        return;
    bool is_forward =
        end_covers(infrastructure, link->ends[0],
                   evaluation->placement->tasks[pair->placed->from_task].node) &&
        end_covers(infrastructure, link->ends[1], evaluation->placement->tasks[pair->placed->to_task].node);
    evaluation->placement->used_bandwidth[2 * index + !is_forward] += traffic;
    if (pair->held)
        evaluation->held_bandwidth[2 * index + !is_forward] += traffic;
}

/* Yields the pair's delay in seconds. */
static double evaluate_pair(struct evaluation *evaluation, const struct pair *pair)
{
    const struct placed_stream *placed = pair->placed;
    const struct placed_task *sender = &evaluation->placement->tasks[placed->from_task];
    const struct placed_task *receiver = &evaluation->placement->tasks[placed->to_task];
    const struct stage_facts *from = &evaluation->stages[sender->stage];
    const struct stage_facts *to = &evaluation->stages[receiver->stage];
    const struct link_config *config = &evaluation->infrastructure->link_configs[placed->config];
    const struct link *link = infrastructure_link(evaluation->infrastructure, sender->node, receiver->node);
    if (!pair->held)
        check_free_pair(evaluation, placed, link);
    else if (pair->held->config != placed->config)
        evaluation_object(evaluation, "a running stream into '%s' has been given another configuration",
                          to->name);

    double rows = from->rows_out / from->task_count;
    if (!evaluation->graph->streams[placed->stream]->is_broadcast)
        rows /= to->task_count;
    double row_bytes = from->place->has_row_bytes ? from->place->row_bytes : 0;
    if (link)
        count_traffic(evaluation, pair, link, rows * row_bytes * config->overhead);
    return (double)((link ? link->delay_ns : 0) + config->delay_ns) / 1e9;
}

/* `times` has when a row leaves each task of the earlier stages, at the latest. */
static void evaluate_stage(struct evaluation *evaluation, uint32_t index, double *times)
{
    for (size_t i = 0; i < evaluation->graph->n_streams; i++) {
        const Spate__Graph__Stream *stream = evaluation->graph->streams[i];
        if (stage_of(evaluation, stream->to_operator) != index)
            continue;
        for (size_t j = 0; j < count_pairs(evaluation, stream); j++) {
            const struct pair *pair = &evaluation->pairs[i][j];
            double arrival = times[pair->placed->from_task] + evaluate_pair(evaluation, pair);
            times[pair->placed->to_task] = fmax(times[pair->placed->to_task], arrival);
        }
    }
    const struct stage_facts *stage = &evaluation->stages[index];
    double slowest = 0;
    for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++) {
        double spare = task_headroom(evaluation, &evaluation->placement->tasks[task]);
        times[task] += spare > 0 ? 1 / spare : 0;
        slowest = fmax(slowest, times[task]);
    }
    evaluation->placement->stage_latencies_s[index] = slowest;
    evaluation->placement->latency_s = fmax(evaluation->placement->latency_s, slowest);
    double deadline_s = (double)stage->place->deadline_ns / 1e9;
    if (stage->place->has_deadline_ns && exceeds(slowest, deadline_s))
        evaluation_object(evaluation, "rows reach '%s' after %g ms, and its deadline is %g ms", stage->name,
                          slowest * 1e3, deadline_s * 1e3);
}

static void check_bandwidth(struct evaluation *evaluation)
{
    const struct infrastructure *infrastructure = evaluation->infrastructure;
    const double *others = evaluation->request->used_bandwidth;
    for (size_t i = 0; i < 2 * (size_t)infrastructure->link_count; i++) {
        const struct link *link = &infrastructure->links[i / 2];
        double used = evaluation->placement->used_bandwidth[i];
        double left = fmax(link->bandwidth - (others ? others[i] : 0), evaluation->held_bandwidth[i]);
        if (!exceeds(used, left))
            continue;
        struct link_end from = link->ends[i % 2], to = link->ends[1 - i % 2];
        evaluation_object(
            evaluation, "%g bytes a second go from '%s' to '%s', where there is room for %g", used,
            from.is_node ? infrastructure->nodes[from.index].name : infrastructure->sites[from.index],
            to.is_node ? infrastructure->nodes[to.index].name : infrastructure->sites[to.index], left);
    }
}

void evaluate_streams(struct evaluation *evaluation)
{
    evaluation->held_bandwidth =
        arena_new(&evaluation->arena, 2 * (size_t)evaluation->infrastructure->link_count, sizeof(double));
    double *times = arena_new(&evaluation->arena, evaluation->request->task_count, sizeof *times);
    for (uint32_t i = 0; i < evaluation->graph->n_stages; i++)
        evaluate_stage(evaluation, i, times);
    check_bandwidth(evaluation);
}
