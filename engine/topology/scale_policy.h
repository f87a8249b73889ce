/* When a stage scales by itself: its `scale`, with every default filled in. docs/scaling.md explains each. */
#ifndef ENGINE_TOPOLOGY_SCALE_POLICY_H
#define ENGINE_TOPOLOGY_SCALE_POLICY_H

#include "engine/base/common.h"

/* All but the backlog are those of one task. */
enum measure {
    MEASURE_BUSY,    /* a share of its time */
    MEASURE_CPU,     /* a share of a core */
    MEASURE_MEMORY,  /* bytes of state */
    MEASURE_LATENCY, /* seconds */
    MEASURE_RATE,    /* rows a second */
    MEASURE_BACKLOG, /* rows, at the spouts that feed the stage */
    MEASURE_COUNT
};

struct thresholds {
    bool is_set[MEASURE_COUNT];
    double values[MEASURE_COUNT];
};

struct scale_policy {
    bool is_on;
    uint32_t minimum, maximum;
    struct thresholds out; /* any one of them */
    struct thresholds in;  /* all of them; each is below that of `out` */
    int64_t sustain_ns;    /* `for` */
    int64_t cooldown_ns;
    double target;       /* the busy share that a rescale aims at */
    int64_t catch_up_ns; /* how soon a rescale aims to be rid of a backlog */
};

#endif
