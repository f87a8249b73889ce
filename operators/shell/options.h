/* The options of `shell`, and what planning makes of them. */
#ifndef OPERATORS_SHELL_OPTIONS_H
#define OPERATORS_SHELL_OPTIONS_H

#include <spate.h>

#define STORM_TICK_SETTING "topology.tick.tuple.freq.secs"

struct shell_options {
    const spate_node *command, *streams, *files, *conf, *gauges;
    spate_schema fields;
    int64_t tick_ns, timeout_ns, ack_timeout_ns;
    int64_t retries, max_pending;
    bool acks;

    const char **words; /* ended by NULL */
    const char *folder; /* where the script runs */
    bool is_spout, is_shipped;
};

extern const spate_option shell_option_table[];

int shell_plan(spate_plan *plan, void *given);

#endif
