#include "engine/topology/sealing.h"

#include "engine/state/key.h"
#include "engine/topology/planning.h"

const char *plan_operator_name(const spate_plan *plan)
{
    return plan->planned->name;
}

const char *plan_node_path(spate_plan *plan, const spate_node *node)
{
    return node_path(node, &plan->planner->arena);
}

uint32_t plan_consumers(const spate_plan *plan, const char **names, uint32_t capacity)
{
    const struct planner *planner = plan->planner;
    bool passes_rows[PLAN_MAX_OPERATORS] = {0};
    passes_rows[plan->declaration->index] = true;
    uint32_t count = 0;
    for (uint32_t index = plan->declaration->index + 1; index < planner->plan.operator_count; index++) {
        const struct declaration *reader = planner->sorted[index];
        bool is_reached = false;
        for (const struct declared_input *input = reader->inputs;
             input < reader->inputs + reader->input_count; input++)
            is_reached |= passes_rows[input->from->index] && strcmp(input->stream, "rejected") != 0;
        passes_rows[index] = is_reached && strcmp(reader->use, "decrypt") != 0;
        if (is_reached && !passes_rows[index] && count++ < capacity)
            names[count - 1] = reader->name->text;
    }
    return count;
}

bool plan_parts_reach_consumer(const spate_plan *plan)
{
    const struct planner *planner = plan->planner;
    bool has_parts[PLAN_MAX_OPERATORS] = {0};
    has_parts[plan->declaration->index] = true;
    for (uint32_t index = plan->declaration->index + 1; index < planner->plan.operator_count; index++) {
        const struct declaration *reader = planner->sorted[index];
        if (reader->input_count != 1 || !has_parts[reader->inputs->from->index] ||
            strcmp(reader->inputs->stream, "default") != 0)
            continue;
        if (strcmp(reader->use, "decrypt") == 0)
            return true;
        has_parts[index] = strcmp(reader->use, "access") == 0 || strcmp(reader->use, "delay") == 0;
    }
    return false;
}

bool schema_has_origin(const spate_schema *schema)
{
    bool has_one = false;
    for (uint32_t i = 0; i < schema->count; i++)
        has_one |= field_is_origin(&schema->fields[i]);
    return has_one;
}

bool schema_has_ciphertext(const spate_schema *schema)
{
    bool has_one = false;
    for (uint32_t i = 0; i < schema->count; i++)
        has_one |= field_is_encrypted(&schema->fields[i]);
    return has_one;
}

int plan_refuse_scheme(spate_plan *plan, const spate_node *where, const char *action,
                       const spate_field *field, enum scheme able)
{
    struct error refusal;
    seal_explain_refusal(action, field, able, &refusal);
    return spate_plan_error(plan, where, "%s", refusal.message);
}

/* ---- Origins as part of a key ---- */

static bool is_in_key(const struct plan_input *input, uint32_t field)
{
    for (uint32_t i = 0; i < input->key_count; i++) {
        if (input->key[i] == field)
            return true;
    }
    return false;
}

static void *grown_copy(struct arena *arena, const void *items, uint32_t count, size_t size)
{
    void *copy = arena_new(arena, count + 1, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

/* `field` is an index into what callbacks see, which is the same for all inputs. */
static int add_to_key(spate_plan *plan, uint32_t field)
{
    struct plan_operator *planned = plan->planned;
    struct arena *arena = &plan->planner->arena;
    uint32_t count = planned->key.count;
    if (count == MAX_KEY_FIELDS)
        return spate_plan_error(
            plan, NULL, "a key has at most %d fields, with those that say who sealed a row", MAX_KEY_FIELDS);
    for (uint32_t i = 0; i < planned->input_count; i++) {
        struct plan_input *input = (struct plan_input *)&planned->inputs[i];
        if (input->key_count != count)
            return spate_plan_error(plan, NULL, "some of its inputs have a 'key', so all of them need one");
        uint32_t *key = grown_copy(arena, input->key, count, sizeof *key);
        key[input->key_count++] = input->projection ? input->projection[field] : field;
        input->key = key;
        input->has_encrypted_key |= field_is_encrypted(&input->schema.fields[field]);
        if (count == 0 && input->grouping != GROUPING_ALL && input->grouping != GROUPING_DIRECT)
            input->grouping = GROUPING_KEY;
    }
    spate_field *fields = grown_copy(arena, planned->key.fields, count, sizeof *fields);
    fields[count] = planned->inputs[0].schema.fields[field];
    planned->key = (spate_schema){count + 1, fields};
    return SPATE_OK;
}

int plan_key_by_origins(spate_plan *plan)
{
    const struct plan_input *first = &plan->planned->inputs[0];
    for (uint32_t field = 0; field < first->schema.count; field++) {
        if (field_is_origin(&first->schema.fields[field]) && !is_in_key(first, field) &&
            add_to_key(plan, field) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* ---- Lineage ---- */

static int64_t add_horizons(int64_t one, int64_t other)
{
    int64_t sum;
    return __builtin_add_overflow(one, other, &sum) ? INT64_MAX : sum;
}

/* Doubts that differ only in their horizon become one, so that paths which part and meet do not double them.
 */
static void add_doubt(struct arena *arena, struct lineage *lineage, struct doubt doubt)
{
    struct doubt *doubts = grown_copy(arena, lineage->doubts, lineage->doubt_count, sizeof *doubts);
    lineage->doubts = doubts;
    for (struct doubt *known = doubts; known < doubts + lineage->doubt_count; known++) {
        if (known->operator_name == doubt.operator_name && known->domain_field == doubt.domain_field &&
            known->other_field == doubt.other_field && known->is_of_denial == doubt.is_of_denial) {
            known->horizon_ns = MAX_OF(known->horizon_ns, doubt.horizon_ns);
            return;
        }
    }
    doubts[lineage->doubt_count++] = doubt;
}

static const struct lineage *stream_lineage(const spate_plan *plan, const struct plan_input *input)
{
    static const struct lineage none;
    const struct declaration *from = plan->planner->sorted[input->from];
    if (input->stream + 1 == plan->planner->operators[input->from].stream_count)
        return &none;
    return input->stream == SPATE_DEFAULT_STREAM ? &from->lineage : &from->side_lineage;
}

static void inherit(const spate_plan *plan, const struct plan_input *input, int64_t reach_ns,
                    struct lineage *lineage)
{
    struct arena *arena = &plan->planner->arena;
    const struct lineage *earlier = stream_lineage(plan, input);
    for (uint32_t i = 0; i < earlier->doubt_count; i++) {
        struct doubt doubt = earlier->doubts[i];
        doubt.horizon_ns = add_horizons(doubt.horizon_ns, reach_ns);
        add_doubt(arena, lineage, doubt);
    }
    if (earlier->parts && earlier->parts != lineage->parts)
        add_doubt(arena, lineage,
                  (struct doubt){.operator_name = plan->planner->operators[input->from].name,
                                 .horizon_ns = add_horizons(earlier->parts->horizon_ns, reach_ns)});
}

static bool has_any_effect(const struct lineage *lineage)
{
    bool has_one = lineage->parts;
    for (uint32_t i = 0; i < lineage->doubt_count; i++)
        has_one |= !lineage->doubts[i].is_of_denial || lineage->doubts[i].horizon_ns > 0;
    return has_one;
}

const struct lineage *plan_input_lineage(const spate_plan *plan, uint32_t index)
{
    const struct plan_input *input = &plan->planned->inputs[index];
    const struct lineage *lineage = stream_lineage(plan, input);
    if (!lineage->parts || !input->projection)
        return has_any_effect(lineage) ? lineage : NULL;
    /* The parts describe fields in another order than callbacks see. */
    struct lineage *doubted = arena_new(&plan->planner->arena, 1, sizeof *doubted);
    inherit(plan, input, 0, doubted);
    return doubted;
}

static bool passes_parts_on(const spate_plan *plan, const struct parts *parts)
{
    return plan->planned->input_count == 1 && stream_lineage(plan, plan->planned->inputs)->parts == parts;
}

void plan_set_parts(spate_plan *plan, const struct parts *parts)
{
    if (!parts || passes_parts_on(plan, parts)) {
        plan->declaration->lineage.parts = parts;
        return;
    }
    struct parts *kept = arena_new(&plan->planner->arena, 1, sizeof *kept);
    *kept = *parts;
    plan->declaration->lineage.parts = kept;
    plan_set_reach(plan, parts->horizon_ns);
    if (parts->arrival == PARTS_UNMERGED)
        plan_add_doubt(plan, (struct doubt){.horizon_ns = parts->horizon_ns});
}

void plan_add_doubt(spate_plan *plan, struct doubt doubt)
{
    if (!doubt.operator_name)
        doubt.operator_name = plan->planned->name;
    add_doubt(&plan->planner->arena, &plan->declaration->lineage, doubt);
    plan_set_reach(plan, doubt.horizon_ns);
}

void plan_doubt_other_streams(spate_plan *plan)
{
    struct declaration *declaration = plan->declaration;
    for (uint32_t i = 0; i < declaration->lineage.doubt_count; i++)
        add_doubt(&plan->planner->arena, &declaration->side_lineage, declaration->lineage.doubts[i]);
}

void plan_set_reach(spate_plan *plan, int64_t reach_ns)
{
    plan->reach_ns = MAX_OF(plan->reach_ns, reach_ns);
}

void plan_clear_lineage(spate_plan *plan)
{
    plan->clears_lineage = true;
}

void plan_doubt_key(spate_plan *plan, int64_t horizon_ns)
{
    const struct plan_operator *planned = plan->planned;
    for (const struct plan_input *input = planned->inputs; input < planned->inputs + planned->input_count;
         input++) {
        const spate_field *fields =
            plan->planner->operators[input->from].streams[input->stream].schema.fields;
        for (uint32_t i = 0; i < input->key_count; i++) {
            if (field_is_encrypted(&fields[input->key[i]]))
                plan_add_doubt(plan, (struct doubt){.domain_field = fields[input->key[i]].seal,
                                                    .horizon_ns = horizon_ns});
        }
    }
    plan_set_reach(plan, horizon_ns);
}

void lineage_settle(struct spate_plan *plan)
{
    struct declaration *declaration = plan->declaration;
    const struct plan_operator *planned = plan->planned;
    /* Nothing is known of how long a library's operator remembers a row. */
    if (planned->is_from_library && planned->key.count > 0)
        plan_doubt_key(plan, INT64_MAX);
    for (uint32_t i = 0; i < planned->input_count && !plan->clears_lineage; i++) {
        inherit(plan, &planned->inputs[i], plan->reach_ns, &declaration->lineage);
        inherit(plan, &planned->inputs[i], plan->reach_ns, &declaration->side_lineage);
    }
}
