#include "operators/aggregate/sealed.h"

#include <string.h>

#include "engine/topology/sealing.h"
#include "operators/aggregate/sealed_sums.h"

enum {
    ANY_SCHEME = (1 << SCHEME_COUNT) - 1,
    EQUATES = 1 << SCHEME_DET | 1 << SCHEME_OPE,
    ADDS = 1 << SCHEME_HOM | 1 << SCHEME_PAILLIER,
};

/* The functions that take ciphertext. */
static const struct ability {
    const char *name;
    uint32_t schemes;
    enum scheme advised; /* the one of them that reveals least */
    const struct aggregate_function *family;
    enum part_role role;
    bool is_count;
} abilities[] = {
    {"count", ANY_SCHEME, SCHEME_RND, basic_functions, PART_SUM, true},
    {"count_distinct", EQUATES, SCHEME_DET, distinct_functions, PART_DISTINCT, true},
    {"approx_count_distinct", EQUATES, SCHEME_DET, distinct_functions, PART_DISTINCT, true},
    {"min", 1 << SCHEME_OPE, SCHEME_OPE, sealed_extreme_functions, PART_MINIMUM, false},
    {"max", 1 << SCHEME_OPE, SCHEME_OPE, sealed_extreme_functions, PART_MAXIMUM, false},
    {"sum", ADDS, SCHEME_HOM, sealed_sum_functions, PART_SUM, false},
    {"avg", ADDS, SCHEME_HOM, sealed_sum_functions, PART_AVERAGE, false},
    {"first", ANY_SCHEME, SCHEME_RND, basic_functions, PART_UNMERGEABLE, false},
    {"last", ANY_SCHEME, SCHEME_RND, basic_functions, PART_UNMERGEABLE, false},
    {NULL, 0, SCHEME_COUNT, NULL, PART_UNMERGEABLE, false},
};

static const struct ability *ability_of(const char *name)
{
    const struct ability *ability = abilities;
    while (ability->name && strcmp(ability->name, name) != 0)
        ability++;
    return ability;
}

static spate_field field_of_argument(const spate_plan *plan, const struct aggregate *aggregate)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    uint32_t index = 0;
    while (index + 1 < input->count && !expr_reads_field(aggregate->call.arguments[0], index))
        index++;
    return (spate_field){input->fields[index].name, aggregate->argument_type, aggregate->argument_seal};
}

static const struct aggregate_function *function_for(const struct ability *ability,
                                                     const struct spate_seal *seal)
{
    bool can_compute =
        seal->form == SEAL_VALUE || (seal->form == SEAL_AVERAGE && ability->schemes == ANY_SCHEME);
    if (!can_compute || !(ability->schemes & 1U << seal->scheme))
        return NULL;
    const struct aggregate_function *function = ability->family;
    if (function == sealed_sum_functions && seal->scheme == SCHEME_PAILLIER)
        function += 2; /* past those for hom */
    for (; function->name; function++) {
        if (function->takes & 1U << SPATE_BYTES && strcmp(function->name, ability->name) == 0)
            return function;
    }
    return NULL;
}

int sealed_bind_call(spate_plan *plan, const spate_node *node, const char *name, struct aggregate *aggregate)
{
    const struct ability *ability = ability_of(name);
    aggregate->function = function_for(ability, aggregate->argument_seal);
    if (ability->family == sealed_sum_functions && aggregate->argument_seal->scheme == SCHEME_HOM)
        aggregate->bundling = &hom_bundling;
    if (!aggregate->function) {
        spate_field field = field_of_argument(plan, aggregate);
        return plan_refuse_scheme(plan, node, aggregate->call.is_distinct ? "count(distinct)" : name, &field,
                                  ability->advised);
    }
    aggregate->type = ability->is_count ? SPATE_INT : SPATE_BYTES;
    aggregate->seal = ability->is_count ? NULL : aggregate->argument_seal;
    if (ability->role == PART_AVERAGE) {
        struct spate_seal *average = spate_plan_alloc(plan, sizeof *average);
        *average = *aggregate->argument_seal;
        average->form = SEAL_AVERAGE;
        aggregate->seal = average;
    }
    return SPATE_OK;
}

bool sealed_needs_origins(const spate_plan *plan, const struct aggregate_options *options)
{
    bool depends_on_keys = schema_has_ciphertext(spate_plan_key(plan));
    for (const struct aggregate *aggregate = options->aggregates;
         aggregate < options->aggregates + options->count; aggregate++)
        depends_on_keys |= aggregate->argument_seal && strcmp(aggregate->function->name, "count") != 0;
    return schema_has_origin(spate_plan_input(plan, 0)) &&
           (depends_on_keys || plan_consumers(plan, NULL, 0) > 0);
}

bool sealed_results_merge(const struct aggregate_options *options)
{
    return !options->ttl_ns && window_ignores_other_rows(&options->window);
}

static struct part_field describe_result(const struct aggregate *aggregate, uint32_t first_result)
{
    const struct ability *ability = ability_of(aggregate->function->name);
    struct part_field part = {.role = aggregate->is_weight ? PART_WEIGHT : ability->role,
                              .is_count = ability->is_count,
                              .is_of_ints = aggregate->argument_type == SPATE_INT};
    /* Only a seal proves which of the provider's fields was counted. */
    if (part.role == PART_DISTINCT && aggregate->argument_seal && !aggregate->argument_seal->alternative)
        part.of = aggregate->argument_seal->field;
    else if (part.role == PART_AVERAGE && aggregate->weight)
        part.weight = first_result + aggregate->weight;
    else if (part.role == PART_DISTINCT || (part.role == PART_AVERAGE && !aggregate->seal))
        part.role = PART_UNMERGEABLE;
    return part;
}

void sealed_describe_parts(spate_plan *plan, const struct aggregate_options *options)
{
    const spate_schema *key = spate_plan_key(plan);
    uint32_t first_result = key->count + (options->emit == EMIT_WINDOWS ? 2 : 0);
    struct part_field *fields = spate_plan_alloc(plan, (first_result + options->count) * sizeof *fields);
    bool has_own_key = false;
    for (uint32_t i = 0; i < first_result; i++) {
        bool is_origin = i < key->count && field_is_origin(&key->fields[i]);
        fields[i].role = is_origin ? PART_ORIGIN : PART_GROUP;
        has_own_key |= !is_origin;
    }
    for (uint32_t i = 0; i < options->count; i++)
        fields[first_result + i] = describe_result(&options->aggregates[i], first_result);
    struct parts parts = {.fields = fields, .horizon_ns = window_horizon(&options->window)};
    if (!sealed_results_merge(options))
        parts.arrival = PARTS_UNMERGED;
    else if (options->emit == EMIT_WINDOWS)
        parts.arrival = PARTS_BY_WATERMARK;
    else
        parts.arrival = options->emit == EMIT_END ? PARTS_AT_END : PARTS_RUNNING;
    parts.has_empty_group = parts.arrival == PARTS_AT_END && !has_own_key;
    plan_set_parts(plan, &parts);
}
