#include "cli/planning/goal.h"

#include <string.h>

void edited_goal_init(struct edited_goal *edited, const Spate__PlacementGoal *base)
{
    static char all[] = "all";
    *edited =
        (struct edited_goal){.goal = SPATE__PLACEMENT_GOAL__INIT, .overall = SPATE__SATISFACTION_BOUND__INIT};
    edited->overall.scope = all;
    if (base)
        edited->goal = *base;
    edited->goal.bounds = edited->bounds;
    for (size_t i = 0; base && i < base->n_bounds; i++)
        edited->bounds[i] = base->bounds[i];
}

void edited_goal_set_satisfaction(struct edited_goal *edited, double least)
{
    size_t index = 0;
    while (index < edited->goal.n_bounds && strcmp(edited->bounds[index]->scope, "all") != 0)
        index++;
    edited->overall.least = least;
    edited->bounds[index] = &edited->overall;
    edited->goal.n_bounds = MAX_OF(edited->goal.n_bounds, index + 1);
}
