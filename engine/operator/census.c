/* What has passed a chain, by kind of tuple and by scheme. Values follow from rows, so none is looked at. */
#include "engine/crypto/seal.h"
#include "engine/operator/instance.h"

static void add_values(uint64_t *by_scheme, const spate_schema *schema, uint64_t rows)
{
    for (uint32_t i = 0; i < schema->count; i++) {
        const spate_field *field = &schema->fields[i];
        if (!field_is_origin(field))
            by_scheme[field->seal ? field->seal->scheme : SCHEME_COUNT] += rows;
    }
}

void member_count_values(const spate_task *task, struct arena *arena, Spate__TaskMetrics__Operator *counts)
{
    const struct plan_operator *plan = task->plan;
    counts->n_values = SCHEME_COUNT + 1;
    counts->values = arena_new(arena, counts->n_values, sizeof *counts->values);
    counts->n_stream_rows = plan->stream_count;
    counts->stream_rows = arena_new(arena, counts->n_stream_rows, sizeof *counts->stream_rows);
    for (uint32_t i = 0; i < plan->stream_count; i++) {
        counts->stream_rows[i] = task->streams[i].delivered_rows;
        if (!stream_is_aside(plan, i))
            add_values(counts->values, &plan->streams[i].schema, counts->stream_rows[i]);
    }
    if (operator_is_sink(plan))
        add_values(counts->values, &plan->inputs[0].schema, counts->rows_in);
}

Spate__TaskMetrics__Tuples *chain_count_tuples(const struct chain *chain, struct arena *arena)
{
    Spate__TaskMetrics__Tuples *tuples = arena_new(arena, 1, sizeof *tuples);
    spate__task_metrics__tuples__init(tuples);
    tuples->watermarks = chain->watermarks_seen;
    tuples->barriers = chain->barriers_seen;
    tuples->punctuations = chain->punctuations_seen;
    return tuples;
}
