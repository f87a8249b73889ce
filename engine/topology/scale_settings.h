/* What a `scale` says, in a topology, in the coordinator's configuration or by `spate set`, and the policy
 * that follows from it. */
#ifndef ENGINE_TOPOLOGY_SCALE_SETTINGS_H
#define ENGINE_TOPOLOGY_SCALE_SETTINGS_H

#include <jansson.h>

#include "engine/base/units.h"
#include "engine/config/node.h"
#include "engine/topology/scale_policy.h"
#include "proto/topology.pb-c.h"

enum scale_key {
    SCALE_MIN,
    SCALE_MAX,
    SCALE_FOR,
    SCALE_COOLDOWN,
    SCALE_TARGET,
    SCALE_CATCH_UP,
    SCALE_OUT, /* plus a measure */
    SCALE_IN = SCALE_OUT + MEASURE_COUNT,
    SCALE_KEY_COUNT = SCALE_IN + MEASURE_COUNT
};

/* Zero says nothing, as `scale: auto` does. Durations are in seconds. */
struct scale_settings {
    bool is_set[SCALE_KEY_COUNT];
    double values[SCALE_KEY_COUNT];
};

/* ---- scale_settings.c: reading and writing ---- */

/* "max", "out.busy"... Finding gives SCALE_KEY_COUNT for an unknown name. */
const char *scale_key_name(enum scale_key key);
enum scale_key scale_key_find(const char *name);

/* As a user would write it. */
struct amount_text scale_value_text(enum scale_key key, double value);

/* Errors name no place. */
int scale_settings_parse(struct scale_settings *settings, enum scale_key key, const char *text,
                         struct error *error) MUST_CHECK;

/* From a map. Errors begin with "FILE:LINE: ". */
int scale_settings_read(const spate_node *map, struct scale_settings *settings,
                        struct error *error) MUST_CHECK;

/* The node of the map that gives the key, or else the nearest one around it. */
const spate_node *scale_key_node(const spate_node *map, enum scale_key key);

Spate__ScaleSettings *scale_settings_describe(const struct scale_settings *settings, struct arena *arena);

/* False if a key is unknown or a value is out of range. NULL says nothing. */
bool scale_settings_load(const Spate__ScaleSettings *described, struct scale_settings *settings);

/* ---- scale_policy.c: what follows ---- */

struct scale_context {
    const struct scale_settings *defaults; /* the cluster's, or NULL */
    uint32_t parallelism;                  /* that the stage begins with */
    uint32_t key_groups;
};

struct scale_problem {
    enum scale_key key;
    struct error error; /* it names no place */
};

/* Fills what `own` leaves out from the cluster's defaults, and then from the built-in ones. `problem` may be
 * NULL. */
int scale_policy_resolve(const struct scale_settings *own, struct scale_context context,
                         struct scale_policy *policy, struct scale_problem *problem) MUST_CHECK;

/* The policy of a stage in a graph that was planned here, without a cluster's defaults. */
struct scale_policy scale_policy_of_stage(const Spate__Graph *graph, uint32_t stage);

/* Every value of the policy, spelled out. */
struct scale_settings scale_policy_settings(const struct scale_policy *policy);

/* In the shape of a `scale`; null if it is off. */
json_t *scale_policy_json(const struct scale_policy *policy);

/* Whether any threshold of SCALE_OUT or of SCALE_IN is set. */
bool scale_settings_have_side(const struct scale_settings *settings, enum scale_key side);

#endif
