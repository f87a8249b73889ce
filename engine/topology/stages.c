/* Chains operators into stages, and describes them for the coordinator. */
#include "engine/crypto/seal.h"
#include "engine/topology/planner.h"

/* Work on ciphertext leaves a protected chain, so that it is free to run and scale on untrusted workers. A
 * gate stays, so that a withheld row goes nowhere. So does a sink, which has no such work, unless a provider
 * says where its ciphertext may go. */
static bool leaves_protection(const struct planner *planner, const struct declaration *declaration,
                              const Spate__Graph__Stage *chain)
{
    const struct plan_operator *planned = &planner->operators[declaration->index];
    return chain->is_protected && !planned->is_protected && !declaration->guarded &&
           (!operator_is_sink(planned) || declaration->is_ranked);
}

/* A stage can be scaled live unless a member forbids it. So an operator that is limited to one task joins
 * only a chain that already is, lest it limit the operators before it. */
static bool chains_to_its_input(const struct planner *planner, const struct declaration *declaration,
                                const Spate__Graph *graph)
{
    if (declaration->input_count != 1 || declaration->parallelism != 0 || declaration->place ||
        declaration->link_node || strcmp(declaration->use, "decrypt") == 0 ||
        planner->operators[declaration->index].may_hold_finish)
        return false;
    const struct declared_input *input = &declaration->inputs[0];
    if (input->spread.key || input->spread.grouping != GROUPING_UNSET || input->link_node)
        return false;
    const Spate__Graph__Stage *chain = graph->stages[planner->operators[input->from->index].stage];
    return !leaves_protection(planner, declaration, chain) &&
           (!planner->operators[declaration->index].single_task_reason || chain->single_task_reason);
}

static void add_stage_input(Spate__Graph__Stage *stage, uint32_t input)
{
    for (size_t i = 0; i < stage->n_inputs; i++) {
        if (stage->inputs[i] == input)
            return;
    }
    stage->inputs[stage->n_inputs++] = input;
}

static Spate__Graph__Stage *stage_starting_at(struct planner *planner, const struct declaration *first)
{
    const struct plan_operator *planned = &planner->operators[first->index];
    Spate__Graph__Stage *stage = arena_new(&planner->arena, 1, sizeof *stage);
    spate__graph__stage__init(stage);
    stage->parallelism = (uint32_t)MAX_OF(first->parallelism, 1);
    stage->scale = first->scale;
    /* Protection begins only at a spout, a `decrypt` or several inputs, and so with a chain. */
    stage->has_is_protected = stage->is_protected = planned->is_protected;
    stage->exposure = exposure_describe(planner, planned);
    if (planned->single_task_reason)
        stage->single_task_reason = arena_format(&planner->arena, "'%s' runs as one task because %s",
                                                 planned->name, planned->single_task_reason);
    stage->inputs = arena_new(&planner->arena, planned->input_count, sizeof *stage->inputs);
    for (uint32_t i = 0; i < planned->input_count; i++)
        add_stage_input(stage, planner->operators[planned->inputs[i].from].stage);
    return stage;
}

/* The other built-ins that have one task only need to see every row. */
static bool must_be_alone(const struct plan_operator *planned, const struct declaration *declaration)
{
    bool writes_file =
        declaration->path_count > 0 && declaration->paths[0]->use == SPATE__LOCAL_PATH__USE__WRITE;
    return planned->single_task_reason &&
           (writes_file || planned->is_from_library || planned->descriptor.flags & SPATE_SINGLE_TASK);
}

static bool handles_sealed_rows(const struct planner *planner, const struct plan_operator *planned)
{
    for (uint32_t i = 0; i < planned->input_count; i++) {
        if (schema_has_seals(
                &planner->operators[planned->inputs[i].from].streams[planned->inputs[i].stream].schema))
            return true;
    }
    return schema_has_seals(&planned->streams[SPATE_DEFAULT_STREAM].schema);
}

static void collect_members(struct planner *planner, uint32_t index, struct plan_stage *stage,
                            Spate__Graph__Stage *described)
{
    size_t member_count = 0, path_count = 0;
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        if (planner->operators[i].stage == index) {
            member_count++;
            described->has_reads_board = described->reads_board |=
                handles_sealed_rows(planner, &planner->operators[i]);
            described->has_has_spool = described->has_spool |= planner->sorted[i]->has_spool;
            path_count += planner->sorted[i]->path_count;
            described->is_pinned |= planner->sorted[i]->path_count > 0 && !planner->sorted[i]->shares_paths;
        }
    }
    uint32_t *members = arena_new(&planner->arena, member_count, sizeof *members);
    described->paths = arena_new(&planner->arena, path_count, sizeof *described->paths);
    stage->operators = members;
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        if (planner->operators[i].stage != index)
            continue;
        members[stage->operator_count++] = i;
        if (must_be_alone(&planner->operators[i], planner->sorted[i]))
            described->lone_operator = arena_text(&planner->arena, planner->operators[i].name);
        for (size_t path = 0; path < planner->sorted[i]->path_count; path++)
            described->paths[described->n_paths++] = planner->sorted[i]->paths[path];
    }
    described->has_is_pinned = described->is_pinned;
}

static Spate__StateShape *describe_state(struct arena *arena, const struct plan_operator *planned)
{
    Spate__StateShape *shape = arena_new(arena, 1, sizeof *shape);
    spate__state_shape__init(shape);
    shape->key = arena_text(arena, "");
    for (uint32_t i = 0; i < planned->key.count; i++)
        shape->key = arena_format(arena, "%s%s%s", shape->key, i ? ", " : "",
                                  field_type_text(&planned->key.fields[i]).text);
    shape->layout = arena_text(arena, planned->state_layout ? planned->state_layout : "");
    shape->version = planned->descriptor.state_version;
    return shape;
}

static char *copy_or_null(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, text) : NULL;
}

static void describe_live_options(struct arena *arena, const spate_option *table, const spate_node *with,
                                  Spate__Graph__Operator *described)
{
    size_t count = 0;
    while (table && table[count].name)
        count++;
    described->live_options = arena_new(arena, count, sizeof *described->live_options);
    for (size_t i = 0; i < count; i++) {
        if (!(table[i].flags & SPATE_OPTION_LIVE))
            continue;
        const spate_node *given = spate_node_find(with, table[i].name);
        Spate__Graph__LiveOption *live = arena_new(arena, 1, sizeof *live);
        spate__graph__live_option__init(live);
        live->name = arena_text(arena, table[i].name);
        live->type = table[i].type;
        live->minimum = copy_or_null(arena, table[i].minimum);
        live->maximum = copy_or_null(arena, table[i].maximum);
        live->value = copy_or_null(arena, !given           ? table[i].fallback
                                          : given->pattern ? given->pattern
                                                           : given->text);
        described->live_options[described->n_live_options++] = live;
    }
}

/* What the coordinator needs to take a change of an `encrypt`'s policy. */
static void describe_sealing(struct arena *arena, const struct plan_operator *planned, const spate_node *with,
                             Spate__Graph__Operator *described)
{
    const spate_schema *schema = &planned->streams[SPATE_DEFAULT_STREAM].schema;
    const spate_node *stream = spate_node_find(with, "stream");
    described->stream = arena_text(arena, stream ? stream->text : planned->name);
    described->sealed_fields = arena_new(arena, schema->count, sizeof *described->sealed_fields);
    for (uint32_t i = 0; i < schema->count; i++) {
        if (field_is_encrypted(&schema->fields[i]))
            described->sealed_fields[described->n_sealed_fields++] =
                arena_text(arena, schema->fields[i].name);
    }
}

static void add_streams(struct planner *planner, const struct declaration *declaration, Spate__Graph *graph)
{
    const struct plan_operator *planned = &planner->operators[declaration->index];
    for (uint32_t i = 0; i < planned->input_count; i++) {
        Spate__Graph__Stream *stream = arena_new(&planner->arena, 1, sizeof *stream);
        spate__graph__stream__init(stream);
        stream->from_operator = planned->inputs[i].from;
        stream->to_operator = declaration->index;
        stream->input = i;
        stream->has_is_broadcast = stream->is_broadcast = planned->inputs[i].grouping == GROUPING_ALL;
        stream->n_requirements = declaration->inputs[i].link.count;
        stream->requirements = declaration->inputs[i].link.items;
        graph->streams[graph->n_streams++] = stream;
    }
}

static Spate__Place *place_of(struct arena *arena, const struct declaration *first)
{
    Spate__Place *place = first->place;
    if (first->require.count == 0)
        return place;
    if (!place) {
        place = arena_new(arena, 1, sizeof *place);
        spate__place__init(place);
    }
    place->n_requirements = first->require.count;
    place->requirements = first->require.items;
    return place;
}

static void add_operator(struct planner *planner, const struct declaration *declaration, Spate__Graph *graph)
{
    struct plan_operator *planned = &planner->operators[declaration->index];
    bool is_chained = chains_to_its_input(planner, declaration, graph);
    if (is_chained) {
        planned->stage = planner->operators[planned->inputs[0].from].stage;
    } else {
        planned->stage = (uint32_t)graph->n_stages++;
        graph->stages[planned->stage] = stage_starting_at(planner, declaration);
        add_streams(planner, declaration, graph);
    }
    Spate__Graph__Operator *described = arena_new(&planner->arena, 1, sizeof *described);
    spate__graph__operator__init(described);
    described->name = arena_text(&planner->arena, planned->name);
    described->use = arena_text(&planner->arena, declaration->use);
    described->stage = planned->stage;
    described->place = is_chained ? NULL : place_of(&planner->arena, declaration);
    described->has_writes_standard_output = described->writes_standard_output =
        declaration->writes_standard_output;
    described->has_is_protected = described->is_protected = planned->is_protected;
    const spate_operator *descriptor = &planned->descriptor;
    described->shape = describe_state(&planner->arena, planned);
    described->has_migrates = described->migrates =
        descriptor->migrate && descriptor->kind == SPATE_KIND_BOLT;
    described->has_commits = described->commits = descriptor->commit || descriptor->ack;
    describe_live_options(&planner->arena, descriptor->options, declaration->with, described);
    if (strcmp(declaration->use, "encrypt") == 0)
        describe_sealing(&planner->arena, planned, declaration->with, described);
    outline_describe(planner, declaration, described);
    graph->operators[graph->n_operators++] = described;
}

void stages_build(struct planner *planner)
{
    struct plan *plan = &planner->plan;
    Spate__Graph *graph = arena_new(&planner->arena, 1, sizeof *graph);
    spate__graph__init(graph);
    graph->name = arena_text(&planner->arena, plan->name);
    graph->file = arena_text(&planner->arena, planner->source->file);
    graph->key_groups = plan->key_groups;
    graph->checkpoint_interval_ns = plan->checkpoint_interval_ns;
    graph->has_restart_limit = graph->has_restart_backoff_ns = graph->has_restart_max_backoff_ns = true;
    graph->restart_limit = (uint32_t)planner->restart.limit;
    graph->restart_backoff_ns = planner->restart.backoff_ns;
    graph->restart_max_backoff_ns = planner->restart.max_backoff_ns;
    graph->operators = arena_new(&planner->arena, plan->operator_count, sizeof *graph->operators);
    graph->stages = arena_new(&planner->arena, plan->operator_count, sizeof *graph->stages);
    graph->placement = planner->goal;
    size_t input_count = 0;
    for (uint32_t i = 0; i < plan->operator_count; i++)
        input_count += plan->operators[i].input_count;
    graph->streams = arena_new(&planner->arena, input_count, sizeof *graph->streams);
    for (uint32_t i = 0; i < plan->operator_count; i++)
        add_operator(planner, planner->sorted[i], graph);

    struct plan_stage *stages = arena_new(&planner->arena, graph->n_stages, sizeof *stages);
    for (uint32_t i = 0; i < graph->n_stages; i++)
        collect_members(planner, i, &stages[i], graph->stages[i]);
    plan->stage_count = (uint32_t)graph->n_stages;
    plan->stages = stages;
    plan->graph = graph;
}
