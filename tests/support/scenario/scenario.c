#include "tests/support/scenario/scenario.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/base/buffer.h"
#include "engine/base/random.h"
#include "tests/support/harness.h"
#include "tests/support/scenario/probes.h"
#include "tests/support/suite.h"

enum {
    MAX_KEYS = 40,
    MAX_TASKS = 4, /* of one operator */
    MAX_RESCALES = 12,
};

struct scenario {
    uint64_t seed, random;
    uint32_t splits, rows, keys;
    int64_t length_ns; /* of the input, if nothing holds it up */
    const char *scalable[8];
    uint32_t scalable_count;
    struct buffer topology;
};

static uint32_t pick(struct scenario *scenario, uint32_t low, uint32_t high)
{
    return low + random_below(&scenario->random, high - low + 1);
}

/* Leaves the operator's map open. */
static void begin_operator(struct scenario *scenario, const char *name, const char *use)
{
    scenario->scalable[scenario->scalable_count++] = name;
    buffer_printf(&scenario->topology, "  %s: {use: %s, parallelism: %u, ", name, use,
                  pick(scenario, 1, MAX_TASKS - 1));
}

static void add_source(struct scenario *scenario, const char *name, uint32_t splits, uint32_t rows)
{
    begin_operator(scenario, name, "probe_source");
    buffer_printf(&scenario->topology,
                  "time: {field: at, lag: 0s}, with: {splits: %u, rows: %u, keys: %u, gap_ns: %" PRId64
                  "}}\n",
                  splits, rows, scenario->keys, scenario->length_ns / MAX_OF(rows, 1));
}

/* Returns whether each origin's rows of one key keep their order. */
static bool add_relay(struct scenario *scenario, const char *name, uint32_t modulus, uint32_t remainder)
{
    static const char *const groupings[] = {
        "key: [key]",        "key: [origin]",   "grouping: global", "key: [key], grouping: partial-key",
        "grouping: shuffle", "grouping: local", "grouping: direct",
    };
    uint32_t grouping = pick(scenario, 0, COUNT_OF(groupings) - 1);
    begin_operator(scenario, name, "probe_relay");
    buffer_printf(&scenario->topology, "from: source, %s, with: {modulus: %u, remainder: %u}}\n",
                  groupings[grouping], modulus, remainder);
    return grouping < 3;
}

static void write_topology(struct scenario *scenario)
{
    static const char *const inputs[] = {"{op: source, key: [key]}", "{op: left, key: [key]}",
                                         "{op: left, key: [key]}, {op: right, key: [key]}"};
    struct buffer *text = &scenario->topology;
    uint32_t rule_splits = pick(scenario, 1, 2), rule_rows = pick(scenario, 0, 3) * 15;
    uint32_t relays = pick(scenario, 0, 2);
    assert(relays < COUNT_OF(inputs));
    buffer_printf(text, "key_groups: %u\noperators:\n", pick(scenario, MAX_TASKS, 16));
    add_source(scenario, "source", scenario->splits, scenario->rows);
    add_source(scenario, "rules", rule_splits, rule_rows);
    bool is_ordered = true;
    for (uint32_t i = 0; i < relays; i++)
        is_ordered &= add_relay(scenario, i ? "right" : "left", relays, i);
    begin_operator(scenario, "tally", "probe_tally");
    buffer_printf(text,
                  "from: [{op: rules, grouping: all}, %s], with: {splits: %u, rows: %u, ordered: %d}}\n",
                  inputs[relays], rule_splits, rule_rows, is_ordered);
    begin_operator(scenario, "audit", "probe_audit");
    buffer_append_text(text, "from: [tally, tally.windows], key: [key]}\n"
                             "  out: {use: write, from: audit, with: {path: '-', format: csv}}\n");
}

static void blame(struct scenario *scenario, const char *reason)
{
    ck_abort_msg("seed %" PRIu64 ": %s\n%s", scenario->seed, reason, buffer_text(&scenario->topology));
}

/* Each key's running counts are under window 0. */
static void check_output(struct scenario *scenario, const char *output)
{
    int64_t expected[MAX_KEYS][PROBE_WINDOWS + 1] = {0}, found[MAX_KEYS][PROBE_WINDOWS + 1] = {0};
    for (uint32_t origin = 0; origin < scenario->splits; origin++) {
        for (uint32_t serial = 0; serial < scenario->rows; serial++) {
            int64_t *counts = expected[probe_key(origin, serial, scenario->keys)];
            counts[0]++;
            counts[1 + probe_time(serial, scenario->rows) / PROBE_WINDOW_NS]++;
        }
    }
    for (char *at = strchr(output, '\n'); at && at[1];) {
        long key = strtol(at + 1, &at, 10), window = strtol(at + 1, &at, 10), count = strtol(at + 1, &at, 10);
        if (key < 0 || key >= MAX_KEYS || window < 0 || window > PROBE_WINDOWS || *at != '\n')
            blame(scenario, "the output has a damaged line");
        if (window ? found[key][window] != 0 : count != found[key][0] + 1)
            blame(scenario, "the output has a row twice, or out of order");
        found[key][window] = count;
    }
    if (memcmp(expected, found, sizeof found) != 0)
        blame(scenario, "the output has other counts than the input");
}

static void rescale_randomly(struct scenario *scenario, struct simulation *simulation)
{
    for (uint32_t left = pick(scenario, 1, MAX_RESCALES); left > 0; left--) {
        if (simulation_run(simulation, scenario->length_ns * pick(scenario, 0, 100) / 500))
            return;
        const char *name = pick(scenario, 0, 2)
                               ? scenario->scalable[pick(scenario, 0, scenario->scalable_count - 1)]
                               : "tally";
        struct error error;
        if (simulation_scale(simulation, name, pick(scenario, 1, MAX_TASKS), &error) &&
            !strstr(error.message, "has ended") && !strstr(error.message, "is ending") &&
            !strstr(error.message, "not running"))
            blame(scenario, error.message);
    }
}

static uint64_t count_lines(const char *text, const char *start)
{
    uint64_t count = 0;
    for (; (text = strstr(text, start)); text++)
        count++;
    return count;
}

void scenario_run(uint64_t seed, struct scenario_totals *totals)
{
    struct scenario scenario = {.seed = seed, .random = random_mix(seed)};
    scenario.splits = pick(&scenario, 1, PROBE_MAX_ORIGINS);
    scenario.rows = pick(&scenario, 1, 600 / scenario.splits);
    scenario.keys = pick(&scenario, 1, MAX_KEYS);
    scenario.length_ns = pick(&scenario, 1, 10) * pick(&scenario, 1, 10) * 30 * MILLISECOND_NS;
    write_topology(&scenario);
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = buffer_text(&scenario.topology),
        .operators = probe_operators,
        .seed = seed,
        .workers = pick(&scenario, 1, 6),
        .max_delay_ns = pick(&scenario, 0, 3) * pick(&scenario, 0, 3) * MILLISECOND_NS,
        .max_turn_ns = pick(&scenario, 0, 3) * 10 * MILLISECOND_NS,
    });
    rescale_randomly(&scenario, simulation);
    totals->rescales += count_lines(simulation_events(simulation), "scale-in") +
                        count_lines(simulation_events(simulation), "scale-out");
    if (!simulation_run(simulation, 3600 * SECOND_NS))
        blame(&scenario, "it never ended");
    const struct outcome *outcome = harness_finish(simulation);
    const char *violation = probes_take_violation();
    if (*violation || outcome->error.code)
        blame(&scenario, *violation ? violation : outcome->error.message);
    check_output(&scenario, outcome->output);
    buffer_fini(&scenario.topology);
}
