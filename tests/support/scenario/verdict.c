/* What must hold of a scenario, beside what its probes check from the inside. */
#include <inttypes.h>

#include "engine/base/memory.h"
#include "tests/support/harness.h"
#include "tests/support/scenario/internal.h"

enum {
    /* Generous sizes for one key and one key group, over all operators. */
    KEY_BYTES = 400,
    GROUP_BYTES = 2000,
    MAX_STORED_COPIES = 4, /* of the state, in one checkpoint's segments */
};

static const struct {
    const char *operator_name, *count_name;
} counters[COUNTER_COUNT] = {{"source", "rows_out"}, {"audit", "rows_out"}, {"out", "rows_in"}};

static bool mentions(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

/* A restart would cover up a fault of the engine's own, so each needs a cause that the scenario gave. */
void verdict_on_event(void *context, const struct job_event *event)
{
    static const char *const outside_causes[] = {"ended: it was killed",
                                                 "ended: its worker",
                                                 "has been silent",
                                                 "a link was cut",

                                                 "going back to the checkpoint",
                                                 NULL};
    static const char *const storage_causes[] = {"is damaged: its checksum is wrong", "No space left", NULL};
    struct scenario *scenario = context;
    struct scenario_totals *totals = scenario->totals;
    bool recovers = strcmp(event->kind, "recover") == 0, fails = strcmp(event->kind, "fail") == 0;
    totals->rescales += strcmp(event->kind, "scale-in") == 0 || strcmp(event->kind, "scale-out") == 0;
    totals->take_ups += strcmp(event->kind, "take-up") == 0;
    totals->recoveries += recovers;
    totals->fallbacks += recovers && strstr(event->reason, "going back");
    if (!recovers && !fails)
        return;
    bool has_outside_cause = scenario->may_restart && mentions(event->reason, outside_causes);
    bool is_explained = recovers ? has_outside_cause || strstr(event->reason, "while the tasks were starting")
                                 : (has_outside_cause && strstr(event->reason, "restarts in a row")) ||
                                       (scenario->may_fail && mentions(event->reason, storage_causes));
    if (!is_explained)
        scenario_blame(scenario, "%s: %s", event->kind, event->reason);
}

void verdict_on_answers(struct scenario *scenario)
{
    static const char *const fair_refusals[] = {"has ended",           "is ending",       "not running",
                                                "coordinator crashed", "no worker",       "No space left",
                                                "overruled",           "no other worker", "cannot take it",
                                                "on worker",           "never has two",   NULL};
    struct error error;
    for (uint64_t ticket = 1; ticket <= scenario->last_ticket; ticket++) {
        if (simulation_await(scenario->simulation, ticket, &error) && !mentions(error.message, fair_refusals))
            scenario_blame(scenario, "%s", error.message);
    }
    scenario->last_ticket = 0;
}

void verdict_on_storage(struct scenario *scenario)
{
    const struct disk_totals *disk = simulation_disk(scenario->simulation);
    uint64_t state_bytes = (uint64_t)scenario->keys * (KEY_BYTES + scenario->ballast_bytes) +
                           (uint64_t)scenario->key_groups * GROUP_BYTES;
    if (disk->peak_bytes > MAX_STORED_COPIES * state_bytes)
        scenario_blame(scenario, "a checkpoint took %" PRIu64 " bytes for at most %" PRIu64 " of state",
                       disk->peak_bytes, state_bytes);
    scenario->totals->checkpoints += disk->checkpoints;
    scenario->totals->failed_checkpoints += disk->failed_checkpoints;
    scenario->totals->patches += disk->patches;
    scenario->totals->pieces_ahead += disk->pieces_ahead;
}

static void add_counters(struct scenario *scenario)
{
    json_t *status = job_status(simulation_job(scenario->simulation), simulation_now(scenario->simulation));
    for (uint32_t i = 0; i < COUNTER_COUNT; i++)
        scenario->counted_earlier[i] +=
            (uint64_t)status_count(status, counters[i].operator_name, counters[i].count_name);
    json_decref(status);
}

void verdict_note_savepoint(struct scenario *scenario)
{
    scenario->totals->savepoints++;
    add_counters(scenario);
}

/* For each key: its rows, and then those of each window. */
typedef int64_t key_counts[PROBE_WINDOWS + 1];

/* Returns how many rows there are. */
static uint64_t read_results(struct scenario *scenario, key_counts *found)
{
    const struct written_rows *written = scenario->has_ledger ? &outside.ledger : &outside.file;
    uint64_t count = 0;
    for (size_t i = 0; i < written->count; i++) {
        const struct written_row *row = &written->rows[i];
        if (!row->is_committed || row->window == QUEUE_WINDOW)
            continue;
        if (row->key < 0 || row->key >= scenario->keys || row->window < 0 || row->window > PROBE_WINDOWS)
            scenario_blame(scenario, "the output has a damaged row");
        if (row->window ? found[row->key][row->window] != 0 : row->count != found[row->key][0] + 1)
            scenario_blame(scenario, "the output for key %" PRId64 " has a row twice, or out of order",
                           row->key);
        found[row->key][row->window] = row->count;
        count++;
    }
    return count;
}

static void check_queue(struct scenario *scenario)
{
    bool *has_arrived = memory_new(outside.message_count, sizeof *has_arrived);
    for (size_t i = 0; i < outside.ledger.count; i++) {
        if (outside.ledger.rows[i].is_committed && outside.ledger.rows[i].window == QUEUE_WINDOW)
            has_arrived[outside.ledger.rows[i].count] = true;
    }
    for (uint32_t id = 0; id < outside.message_count; id++) {
        if (!has_arrived[id])
            scenario_blame(scenario, "message %u of the queue was lost", id);
    }
    free(has_arrived);
}

void verdict_on_results(struct scenario *scenario)
{
    key_counts *expected = memory_new(scenario->keys, sizeof *expected),
               *found = memory_new(scenario->keys, sizeof *found);
    for (uint32_t origin = 0; origin < scenario->splits; origin++) {
        for (uint32_t serial = 0; serial < scenario->rows; serial++) {
            int64_t *counts = expected[probe_key(origin, serial, scenario->keys)];
            counts[0]++;
            counts[1 + probe_time(serial, scenario->rows) / PROBE_WINDOW_NS]++;
        }
    }
    uint64_t results = read_results(scenario, found);
    if (memcmp(expected, found, scenario->keys * sizeof *found) != 0)
        scenario_blame(scenario, "the output has other counts than the input");
    free(expected);
    free(found);
    check_queue(scenario);

    add_counters(scenario);
    for (uint32_t i = 0; i < COUNTER_COUNT; i++) {
        uint64_t rows = i == SOURCE_ROWS ? (uint64_t)scenario->splits * scenario->rows : results;
        if (scenario->counted_earlier[i] != rows)
            scenario_blame(scenario, "status has %s of '%s' as %" PRIu64 ", not %" PRIu64,
                           counters[i].count_name, counters[i].operator_name, scenario->counted_earlier[i],
                           rows);
    }
}
