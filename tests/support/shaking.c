#include "tests/support/shaking.h"

#include <inttypes.h>

#include "engine/base/random.h"
#include "tests/support/suite.h"

void shaking_describe(struct buffer *text, const struct outcome *outcome)
{
    ck_assert_str_eq(outcome->error.message, "");
    const char *line = memrchr(outcome->output, '\n', outcome->output_size - 1);
    buffer_printf(text, "%s", line ? line + 1 : outcome->output);
    static const char *const counts[] = {"rows_in", "rows_out", "late", "rejected"};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        buffer_printf(text, " %s %" PRId64, counts[i], status_count(outcome->status, "bolt", counts[i]));
}

void fail_if_partial_is_blamed(void *context, const struct job_event *event)
{
    (void)context;
    ASSERT_THAT(!event->reason || !strstr(event->reason, "partial"), "%s", event->reason);
}

/* Returns how many rescales took place. */
static int shake(struct simulation *simulation, uint64_t seed)
{
    int rescales = 0;
    static const char *const names[] = {"rows", "relay", "bolt"};
    for (int step = 0;
         step < 6 && !simulation_run(simulation, (int64_t)(random_next(&seed) % 40) * MILLISECOND_NS);
         step++) {
        struct error error;
        const char *name = names[random_next(&seed) % COUNT_OF(names)];
        if (random_next(&seed) % 4 == 0)
            simulation_kill_runner(simulation, simulation_worker_of(simulation, name));
        else if (simulation_scale(simulation, name, 1 + random_next(&seed) % 4, &error))
            simulation_trace(simulation, "not scaled: %s", error.message);
        else
            rescales++;
    }
    return rescales;
}

int shaking_check(struct simulation *simulation, uint64_t seed, const char *expected)
{
    int rescales = shake(simulation, seed);
    struct buffer found = {0};
    shaking_describe(&found, harness_finish(simulation));
    ASSERT_THAT(strcmp(buffer_text(&found), expected) == 0, "seed %" PRIu64 " gives %s, not %s", seed,
                found.data, expected);
    buffer_fini(&found);
    return rescales;
}

struct simulation *shaking_begin(const char *topology, uint64_t seed)
{
    return harness_begin(&(struct simulation_config){.topology = topology,
                                                     .seed = seed,
                                                     .workers = 3,
                                                     .max_delay_ns = MILLISECOND_NS / 2,
                                                     .has_disk = true,
                                                     .max_disk_ns = MILLISECOND_NS,
                                                     .on_event = fail_if_partial_is_blamed});
}
