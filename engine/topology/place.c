#include "engine/topology/place.h"

#include <math.h>
#include <string.h>

#include "engine/base/member_name.h"
#include "engine/config/options.h"

/* Amounts that the file leaves out are NAN. */
struct place_keys {
    const spate_node *pin, *min_satisfaction, *require;
    const char *row_bytes;
    double cores, capacity, rate, selectivity;
    int64_t deadline_ns;
};

#define AMOUNT(name) #name, SPATE_OPTION_FLOAT, MEMBER(name), .minimum = "0", .maximum = PLACE_MAX_AMOUNT_TEXT
#define MEMBER(name) .offset = offsetof(struct place_keys, name)
static const spate_option place_keys[] = {
    {"pin", SPATE_OPTION_NODE, MEMBER(pin)},
    {AMOUNT(cores)},
    {AMOUNT(capacity)},
    {AMOUNT(rate)},
    {AMOUNT(selectivity)},
    {"row_bytes", SPATE_OPTION_STRING, MEMBER(row_bytes)},
    {"deadline", SPATE_OPTION_DURATION, MEMBER(deadline_ns), .minimum = "1ns", .maximum = "1d"},
    {"min_satisfaction", SPATE_OPTION_NODE, MEMBER(min_satisfaction)},
    {"require", SPATE_OPTION_NODE, MEMBER(require)},
    {0},
};
#undef MEMBER

struct goal_keys {
    int objective;
    double budget;
    const spate_node *min_satisfaction;
};

#define MEMBER(name) .offset = offsetof(struct goal_keys, name)
static const spate_option goal_keys[] = {
    /* In the order of PlacementGoal.Objective. */
    {"objective", SPATE_OPTION_CHOICE, MEMBER(objective), .choices = "latency|cost|satisfaction"},
    {AMOUNT(budget)},
    {"min_satisfaction", SPATE_OPTION_NODE, MEMBER(min_satisfaction)},
    {0},
};
#undef MEMBER

int place_check_term(const spate_node *node, const char *what, struct error *error)
{
    if (!node->text || node->blank)
        return node_error(node, error, "%s must be one word or name, not %s", what, node_kind_name(node));
    if (!*node->text || strlen(node->text) > PLACE_MAX_TERM_BYTES)
        return node_error(node, error, "%s must have 1 to %d bytes", what, PLACE_MAX_TERM_BYTES);
    for (const char *at = node->text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            return node_error(node, error, "%s cannot hold a control character", what);
    }
    if (strchr(node->text, ',') && !node->quoted)
        return node_error(node, error, "%s has a comma; write a list as [%s], or put one name in quotes",
                          what, node->text);
    return 0;
}

int place_check_keys(const spate_node *map, const char *what, struct error *error)
{
    for (uint32_t i = 0; i < map->count; i++) {
        const spate_node *key = map->keys[i];
        if (place_check_term(key, what, error) != 0)
            return ERROR_INVALID;
        if (!map->items[i]->blank)
            continue;
        /* In braces, `isolation:vm` is one key. */
        int size = (int)strcspn(key->text, ":=");
        if (key->text[size])
            return node_error(key, error, "the key '%.*s' needs a colon and a space after it", size,
                              key->text);
        return node_error(key, error, "'%s' has no value", key->text);
    }
    return 0;
}

static int read_share(const spate_node *node, const char *name, double *share, struct error *error)
{
    if (!node->text || node->blank)
        return node_error(node, error, "'%s' takes a number from 0 to 1, not %s", name, node_kind_name(node));
    const spate_option option = {name, SPATE_OPTION_FLOAT, .minimum = "0", .maximum = "1"};
    return option_parse(&option, node->text, share, error) != 0 ? node_blame(node, error) : 0;
}

static int read_values(const spate_node *node, struct arena *arena, Spate__Requirement *requirement,
                       struct error *error)
{
    bool has_preferences = node->kind == SPATE_NODE_MAP;
    uint32_t count = has_preferences ? node->count : node_list_count(node);
    if (count == 0 || count > PLACE_MAX_VALUES)
        return node_error(node, error, "'%s' must list 1 to %d values", requirement->objective,
                          PLACE_MAX_VALUES);
    if (has_preferences && place_check_keys(node, "a value", error) != 0)
        return ERROR_INVALID;
    requirement->n_values = requirement->n_preferences = count;
    requirement->values = arena_new(arena, count, sizeof *requirement->values);
    requirement->preferences = arena_new(arena, count, sizeof *requirement->preferences);
    for (uint32_t i = 0; i < count; i++) {
        const spate_node *value = has_preferences ? node->keys[i] : node_list_item(node, i);
        double *preference = &requirement->preferences[i];
        *preference = 1;
        if (place_check_term(value, "a value", error) != 0 ||
            (has_preferences && read_share(node->items[i], value->text, preference, error) != 0))
            return ERROR_INVALID;
        if (*preference == 0)
            return node_error(value, error, "a preference must be above 0; to forbid '%s', leave it out",
                              value->text);
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(requirement->values[earlier], value->text) == 0)
                return node_error(value, error, "'%s' lists '%s' twice", requirement->objective, value->text);
        }
        requirement->values[i] = arena_text(arena, value->text);
    }
    return 0;
}

int requirements_read(const spate_node *node, const char *key, struct arena *arena,
                      struct requirement_list *list, struct error *error)
{
    if (node_is_nothing(node))
        return 0;
    if (node->kind != SPATE_NODE_MAP)
        return node_error(node, error, "'%s' takes a map of objectives to values, such as %s", key,
                          strcmp(key, "link") == 0 ? "{encryption: [encrypted, plain]}"
                                                   : "{isolation: [container, vm]}");
    if (place_check_keys(node, "an objective", error) != 0)
        return ERROR_INVALID;
    struct requirement_list merged = {0, arena_new(arena, list->count + node->count, sizeof *merged.items)};
    for (size_t i = 0; i < list->count; i++) {
        if (!spate_node_find(node, list->items[i]->objective))
            merged.items[merged.count++] = list->items[i];
    }
    if (merged.count + node->count > PLACE_MAX_REQUIREMENTS)
        return node_error(node, error, "'%s' has more than the limit of %d objectives", key,
                          PLACE_MAX_REQUIREMENTS);
    for (uint32_t i = 0; i < node->count; i++) {
        Spate__Requirement *requirement = arena_new(arena, 1, sizeof *requirement);
        spate__requirement__init(requirement);
        requirement->objective = arena_text(arena, node->keys[i]->text);
        requirement->has_line = true;
        requirement->line = node->keys[i]->line;
        if (read_values(node->items[i], arena, requirement, error) != 0)
            return ERROR_INVALID;
        merged.items[merged.count++] = requirement;
    }
    *list = merged;
    return 0;
}

const Spate__Requirement *requirements_find(const struct requirement_list *list, const char *objective)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i]->objective, objective) == 0)
            return list->items[i];
    }
    return NULL;
}

static Spate__Requirement *intersect(const Spate__Requirement *one, const Spate__Requirement *other,
                                     struct arena *arena)
{
    Spate__Requirement *both = arena_new(arena, 1, sizeof *both);
    *both = *one;
    both->n_values = both->n_preferences = 0;
    both->values = arena_new(arena, one->n_values, sizeof *both->values);
    both->preferences = arena_new(arena, one->n_values, sizeof *both->preferences);
    for (size_t i = 0; i < one->n_values; i++) {
        for (size_t j = 0; j < other->n_values; j++) {
            if (strcmp(one->values[i], other->values[j]) != 0)
                continue;
            both->values[both->n_values++] = one->values[i];
            both->preferences[both->n_preferences++] = MIN_OF(one->preferences[i], other->preferences[j]);
        }
    }
    return both;
}

const Spate__Requirement *requirements_narrow(struct requirement_list *list, const Spate__Requirement *added,
                                              struct arena *arena)
{
    const Spate__Requirement *earlier = requirements_find(list, added->objective);
    Spate__Requirement *both = intersect(earlier ? earlier : added, added, arena);
    if (both->n_values == 0)
        return earlier;
    struct requirement_list narrowed = {0, arena_new(arena, list->count + 1, sizeof *narrowed.items)};
    for (size_t i = 0; i < list->count; i++)
        narrowed.items[narrowed.count++] = list->items[i] == earlier ? both : list->items[i];
    if (!earlier)
        narrowed.items[narrowed.count++] = both;
    *list = narrowed;
    return NULL;
}

static int read_bounds(const spate_node *node, struct arena *arena, Spate__SatisfactionBound ***bounds,
                       size_t *count, struct error *error)
{
    if (!node)
        return 0;
    bool has_scopes = node->kind == SPATE_NODE_MAP;
    *count = has_scopes ? node->count : 1;
    if (*count > PLACE_MAX_BOUNDS)
        return node_error(node, error, "'min_satisfaction' has more than the limit of %d entries",
                          PLACE_MAX_BOUNDS);
    if (has_scopes && place_check_keys(node, "a category or an objective", error) != 0)
        return ERROR_INVALID;
    *bounds = arena_new(arena, *count, sizeof **bounds);
    for (size_t i = 0; i < *count; i++) {
        Spate__SatisfactionBound *bound = (*bounds)[i] = arena_new(arena, 1, sizeof *bound);
        spate__satisfaction_bound__init(bound);
        bound->scope = arena_text(arena, has_scopes ? node->keys[i]->text : "all");
        bound->has_line = true;
        bound->line = (has_scopes ? node->keys[i] : node)->line;
        if (read_share(has_scopes ? node->items[i] : node, has_scopes ? bound->scope : "min_satisfaction",
                       &bound->least, error) != 0)
            return ERROR_INVALID;
    }
    return 0;
}

static int read_pins(const spate_node *node, struct arena *arena, Spate__Place *place, struct error *error)
{
    if (!node)
        return 0;
    uint32_t count = node_list_count(node);
    if (count == 0 || count > PLACE_MAX_PINS)
        return node_error(node, error, "'pin' must list 1 to %d workers", PLACE_MAX_PINS);
    place->pins = arena_new(arena, count, sizeof *place->pins);
    place->pin_lines = arena_new(arena, count, sizeof *place->pin_lines);
    for (uint32_t i = 0; i < count; i++) {
        const spate_node *pin = node_list_item(node, i);
        if (place_check_term(pin, "a pin", error) != 0)
            return ERROR_INVALID;
        if (member_name_check(pin->text, error) != 0)
            return node_blame(pin, error);
        place->pins[place->n_pins++] = arena_text(arena, pin->text);
        place->pin_lines[place->n_pin_lines++] = pin->line;
    }
    return 0;
}

/* A mean need not be whole, so a plain number is not read as a size. */
static int read_row_bytes(const spate_node *node, Spate__Place *place, struct error *error)
{
    static const spate_option number = {"row_bytes", SPATE_OPTION_FLOAT, .minimum = "0", .maximum = "1e12"};
    static const spate_option size = {"row_bytes", SPATE_OPTION_SIZE, .maximum = "1TB"};
    if (!node)
        return 0;
    place->has_row_bytes = true;
    if (!strchr(node->text, 'B'))
        return option_parse(&number, node->text, &place->row_bytes, error) != 0 ? node_blame(node, error) : 0;
    int64_t bytes;
    if (option_parse(&size, node->text, &bytes, error) != 0)
        return node_blame(node, error);
    place->row_bytes = (double)bytes;
    return 0;
}

static void set_amount(double given, protobuf_c_boolean *is_set, double *amount)
{
    *is_set = !isnan(given);
    *amount = *is_set ? given : 0;
}

int place_read(const spate_node *node, struct arena *arena, Spate__Place **result, struct error *error)
{
    if (!node_is_nothing(node) && node->kind != SPATE_NODE_MAP)
        return node_error(node, error, "'place' takes a map such as {pin: edge1, cores: 2}");
    struct place_keys keys = {.cores = NAN, .capacity = NAN, .rate = NAN, .selectivity = NAN};
    struct requirement_list requirements = {0};
    Spate__Place *place = *result = arena_new(arena, 1, sizeof *place);
    spate__place__init(place);
    if (options_read(&(struct option_reader){.arena = arena}, node, node, place_keys, &keys, error) != 0 ||
        read_pins(keys.pin, arena, place, error) != 0 ||
        read_row_bytes(spate_node_find(node, "row_bytes"), place, error) != 0 ||
        read_bounds(keys.min_satisfaction, arena, &place->bounds, &place->n_bounds, error) != 0 ||
        requirements_read(keys.require, "require", arena, &requirements, error) != 0)
        return ERROR_INVALID;
    if (keys.capacity == 0)
        return node_error(spate_node_find(node, "capacity"), error,
                          "'capacity' must be above 0; leave it out for an operator that takes no time");
    set_amount(keys.cores, &place->has_cores, &place->cores);
    set_amount(keys.capacity, &place->has_capacity, &place->capacity);
    set_amount(keys.rate, &place->has_rate, &place->rate);
    set_amount(keys.selectivity, &place->has_selectivity, &place->selectivity);
    place->has_deadline_ns = keys.deadline_ns > 0;
    place->deadline_ns = keys.deadline_ns;
    place->n_requirements = requirements.count;
    place->requirements = requirements.items;
    return 0;
}

int placement_goal_read(const spate_node *node, struct arena *arena, Spate__PlacementGoal **result,
                        struct error *error)
{
    *result = NULL;
    if (node_is_nothing(node))
        return 0;
    if (node->kind != SPATE_NODE_MAP)
        return node_error(node, error, "'placement' takes a map such as {objective: latency, budget: 10}");
    struct goal_keys keys = {.budget = NAN};
    Spate__PlacementGoal *goal = *result = arena_new(arena, 1, sizeof *goal);
    spate__placement_goal__init(goal);
    if (options_read(&(struct option_reader){.arena = arena}, node, node, goal_keys, &keys, error) != 0)
        return ERROR_INVALID;
    goal->has_objective = spate_node_find(node, "objective") != NULL;
    goal->objective = (Spate__PlacementGoal__Objective)keys.objective;
    set_amount(keys.budget, &goal->has_budget, &goal->budget);
    return read_bounds(keys.min_satisfaction, arena, &goal->bounds, &goal->n_bounds, error);
}
