/* Reads the top level of a topology file, and takes its operators through the steps of planning. */
#include <ctype.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/units.h"
#include "engine/config/document.h"
#include "engine/topology/parameters.h"
#include "engine/topology/planner.h"

enum {
    FILE_VERSION = 1
};

struct top_level {
    const char *version;
    const char *name;
    const spate_node *params;
    const char *checkpoint;
    const spate_node *restart;
    const spate_node *placement;
    int64_t memory_bytes;
    int64_t key_groups;
    const spate_node *operators;
};

_Static_assert(PLAN_MAX_KEY_GROUPS == 32768, "the maximum of key_groups below");

#define MEMBER(name) .offset = offsetof(struct top_level, name)
static const spate_option top_level_keys[] = {
    {"version", SPATE_OPTION_STRING, MEMBER(version)},
    {"name", SPATE_OPTION_STRING, MEMBER(name)},
    {"params", SPATE_OPTION_NODE, MEMBER(params)},
    {"checkpoint", SPATE_OPTION_STRING, MEMBER(checkpoint)},
    {"restart", SPATE_OPTION_NODE, MEMBER(restart)},
    {"placement", SPATE_OPTION_NODE, MEMBER(placement)},
    {"memory", SPATE_OPTION_SIZE, MEMBER(memory_bytes), .minimum = "16MiB"},
    {"key_groups", SPATE_OPTION_INT, MEMBER(key_groups), .minimum = "1", .maximum = "32768"},
    {"operators", SPATE_OPTION_NODE, MEMBER(operators), .flags = SPATE_OPTION_REQUIRED,
     .help = "It maps a name to each of the topology's spouts and bolts."},
    {0},
};

#define RESTART(name) .offset = offsetof(struct restart_policy, name)
static const spate_option restart_keys[] = {
    {"limit", SPATE_OPTION_INT, RESTART(limit), .minimum = "0", .maximum = "1000000"},
    {"backoff", SPATE_OPTION_DURATION, RESTART(backoff_ns), .maximum = "1d"},
    {"max_backoff", SPATE_OPTION_DURATION, RESTART(max_backoff_ns), .maximum = "1d"},
    {0},
};

static bool suits_name(char byte, bool is_first, bool allows_dots)
{
    return isalnum((unsigned char)byte) || byte == '_' ||
           (!is_first && (byte == '-' || (allows_dots && byte == '.')));
}

bool plan_name_is_valid(const char *name, bool allows_dots)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++) {
        if (!suits_name(name[i], i == 0, allows_dots))
            return false;
    }
    return size > 0 && size <= PLAN_MAX_NAME_BYTES;
}

/* The file's stem, made into a valid name. */
static const char *name_from_file(const char *file, struct arena *arena)
{
    const char *slash = strrchr(file, '/'), *stem = slash ? slash + 1 : file, *dot = strrchr(stem, '.');
    size_t size = dot && dot > stem ? (size_t)(dot - stem) : strlen(stem);
    char *name = arena_string(arena, stem, MIN_OF(size, PLAN_MAX_NAME_BYTES));
    for (char *at = name; *at; at++) {
        if (!suits_name(*at, at == name, true))
            *at = '_';
    }
    return *name ? name : "topology";
}

static int read_checkpoint(const spate_node *node, int64_t *interval_ns, struct error *error)
{
    /* YAML 1.1 tools read `off` as a boolean, and write it back as `false`. */
    if (node && (strcmp(node->text, "off") == 0 || strcmp(node->text, "false") == 0))
        return 0;
    *interval_ns = SECOND_NS;
    if (node && (parse_duration(node->text, interval_ns) || *interval_ns < MILLISECOND_NS))
        return node_error(node, error,
                          "checkpoint: '%s' is neither 'off' nor a duration from 1ms up, such as 1s",
                          node->text);
    return 0;
}

static int read_restart(struct planner *planner, const spate_node *node)
{
    static const Spate__Graph defaults = SPATE__GRAPH__INIT;
    struct restart_policy *policy = &planner->restart;
    *policy = (struct restart_policy){defaults.restart_limit, defaults.restart_backoff_ns,
                                      defaults.restart_max_backoff_ns};
    if (!node)
        return 0;
    if (node->kind != SPATE_NODE_MAP)
        return node_error(node, planner->error,
                          "'restart' takes a map such as {limit: 5, backoff: 250ms, max_backoff: 30s}");
    if (options_read(&planner->reader, node, node, restart_keys, policy, planner->error) != 0)
        return ERROR_INVALID;
    /* A default gives way to the value that is written. */
    const spate_node *maximum = spate_node_find(node, "max_backoff");
    if (!maximum)
        policy->max_backoff_ns = MAX_OF(policy->max_backoff_ns, policy->backoff_ns);
    else if (!spate_node_find(node, "backoff"))
        policy->backoff_ns = MIN_OF(policy->max_backoff_ns, policy->backoff_ns);
    else if (policy->max_backoff_ns < policy->backoff_ns)
        return node_error(maximum, planner->error, "'max_backoff' is below 'backoff', which is %s",
                          format_duration(policy->backoff_ns).text);
    return 0;
}

/* Before anything else, since another version may have other keys. */
static int check_version(const spate_node *root, struct error *error)
{
    const spate_node *version = spate_node_find(root, "version");
    if (version && version->text && strcmp(version->text, "1") != 0)
        return node_error(version, error,
                          "unknown version '%s'; this Spate reads topology files of version %d",
                          version->text, FILE_VERSION);
    return 0;
}

static int read_top_level(struct planner *planner, spate_node *root, const spate_node **operators)
{
    struct error *error = planner->error;
    struct plan *plan = &planner->plan;
    if (root->kind != SPATE_NODE_MAP)
        return node_error(root, error, "a topology file is a map with the key 'operators', but this holds %s",
                          node_kind_name(root));
    struct top_level top = {.key_groups = PLAN_DEFAULT_KEY_GROUPS};
    struct secrets *secrets = planner->environment->runs_here ? &planner->secrets : NULL;
    if (check_version(root, error) != 0 ||
        parameters_apply(root, planner->source, secrets, &planner->arena, error) != 0 ||
        options_read(&planner->reader, root, root, top_level_keys, &top, error) != 0 ||
        read_checkpoint(spate_node_find(root, "checkpoint"), &plan->checkpoint_interval_ns, error) != 0 ||
        read_restart(planner, spate_node_find(root, "restart")) != 0 ||
        placement_goal_read(top.placement, &planner->arena, &planner->goal, error) != 0)
        return ERROR_INVALID;
    if (top.name && !plan_name_is_valid(top.name, true))
        return node_error(
            spate_node_find(root, "name"), error,
            "the name of a topology has 1 to %d ASCII letters, digits, '_', '-' and '.', and starts "
            "with neither of the last two",
            PLAN_MAX_NAME_BYTES);
    plan->name = top.name ? top.name : name_from_file(root->file, &planner->arena);
    plan->memory_limit_bytes = top.memory_bytes;
    plan->key_groups = (uint32_t)top.key_groups;
    *operators = spate_node_find(root, "operators");
    return 0;
}

static int declare_operators(struct planner *planner, const spate_node *map)
{
    if (map->kind != SPATE_NODE_MAP || map->count == 0)
        return node_error(map, planner->error,
                          "'operators' takes a map with at least one entry 'NAME: {use: ...}'");
    if (map->count > PLAN_MAX_OPERATORS)
        return node_error(map->keys[PLAN_MAX_OPERATORS], planner->error,
                          "a topology has at most %d operators", PLAN_MAX_OPERATORS);
    planner->plan.operator_count = map->count;
    uint32_t room = MIN_OF(map->count + gates_most_needed(map), PLAN_MAX_OPERATORS);
    planner->plan.operators = planner->operators =
        arena_new(&planner->arena, room, sizeof *planner->operators);
    planner->declarations = arena_new(&planner->arena, room, sizeof *planner->declarations);
    for (uint32_t i = 0; i < map->count; i++)
        planner->declarations[i] = (struct declaration){.name = map->keys[i], .body = map->items[i]};
    return 0;
}

/* Says after the error's "FILE:LINE: " which operator it is about, and hides secrets in the rest. */
static int blame_operator(struct planner *planner, const struct declaration *declaration)
{
    declaration = declaration->guarded ? declaration->guarded : declaration;
    struct error cause = *planner->error;
    char *text = cause.message + strnlen(cause.message, strlen(declaration->name->file));
    text += strspn(text, ":0123456789");
    int place_size = (int)(text - cause.message);
    secrets_hide(&planner->secrets, text, sizeof cause.message - place_size);
    return error_set(planner->error, ERROR_INVALID, "%.*s operator '%s':%s", place_size, cause.message,
                     declaration->name->text, text);
}

static int build(struct planner *planner)
{
    const Spate__Source *source = planner->source;
    spate_string content = {(const char *)source->text.data, source->text.len};
    spate_node *root;
    const spate_node *operators;
    if (document_parse(source->file, source->folder, content, &planner->arena, &root, planner->error) != 0 ||
        read_top_level(planner, root, &operators) != 0 || declare_operators(planner, operators) != 0)
        return ERROR_INVALID;
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        struct declaration *declaration = &planner->declarations[i];
        if (declaration_read(planner, declaration) != 0 || declarations_link(planner, declaration) != 0)
            return blame_operator(planner, declaration);
    }
    /* A cycle is found before there are gates in it. */
    if (declarations_sort(planner) != 0)
        return ERROR_INVALID;
    for (uint32_t i = 0; i < operators->count; i++) {
        if (gates_insert(planner, &planner->declarations[i]) != 0)
            return blame_operator(planner, &planner->declarations[i]);
    }
    if (planner->plan.operator_count > operators->count && declarations_sort(planner) != 0)
        return ERROR_INVALID;
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        if (operator_plan(planner, planner->sorted[i]) != 0)
            return blame_operator(planner, planner->sorted[i]);
    }
    tables_settle(planner);
    protection_settle(planner);
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        if (confinement_settle(planner, planner->sorted[i]) != 0)
            return blame_operator(planner, planner->sorted[i]);
    }
    stages_build(planner);
    return 0;
}

int plan_new(const Spate__Source *source, const struct plan_environment *environment, struct plan **plan,
             struct error *error)
{
    struct error unwanted;
    struct planner *planner = memory_new(1, sizeof *planner);
    planner->reader = (struct option_reader){.arena = &planner->arena, .secrets = &planner->secrets};
    planner->plan.secrets = &planner->secrets;
    planner->source = source;
    planner->environment = environment;
    planner->builtins = environment->builtins;
    planner->error = error ? error : &unwanted;
    int status = build(planner);
    planner->source = NULL;
    planner->environment = NULL;
    planner->error = NULL;
    *plan = status == 0 ? &planner->plan : NULL;
    if (status != 0)
        plan_free(&planner->plan);
    return status;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    struct planner *planner = planner_of(plan);
    for (uint32_t i = plan->operator_count; i-- > 0;) {
        const struct plan_operator *planned = &plan->operators[i];
        if (planned->options && planned->descriptor.release)
            planned->descriptor.release(planned->options);
        free(planner->declarations[i].paths);
    }
    free(planner->libraries);
    free(planner->shipped_paths);
    free(planner->queries);
    secrets_fini(&planner->secrets);
    arena_fini(&planner->arena);
    free(planner);
}

void plan_hide_secrets(const struct plan *plan, char *message, size_t capacity)
{
    secrets_hide(plan->secrets, message, capacity);
}

bool graph_has_protected_stage(const Spate__Graph *graph)
{
    for (size_t i = 0; i < graph->n_stages; i++) {
        if (graph->stages[i]->is_protected)
            return true;
    }
    return false;
}
