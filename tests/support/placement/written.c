#include "tests/support/placement/written.h"

#include <stdio.h>

#include "engine/base/clock.h"
#include "operators/builtins.h"

static void make_request(struct written *written)
{
    const Spate__Graph *graph = written->plan->graph;
    uint32_t task_count = 0;
    for (uint32_t stage = 0; stage < graph->n_stages; stage++)
        for (uint32_t i = 0; i < graph->stages[stage]->parallelism; i++)
            *ARRAY_PUSH(written->tasks, task_count) =
                (struct placed_task){stage, INFRASTRUCTURE_NONE, INFRASTRUCTURE_NONE};
    written->stages = memory_new(graph->n_stages, sizeof *written->stages);
    written->nodes = memory_new(written->infrastructure->node_count, sizeof *written->nodes);
    for (uint32_t i = 0; i < written->infrastructure->node_count; i++)
        written->nodes[i] =
            (struct node_state){.configs = UINT64_MAX, .link_configs = UINT64_MAX, .free_slots = 1000};
    written->request = (struct placement_request){
        .infrastructure = written->infrastructure,
        .graph = graph,
        .goal = graph->placement,
        .tasks = written->tasks,
        .task_count = task_count,
        .nodes = written->nodes,
        .stages = written->stages,
        .time_limit_ns = 600 * SECOND_NS,
    };
}

void written_init(struct written *written, const char *topology, const char *infrastructure)
{
    struct error error;
    *written = (struct written){.plan = PLAN(topology)};
    ASSERT_OK(infrastructure_parse("infra.yaml", infrastructure, strlen(infrastructure),
                                   &written->infrastructure, &error),
              &error);
    make_request(written);
}

void written_read(struct written *written, const char *folder)
{
    struct error error;
    char path[256];
    Spate__Source *source;
    *written = (struct written){0};
    snprintf(path, sizeof path, "%s/topology.yaml", folder);
    ASSERT_OK(topology_source_read(path, NULL, 0, &source, &error), &error);
    ASSERT_OK(
        plan_new(source, &(struct plan_environment){.builtins = builtin_operators}, &written->plan, &error),
        &error);
    source_free(source);
    snprintf(path, sizeof path, "%s/infra.yaml", folder);
    ASSERT_OK(infrastructure_read(path, &written->infrastructure, &error), &error);
    make_request(written);
}

void written_fini(struct written *written)
{
    placement_fini(&written->placement);
    free(written->tasks);
    free(written->nodes);
    free(written->stages);
    infrastructure_free(written->infrastructure);
    plan_free(written->plan);
}

void written_solve(struct written *written, enum placement_status expected)
{
    struct error error;
    placement_fini(&written->placement);
    ASSERT_OK(placement_solve(&written->request, &written->placement, &error), &error);
    ASSERT_THAT(written->placement.status == expected, "the status is %d, not %d: %s",
                written->placement.status, expected, written->placement.reason.message);
}

const char *written_nodes(const struct written *written)
{
    static struct error text;
    text.message[0] = '\0';
    for (uint32_t i = 0; i < written->placement.task_count; i++)
        error_append(&text, "%s%s", i ? " " : "",
                     written->infrastructure->nodes[written->placement.tasks[i].node].name);
    return text.message;
}
