/* Turns one declaration into a checked operator. Those that it reads from are complete. */
#include <inttypes.h>
#include <string.h>

#include "engine/topology/catalog.h"
#include "engine/topology/planning.h"

static void note_library(struct planner *planner, const char *path)
{
    for (size_t i = 0; i < planner->library_count; i++) {
        if (strcmp(planner->libraries[i], path) == 0)
            return;
    }
    *ARRAY_PUSH(planner->libraries, planner->library_count) = path;
}

/* Where this process finds the library, or NULL if it should have been shipped and was not. */
static const char *locate_library(struct planner *planner, const char *path)
{
    const char *folder = planner->environment->library_folder;
    if (!folder)
        return path;
    for (size_t i = 0; i < planner->source->n_libraries; i++) {
        if (strcmp(planner->source->libraries[i]->path, path) == 0)
            return arena_format(&planner->arena, "%s/%zu.so", folder, i);
    }
    return NULL;
}

static int find_descriptor(struct planner *planner, const spate_node *use, spate_operator *descriptor)
{
    size_t path_size = catalog_library_path_size(use->text);
    if (path_size == 0)
        return catalog_find_builtin(planner->environment->builtins, use->text, descriptor, planner->error);
    const char *written = arena_string(&planner->arena, use->text, path_size);
    if (planner->environment->is_text_only)
        return error_set(planner->error, ERROR_INVALID,
                         "a topology's text brings no library such as %s; send what `spate pack` prints",
                         written);
    const char *path = path_within(use->folder, written, &planner->arena);
    const char *location = locate_library(planner, path);
    if (!location)
        return error_set(planner->error, ERROR_INVALID, "%s was not shipped with the topology", written);
    note_library(planner, path);
    return catalog_load(location, written, use->text + path_size + 1, descriptor, planner->error);
}

static int check_keys_suit_kind(const struct declaration *declaration, spate_kind kind, struct error *error)
{
    if (kind == SPATE_KIND_BOLT) {
        if (declaration->input_count == 0)
            return node_error(declaration->name, error,
                              "'%s' is a bolt, so it needs 'from' to name its input", declaration->use);
        if (declaration->time)
            return node_error(declaration->time, error,
                              "'time' belongs on a spout; a bolt inherits event time");
        if (declaration->place && declaration->place->has_rate)
            return node_error(
                spate_node_find(declaration->place_node, "rate"), error,
                "'rate' belongs on a spout; a bolt's follows from its inputs and 'selectivity'");
        return 0;
    }
    static const char *const input_keys[] = {"from", "key", "grouping", "link"};
    for (size_t i = 0; i < COUNT_OF(input_keys); i++) {
        const spate_node *node = spate_node_find(declaration->body, input_keys[i]);
        if (node)
            return node_error(node, error, "'%s' is a spout, which has no input, so it takes no '%s'",
                              declaration->use, input_keys[i]);
    }
    return 0;
}

static int check_keyed_state(const struct spate_plan *plan)
{
    const struct plan_operator *planned = plan->planned;
    for (uint32_t i = 0; i < planned->input_count; i++) {
        const struct plan_input *input = &planned->inputs[i];
        const struct declared_input *declared = &plan->declaration->inputs[i];
        bool reaches_one_task = planned->single_task_reason || input->grouping == GROUPING_GLOBAL;
        if (input->key_count > 0 || input->grouping == GROUPING_ALL ||
            (planned->key.count == 0 && reaches_one_task))
            continue;
        return node_error(declared->node, plan->planner->error,
                          "it keeps state per key, so its input '%s' needs a 'key'%s", declared->reference,
                          planned->key.count ? ", as its other inputs have" : ", or 'grouping: global'");
    }
    return 0;
}

static int check_single_task(const struct declaration *declaration, const char *reason, struct error *error)
{
    if (declaration->scale_maximum > 1)
        return node_error(declaration->scale_node, error, "it cannot scale: it runs as one task because %s",
                          reason);
    if (declaration->parallelism > 1)
        return node_error(spate_node_find(declaration->body, "parallelism"), error,
                          "it cannot have parallelism %" PRId64 ": it runs as one task because %s",
                          declaration->parallelism, reason);
    return 0;
}

static void assume_guarantee(struct spate_plan *plan)
{
    const struct plan_operator *planned = plan->planned;
    const spate_operator *descriptor = &planned->descriptor;
    if (descriptor->kind == SPATE_KIND_BOLT) {
        if (planned->stream_count == 2 && planned->streams[SPATE_DEFAULT_STREAM].schema.count == 0)
            spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE, "a recovery gives it rows again");
    } else if (descriptor->position_size > 0) {
        spate_plan_guarantee(plan, SPATE_EXACTLY_ONCE, "a recovery rewinds it");
    } else if (!descriptor->ack) {
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "it has neither positions nor `ack`");
    } else if (spate_plan_has_checkpoints(plan)) {
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE, "a row is acked once a checkpoint covers it");
    } else {
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "without checkpoints, a row is acked at once");
    }
}

/* State that expires is stored with times, which must be of the same clock when it is read. */
static void describe_expiry(struct spate_plan *plan)
{
    struct plan_operator *planned = plan->planned;
    if (planned->descriptor.state_ttl_ns || planned->descriptor.item_ttl_ns)
        planned->state_layout = arena_format(
            &plan->planner->arena, "%s%s%s%s", planned->state_layout ? planned->state_layout : "",
            planned->state_layout ? "; " : "",
            planned->descriptor.item_ttl_ns ? LAYOUT_OF_EXPIRING_ITEMS : LAYOUT_OF_EXPIRING_KEYS,
            planned->streams[SPATE_DEFAULT_STREAM].has_times ? LAYOUT_OF_EVENT_TIME
                                                             : LAYOUT_OF_PROCESSING_TIME);
}

int operator_plan(struct planner *planner, struct declaration *declaration)
{
    struct plan_operator *planned = &planner->operators[declaration->index];
    struct spate_plan plan = {.planner = planner, .declaration = declaration, .planned = planned};
    planned->name = declaration->name->text;
    planned->fails_on_reject = declaration->on_reject != 0;
    planned->time.field = -1;

    const spate_node *use = spate_node_find(declaration->body, "use");
    if (find_descriptor(planner, use, &planned->descriptor) != 0)
        return node_blame(use, planner->error);
    catalog_choose_kind(&planned->descriptor, declaration->input_count > 0);
    planned->is_from_library = catalog_library_path_size(use->text) > 0;
    if (check_keys_suit_kind(declaration, planned->descriptor.kind, planner->error) != 0 ||
        inputs_bind(planner, declaration) != 0 || planning_run(&plan) != 0)
        return ERROR_INVALID;
    planned->paths = declaration->paths;
    planned->path_count = declaration->path_count;
    if (!planned->guarantee)
        assume_guarantee(&plan);
    if (time_settle(&plan) != 0 || (plan.has_keyed_state && check_keyed_state(&plan) != 0))
        return ERROR_INVALID;
    describe_expiry(&plan);
    lineage_settle(&plan);
    const char *reason = planned->single_task_reason;
    return reason ? check_single_task(declaration, reason, planner->error) : 0;
}
