/* A gate has one input, so that it chains to the operator that feeds it and a row that may not be sent never
 * leaves there. The `decrypt` keeps its own keys, groupings and links, and reads from its gates. */
#include "engine/topology/gates.h"

#include "engine/topology/planning.h"

#define GATE_USE "access"

uint32_t gates_most_needed(const spate_node *operators)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < operators->count; i++) {
        const spate_node *use = spate_node_find(operators->items[i], "use"),
                         *from = spate_node_find(operators->items[i], "from");
        if (use && use->text && strcmp(use->text, "decrypt") == 0 && from)
            count += from->kind == SPATE_NODE_LIST ? from->count : 1;
    }
    return count;
}

/* These two make nodes that have the place of `like` in the file. */
static spate_node *text_node(struct arena *arena, const spate_node *like, const char *text)
{
    spate_node *node = arena_new(arena, 1, sizeof *node);
    *node = (spate_node){.kind = SPATE_NODE_TEXT,
                         .file = like->file,
                         .line = like->line,
                         .column = like->column,
                         .text = text,
                         .folder = like->folder};
    return node;
}

static spate_node *map_node(struct arena *arena, const spate_node *like, const char *key,
                            const spate_node *value)
{
    spate_node *map = text_node(arena, like, NULL);
    map->kind = SPATE_NODE_MAP;
    map->count = 1;
    map->keys = arena_new(arena, 1, sizeof(spate_node *));
    map->items = arena_new(arena, 1, sizeof(spate_node *));
    map->keys[0] = text_node(arena, like, key);
    map->items[0] = (spate_node *)value;
    return map;
}

static int check_gate_name(const struct planner *planner, const struct declaration *consumer,
                           const char *name)
{
    if (!plan_name_is_valid(name, false))
        return node_error(consumer->name, planner->error,
                          "its name is too long: that of its gate, '%s', has over %d bytes", name,
                          PLAN_MAX_NAME_BYTES);
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        if (strcmp(planner->declarations[i].name->text, name) == 0)
            return node_error(planner->declarations[i].name, planner->error,
                              "its gate needs the name '%s', so give this operator another", name);
    }
    if (planner->plan.operator_count == PLAN_MAX_OPERATORS)
        return node_error(consumer->name, planner->error,
                          "a topology has at most %d operators, with a gate for each input of a `decrypt`",
                          PLAN_MAX_OPERATORS);
    return 0;
}

static int add_gate(struct planner *planner, struct declaration *consumer, uint32_t index)
{
    struct arena *arena = &planner->arena;
    struct declared_input *input = &consumer->inputs[index];
    if (input->spread.grouping == GROUPING_DIRECT)
        return node_error(input->node, planner->error,
                          "`decrypt` cannot take 'grouping: direct', since its rows pass a gate first");
    const char *name = index == 0
                           ? arena_format(arena, "%s-" GATE_USE, consumer->name->text)
                           : arena_format(arena, "%s-" GATE_USE "-%u", consumer->name->text, index + 1);
    if (check_gate_name(planner, consumer, name) != 0)
        return ERROR_INVALID;
    const spate_node *accept = spate_node_find(consumer->with, "accept");
    struct declaration *gate = &planner->declarations[planner->plan.operator_count++];
    *gate = (struct declaration){
        .name = text_node(arena, consumer->name, name),
        .body = map_node(arena, consumer->name, "use", text_node(arena, consumer->name, GATE_USE)),
        .use = GATE_USE,
        .with = accept ? map_node(arena, accept, "accept", accept) : NULL,
        .spread.grouping = GROUPING_UNSET,
        .input_count = 1,
        .inputs = arena_new(arena, 1, sizeof *gate->inputs),
        .guarded = consumer,
    };
    gate->inputs[0] = (struct declared_input){.node = input->node,
                                              .reference = input->reference,
                                              .spread.grouping = GROUPING_UNSET,
                                              .from = input->from,
                                              .stream = input->stream};
    input->from = gate;
    input->stream = "default";
    return 0;
}

/* The gate that an earlier input has for the same stream, or NULL. */
static struct declaration *shared_gate(const struct declaration *consumer, const struct declared_input *input)
{
    for (const struct declared_input *earlier = consumer->inputs; earlier < input; earlier++) {
        const struct declared_input *gated = earlier->from->inputs;
        if (gated->from == input->from && strcmp(gated->stream, input->stream) == 0)
            return earlier->from;
    }
    return NULL;
}

int gates_insert(struct planner *planner, struct declaration *declaration)
{
    if (strcmp(declaration->use, GATE_USE) == 0)
        return node_error(spate_node_find(declaration->body, "use"), planner->error,
                          "Spate adds '" GATE_USE "' before each `decrypt` by itself; give that `accept`");
    for (uint32_t i = 0; strcmp(declaration->use, "decrypt") == 0 && i < declaration->input_count; i++) {
        struct declared_input *input = &declaration->inputs[i];
        struct declaration *gate = shared_gate(declaration, input);
        if (gate) {
            input->from = gate;
            input->stream = "default";
        } else if (add_gate(planner, declaration, i) != 0) {
            return ERROR_INVALID;
        }
    }
    return 0;
}

const char *plan_guarded_name(const spate_plan *plan)
{
    return plan->declaration->guarded->name->text;
}

struct sealed_sources plan_sealed_sources(spate_plan *plan)
{
    const struct planner *planner = plan->planner;
    struct sealed_sources sources = {
        .streams = spate_plan_alloc(plan, planner->plan.operator_count * sizeof(char *))};
    bool is_upstream[PLAN_MAX_OPERATORS] = {0};
    is_upstream[plan->declaration->index] = true;
    for (uint32_t index = plan->declaration->index + 1; index-- > 0;) {
        const struct declaration *declaration = planner->sorted[index];
        const struct plan_operator *planned = &planner->operators[index];
        if (!is_upstream[index])
            continue;
        if (strcmp(declaration->use, "encrypt") == 0) {
            const spate_node *stream = spate_node_find(declaration->with, "stream");
            sources.streams[sources.count++] = stream ? stream->text : planned->name;
        }
        sources.has_others |= planned->input_count == 0;
        for (const struct plan_input *input = planned->inputs; input < planned->inputs + planned->input_count;
             input++)
            is_upstream[input->from] |=
                schema_has_origin(&planner->operators[input->from].streams[input->stream].schema);
    }
    return sources;
}
