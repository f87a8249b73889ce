/* The gates that the planner puts before each `decrypt`, and what lies upstream of them. */
#ifndef ENGINE_TOPOLOGY_GATES_H
#define ENGINE_TOPOLOGY_GATES_H

#include <spate.h>

/* For a gate: the name of its `decrypt`. */
const char *plan_guarded_name(const spate_plan *plan);

/* Where an operator's sealed rows can come from. */
struct sealed_sources {
    uint32_t count;
    const char **streams; /* those of the `encrypt` operators upstream */
    bool has_others;      /* a spout reads sealed rows, whose streams only their punctuations name */
};

struct sealed_sources plan_sealed_sources(spate_plan *plan);

#endif
