/* The shape of a scenario:
 *
 *     source -> (left, right) -> tally -> audit -> out        queue -> drain
 *                      rules ----^
 */
#include <inttypes.h>

#include <string.h>

#include "tests/support/scenario/internal.h"

enum {
    ORDERED_GROUPINGS = 3, /* the first keep the order of each origin's rows of one key */
    MANY_KEYS_ODDS = 25,
    BALLAST_ODDS = 6,
    TOTAL_BALLAST_BYTES = 500 << 10,
};

static const char *const groupings[] = {
    "key: [key]",        "key: [origin]",   "grouping: global", "key: [key], grouping: partial-key",
    "grouping: shuffle", "grouping: local", "grouping: direct",
};

void topology_choose(struct scenario *scenario)
{
    bool has_many_keys = pick(scenario, 1, MANY_KEYS_ODDS) == 1;
    scenario->splits = pick(scenario, 1, PROBE_MAX_ORIGINS);
    scenario->rows = pick(scenario, 1, (has_many_keys ? 1500 : 200) / scenario->splits);
    scenario->keys = pick(scenario, 1, has_many_keys ? 1000 : 40);
    scenario->ballast_bytes = pick(scenario, 1, BALLAST_ODDS) == 1 ? TOTAL_BALLAST_BYTES / scenario->keys : 0;
    scenario->key_groups = pick(scenario, MAX_TASKS, 16);
    scenario->rule_splits = pick(scenario, 1, 2);
    scenario->rule_rows = pick(scenario, 0, 3) * 8;
    scenario->relays = pick(scenario, 0, 2);
    for (uint32_t i = 0; i < scenario->relays; i++)
        scenario->relay_groupings[i] = pick(scenario, 0, COUNT_OF(groupings) - 1);
    uint32_t length_ms = pick(scenario, 1, 10) * 30;
    length_ms *= pick(scenario, 1, 10);
    scenario->length_ns = length_ms * MILLISECOND_NS;
    scenario->checkpoint_ms = pick(scenario, 0, 7) ? length_ms / pick(scenario, 1, 12) : 0;
    /* Without checkpoints, what is committed or acked cannot be exact. */
    scenario->has_ledger = scenario->checkpoint_ms && pick(scenario, 0, 1);
    scenario->has_queue = scenario->has_ledger && pick(scenario, 0, 1);
}

/* Leaves the operator's map open. */
static void begin_operator(struct scenario *scenario, const char *name, const char *use)
{
    bool is_wide = scenario->wide_tasks && strcmp(name, "tally") == 0;
    scenario->scalable[scenario->scalable_count++] = name;
    buffer_printf(&scenario->topology, "  %s: {use: %s, parallelism: %u, ", name, use,
                  is_wide ? scenario->wide_tasks : pick(scenario, 1, MAX_TASKS - 1));
}

static void add_source(struct scenario *scenario, const char *name, uint32_t splits, uint32_t rows)
{
    begin_operator(scenario, name, "probe_source");
    buffer_printf(&scenario->topology,
                  "time: {field: at, lag: 0s}, with: {splits: %u, rows: %u, keys: %u, gap_ns: %" PRId64
                  "}}\n",
                  splits, rows, scenario->keys, scenario->length_ns / MAX_OF(rows, 1));
}

static void add_sinks(struct scenario *scenario)
{
    struct buffer *text = &scenario->topology;
    if (scenario->has_ledger) {
        begin_operator(scenario, "out", "probe_ledger");
        buffer_append_text(text, "from: audit, key: [key]}\n");
    } else {
        buffer_append_text(text, "  out: {use: probe_file, from: audit}\n");
    }
    if (scenario->has_queue) {
        begin_operator(scenario, "queue", "probe_queue");
        buffer_append_text(text, "}\n");
        begin_operator(scenario, "drain", "probe_ledger");
        buffer_append_text(text, "from: queue}\n");
    }
}

void topology_write(struct scenario *scenario)
{
    static const char *const inputs[] = {"{op: source, key: [key]}", "{op: left, key: [key]}",
                                         "{op: left, key: [key]}, {op: right, key: [key]}"};
    struct buffer *text = &scenario->topology;
    uint32_t relays = scenario->relays;
    assert(relays < COUNT_OF(inputs));
    text->size = scenario->scalable_count = 0;
    if (scenario->checkpoint_ms)
        buffer_printf(text, "checkpoint: %ums\n", scenario->checkpoint_ms);
    else
        buffer_append_text(text, "checkpoint: off\n");
    buffer_printf(text, "key_groups: %u\noperators:\n", scenario->key_groups);
    add_source(scenario, "source", scenario->splits, scenario->rows);
    add_source(scenario, "rules", scenario->rule_splits, scenario->rule_rows);
    bool is_ordered = true;
    for (uint32_t i = 0; i < relays; i++) {
        begin_operator(scenario, i ? "right" : "left", "probe_relay");
        buffer_printf(text, "from: source, %s, with: {modulus: %u, remainder: %u}}\n",
                      groupings[scenario->relay_groupings[i]], relays, i);
        is_ordered &= scenario->relay_groupings[i] < ORDERED_GROUPINGS;
    }
    begin_operator(scenario, "tally", "probe_tally");
    buffer_printf(
        text,
        "from: [{op: rules, grouping: all}, %s], with: {splits: %u, rows: %u, ordered: %d, ballast: %u}}\n",
        inputs[relays], scenario->rule_splits, scenario->rule_rows, is_ordered, scenario->ballast_bytes);
    begin_operator(scenario, "audit", "probe_audit");
    buffer_printf(text, "from: [tally, tally.windows], key: [key], with: {keys: %u}}\n", scenario->keys);
    add_sinks(scenario);
}
