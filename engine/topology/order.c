/* Puts each operator after those that it reads from, and otherwise keeps the file's order. */
#include <string.h>

#include "engine/base/suggest.h"
#include "engine/topology/planner.h"

struct sorter {
    struct planner *planner;
    uint32_t sorted_count;
    const struct declaration **trail; /* each reads from the next */
};

static int link_input(struct planner *planner, const struct declaration *reader, struct declared_input *input)
{
    const char *dot = strchr(input->reference, '.');
    const char *name = arena_string(&planner->arena, input->reference, strcspn(input->reference, "."));
    input->stream = dot ? dot + 1 : "default";
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        input->from = &planner->declarations[i];
        if (strcmp(input->from->name->text, name) == 0)
            return 0;
    }
    if (strchr(name, ','))
        return node_error(input->node, planner->error, "put several inputs in a list: [%s]",
                          input->reference);
    struct suggestion suggestion = {.typed = name};
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        if (&planner->declarations[i] != reader)
            suggestion_offer(&suggestion, planner->declarations[i].name->text);
    }
    node_format_error(input->node, planner->error, "there is no operator '%s' to read from", name);
    suggestion_append(&suggestion, planner->error);
    return ERROR_INVALID;
}

int declarations_link(struct planner *planner, struct declaration *declaration)
{
    for (uint32_t i = 0; i < declaration->input_count; i++) {
        if (link_input(planner, declaration, &declaration->inputs[i]) != 0)
            return ERROR_INVALID;
    }
    return 0;
}

/* Names the operators in the direction of the rows. */
static int refuse_cycle(const struct sorter *sorter, uint32_t depth, const struct declared_input *input)
{
    struct error *error = sorter->planner->error;
    node_format_error(input->node, error, "the operators form a cycle: %s", input->from->name->text);
    do
        error_append(error, " -> %s", sorter->trail[depth]->name->text);
    while (sorter->trail[depth--] != input->from);
    return ERROR_INVALID;
}

static int visit(struct sorter *sorter, struct declaration *declaration, uint32_t depth)
{
    if (declaration->mark == SORTED)
        return 0;
    declaration->mark = SORTING;
    sorter->trail[depth] = declaration;
    for (uint32_t i = 0; i < declaration->input_count; i++) {
        const struct declared_input *input = &declaration->inputs[i];
        if (input->from->mark == SORTING)
            return refuse_cycle(sorter, depth, input);
        if (visit(sorter, input->from, depth + 1) != 0)
            return ERROR_INVALID;
    }
    declaration->mark = SORTED;
    declaration->index = sorter->sorted_count++;
    sorter->planner->sorted[declaration->index] = declaration;
    return 0;
}

int declarations_sort(struct planner *planner)
{
    uint32_t count = planner->plan.operator_count;
    struct sorter sorter = {.planner = planner, .trail = memory_new(count, sizeof *sorter.trail)};
    planner->sorted = arena_new(&planner->arena, count, sizeof *planner->sorted);
    for (uint32_t i = 0; i < count; i++)
        planner->declarations[i].mark = UNSORTED;
    int status = 0;
    for (uint32_t i = 0; i < count && status == 0; i++)
        status = visit(&sorter, &planner->declarations[i], 0);
    free(sorter.trail);
    return status;
}
