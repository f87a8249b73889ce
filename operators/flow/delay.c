#include <spate.h>

#include "engine/base/clock.h"
#include "engine/base/common.h"
#include "engine/topology/editions.h"
#include "engine/topology/sealing.h"

#define SLICE_NS (10 * MILLISECOND_NS)

/* So that a task does not race after its process was suspended, or the clock was set. */
#define MAX_OVERSLEPT_NS (50 * MILLISECOND_NS)

struct delay_options {
    int64_t per_row_ns;
};

/* A sleep always lasts a little too long, so each is shortened by what the earlier ones overran. */
struct delay {
    int64_t overslept_ns;
};

static int plan(spate_plan *plan, void *options)
{
    (void)options;
    plan_keep_editions(plan);
    const struct lineage *lineage = plan_input_lineage(plan, 0);
    if (lineage && spate_plan_input_count(plan) == 1)
        plan_set_parts(plan, lineage->parts);
    return spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, spate_plan_input(plan, 0));
}

static int block_for(spate_task *task, int64_t duration_ns)
{
    struct delay *delay = spate_context(task);
    int64_t owed_ns = duration_ns - delay->overslept_ns;
    if (owed_ns > 0) {
        int64_t start = spate_now(task);
        if (spate_sleep(task, owed_ns) != SPATE_OK)
            return SPATE_FAILED;
        owed_ns -= spate_now(task) - start;
    }
    delay->overslept_ns = CLAMP(-owed_ns, 0, MAX_OVERSLEPT_NS);
    return SPATE_OK;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct delay_options *options = spate_options(task);
    int64_t slice_rows = MAX_OF(SLICE_NS / MAX_OF(options->per_row_ns, 1), 1);
    for (uint32_t first = 0, count; first < batch->rows; first += count) {
        count = (uint32_t)MIN_OF(slice_rows, batch->rows - first);
        if (block_for(task, count * options->per_row_ns) != SPATE_OK)
            return SPATE_FAILED;
        spate_batch *slice =
            count == batch->rows ? spate_batch_ref(batch) : spate_batch_slice(batch, first, count);
        if (spate_emit_batch(task, SPATE_DEFAULT_STREAM, slice) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static const spate_option options[] = {
    {.name = "per_row",
     .type = SPATE_OPTION_DURATION,
     .offset = offsetof(struct delay_options, per_row_ns),
     .maximum = "1h",
     .flags = SPATE_OPTION_REQUIRED,
     .help = "How long each row keeps its task busy."},
    {0},
};

SPATE_BOLT(delay, .summary = "Stands in for slow work, without using the CPU", .emits = "its input",
           .options = options, .options_size = sizeof(struct delay_options),
           .context_size = sizeof(struct delay), .plan = plan, .execute_batch = execute_batch);
