/* A topology's `placement`, with changes. */
#ifndef CLI_PLANNING_GOAL_H
#define CLI_PLANNING_GOAL_H

#include "engine/topology/place.h"

/* It points into itself and into the goal that it was made from, so it must not be copied. */
struct edited_goal {
    Spate__PlacementGoal goal;
    Spate__SatisfactionBound overall;
    Spate__SatisfactionBound *bounds[PLACE_MAX_BOUNDS + 1];
};

/* `base` may be NULL. */
void edited_goal_init(struct edited_goal *edited, const Spate__PlacementGoal *base);

/* Replaces the bound on `all`, and keeps those on categories and objectives. */
void edited_goal_set_satisfaction(struct edited_goal *edited, double least);

#endif
