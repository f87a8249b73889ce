/* Reads what an infrastructure file says is on offer: configurations, and the categories of objectives. */
#include <string.h>

#include "coordinator/scheduler/infrastructure_file.h"

struct config_keys {
    const spate_node *offers, *launcher;
    double speed, overhead;
    bool is_exclusive;
    int64_t delay_ns;
};

#define MEMBER(name) .offset = offsetof(struct config_keys, name)
static const spate_option node_config_keys[] = {
    {"offers", SPATE_OPTION_NODE, MEMBER(offers)},
    {"speed", SPATE_OPTION_FLOAT, MEMBER(speed), .fallback = "1", .minimum = "0.000001",
     .maximum = "1000000"},
    {"exclusive", SPATE_OPTION_BOOL, MEMBER(is_exclusive)},
    {"launcher", SPATE_OPTION_NODE, MEMBER(launcher)},
    {0},
};

static const spate_option link_config_keys[] = {
    {"offers", SPATE_OPTION_NODE, MEMBER(offers)},
    {"overhead", SPATE_OPTION_FLOAT, MEMBER(overhead), .fallback = "1", .minimum = "0.001",
     .maximum = "1000"},
    {"delay", SPATE_OPTION_DURATION, MEMBER(delay_ns), .maximum = "1d"},
    {0},
};
#undef MEMBER

static const struct offer encrypted = {"encryption", "encrypted"};

const char *offers_find(const struct offers *offers, const char *objective)
{
    for (uint32_t i = 0; i < offers->count; i++) {
        if (strcmp(offers->items[i].objective, objective) == 0)
            return offers->items[i].value;
    }
    return NULL;
}

int offers_read(const struct infrastructure_reader *reader, const spate_node *map, struct offers *offers)
{
    *offers = (struct offers){0};
    if (node_is_nothing(map))
        return 0;
    if (map->kind != SPATE_NODE_MAP)
        return node_error(map, reader->error,
                          "'offers' takes a map of objectives to values, such as {location: eu}");
    if (map->count > INFRASTRUCTURE_MAX_OFFERS)
        return node_error(map, reader->error, "'offers' has more than the limit of %d objectives",
                          INFRASTRUCTURE_MAX_OFFERS);
    if (place_check_keys(map, "an objective", reader->error) != 0)
        return ERROR_INVALID;
    struct offer *items = arena_new(reader->arena, map->count, sizeof *items);
    for (uint32_t i = 0; i < map->count; i++) {
        if (place_check_term(map->items[i], "an offered value", reader->error) != 0)
            return ERROR_INVALID;
        items[i] = (struct offer){arena_text(reader->arena, map->keys[i]->text),
                                  arena_text(reader->arena, map->items[i]->text)};
    }
    *offers = (struct offers){items, map->count};
    return 0;
}

static bool is_left_out(const spate_node *section)
{
    return node_is_nothing(section) || (section->kind == SPATE_NODE_MAP && section->count == 0);
}

static int check_section(const spate_node *section, const char *key, uint32_t limit, struct error *error)
{
    if (section->kind != SPATE_NODE_MAP)
        return node_error(section, error, "'%s' takes a map with an entry for each name, not %s", key,
                          node_kind_name(section));
    if (section->count > limit)
        return node_error(section->keys[limit], error, "'%s' has more than the limit of %u entries", key,
                          limit);
    for (uint32_t i = 0; i < section->count; i++) {
        if (place_check_term(section->keys[i], "a name", error) != 0)
            return ERROR_INVALID;
    }
    return 0;
}

/* ---- Node configurations ---- */

static int read_launcher(const struct infrastructure_reader *reader, const spate_node *node,
                         struct node_config *config)
{
    if (!node)
        return 0;
    uint32_t count = node_list_count(node);
    if (count == 0 || node->kind == SPATE_NODE_MAP || node->blank || (node->text && strchr(node->text, ' ')))
        return node_error(node, reader->error,
                          "'launcher' takes a list of a program and its arguments, such as [./sandbox.sh, "
                          "strict]; no shell reads it");
    if (count > INFRASTRUCTURE_MAX_LAUNCHER_WORDS)
        return node_error(node, reader->error, "'launcher' has more than the limit of %d words",
                          INFRASTRUCTURE_MAX_LAUNCHER_WORDS);
    const char **words = arena_new(reader->arena, count + 1, sizeof *words);
    for (uint32_t i = 0; i < count; i++) {
        const spate_node *word = node_list_item(node, i);
        if (!word->text)
            return node_error(word, reader->error, "each word of 'launcher' must be text, not %s",
                              node_kind_name(word));
        if (i == 0 && !*word->text)
            return node_error(word, reader->error, "the program of 'launcher' has no name");
        bool is_path = i == 0 && strchr(word->text, '/');
        words[i] = arena_text(reader->arena, is_path ? node_path(word, reader->options.arena) : word->text);
    }
    config->launcher = words;
    return 0;
}

static bool any_node_offers(const spate_node *nodes, const char *objective)
{
    for (uint32_t i = 0; i < spate_node_count(nodes); i++) {
        if (spate_node_find(spate_node_find(nodes->items[i], "offers"), objective))
            return true;
    }
    return false;
}

/* It keeps silent on what the nodes say for themselves, since a configuration's offer replaces a node's. */
static const struct node_config *default_node_config(struct arena *arena, const spate_node *nodes)
{
    static const struct offer usual[] = {{"isolation", "process"}, {"tenancy", "shared"}};
    struct offer *items = arena_new(arena, COUNT_OF(usual), sizeof *items);
    struct node_config *config = arena_new(arena, 1, sizeof *config);
    *config = (struct node_config){.name = "process", .offers.items = items, .speed = 1};
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (!any_node_offers(nodes, usual[i].objective))
            items[config->offers.count++] = usual[i];
    }
    return config;
}

int node_configs_read(const struct infrastructure_reader *reader, const spate_node *section,
                      const spate_node *nodes)
{
    struct infrastructure *infrastructure = reader->infrastructure;
    if (is_left_out(section)) {
        infrastructure->node_configs = default_node_config(reader->arena, nodes);
        infrastructure->node_config_count = 1;
        return 0;
    }
    if (check_section(section, "node_configs", INFRASTRUCTURE_MAX_CONFIGS, reader->error) != 0)
        return ERROR_INVALID;
    struct node_config *configs = arena_new(reader->arena, section->count, sizeof *configs);
    for (uint32_t i = 0; i < section->count; i++) {
        struct config_keys keys = {0};
        if (options_read(&reader->options, section->items[i], section->keys[i], node_config_keys, &keys,
                         reader->error) != 0 ||
            offers_read(reader, keys.offers, &configs[i].offers) != 0 ||
            read_launcher(reader, keys.launcher, &configs[i]) != 0)
            return ERROR_INVALID;
        configs[i].name = arena_text(reader->arena, section->keys[i]->text);
        configs[i].speed = keys.speed;
        configs[i].is_exclusive = keys.is_exclusive;
    }
    infrastructure->node_configs = configs;
    infrastructure->node_config_count = section->count;
    return 0;
}

/* ---- Link configurations ---- */

/* Spate itself applies these objectives, so it can promise no other values. */
static int check_applied(const spate_node *offers, const char *objective, const char *one, const char *other,
                         struct error *error)
{
    const spate_node *value = spate_node_find(offers, objective);
    if (!value || strcmp(value->text, one) == 0 || strcmp(value->text, other) == 0)
        return 0;
    return node_error(value, error, "a link's '%s' is '%s' or '%s', not '%s'", objective, one, other,
                      value->text);
}

static int settle_link_offers(const struct infrastructure_reader *reader, const spate_node *map,
                              struct link_config *config)
{
    if (check_applied(map, "encryption", "encrypted", "plain", reader->error) != 0 ||
        check_applied(map, "ip", "v4", "v6", reader->error) != 0)
        return ERROR_INVALID;
    const char *ip = offers_find(&config->offers, "ip");
    const char *encryption = offers_find(&config->offers, "encryption");
    config->ip_version = ip ? ip[1] - '0' : 0;
    config->is_plain = encryption && strcmp(encryption, "plain") == 0;
    if (encryption)
        return 0;
    struct offer *items = arena_new(reader->arena, config->offers.count + 1, sizeof *items);
    for (uint32_t i = 0; i < config->offers.count; i++)
        items[i] = config->offers.items[i];
    items[config->offers.count++] = encrypted;
    config->offers.items = items;
    return 0;
}

int link_configs_read(const struct infrastructure_reader *reader, const spate_node *section)
{
    static const struct link_config usual = {.name = "encrypted", .offers = {&encrypted, 1}, .overhead = 1};
    struct infrastructure *infrastructure = reader->infrastructure;
    if (is_left_out(section)) {
        infrastructure->link_configs = &usual;
        infrastructure->link_config_count = 1;
        return 0;
    }
    if (check_section(section, "link_configs", INFRASTRUCTURE_MAX_CONFIGS, reader->error) != 0)
        return ERROR_INVALID;
    struct link_config *configs = arena_new(reader->arena, section->count, sizeof *configs);
    for (uint32_t i = 0; i < section->count; i++) {
        struct config_keys keys = {0};
        if (options_read(&reader->options, section->items[i], section->keys[i], link_config_keys, &keys,
                         reader->error) != 0 ||
            offers_read(reader, keys.offers, &configs[i].offers) != 0 ||
            settle_link_offers(reader, keys.offers, &configs[i]) != 0)
            return ERROR_INVALID;
        configs[i].name = arena_text(reader->arena, section->keys[i]->text);
        configs[i].overhead = keys.overhead;
        configs[i].delay_ns = keys.delay_ns;
    }
    infrastructure->link_configs = configs;
    infrastructure->link_config_count = section->count;
    return 0;
}

/* ---- Categories ---- */

static bool is_offered(const struct infrastructure *infrastructure, const char *objective)
{
    bool is_found = false;
    for (uint32_t i = 0; i < infrastructure->node_config_count; i++)
        is_found |= offers_find(&infrastructure->node_configs[i].offers, objective) != NULL;
    for (uint32_t i = 0; i < infrastructure->link_config_count; i++)
        is_found |= offers_find(&infrastructure->link_configs[i].offers, objective) != NULL;
    for (uint32_t i = 0; i < infrastructure->node_count; i++)
        is_found |= offers_find(&infrastructure->nodes[i].offers, objective) != NULL;
    return is_found;
}

static void take_default_categories(struct infrastructure *infrastructure)
{
    static const char *const objectives[] = {"isolation", "tenancy", "encryption", "ip"};
    static const struct category usual[] = {
        {"runtime", objectives, 1}, {"physical", objectives + 1, 1}, {"network", objectives + 2, 2}};
    struct category *categories = arena_new(&infrastructure->arena, COUNT_OF(usual), sizeof *categories);
    infrastructure->categories = categories;
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (!is_offered(infrastructure, usual[i].name))
            categories[infrastructure->category_count++] = usual[i];
    }
}

static const struct category *category_of(const struct infrastructure *infrastructure, const char *objective)
{
    for (uint32_t i = 0; i < infrastructure->category_count; i++) {
        const struct category *category = &infrastructure->categories[i];
        for (uint32_t member = 0; member < category->objective_count; member++) {
            if (strcmp(category->objectives[member], objective) == 0)
                return category;
        }
    }
    return NULL;
}

static int read_objectives(const struct infrastructure_reader *reader, const spate_node *list,
                           struct category *category)
{
    uint32_t count = node_list_count(list);
    if (count > INFRASTRUCTURE_MAX_OFFERS)
        return node_error(list, reader->error, "'%s' has more than the limit of %d objectives",
                          category->name, INFRASTRUCTURE_MAX_OFFERS);
    const char **objectives = arena_new(reader->arena, count, sizeof *objectives);
    category->objectives = objectives;
    for (uint32_t i = 0; i < count; i++) {
        const spate_node *objective = node_list_item(list, i);
        if (place_check_term(objective, "an objective", reader->error) != 0)
            return ERROR_INVALID;
        const struct category *earlier = category_of(reader->infrastructure, objective->text);
        if (earlier)
            return node_error(objective, reader->error, "'%s' is already in the category '%s'",
                              objective->text, earlier->name);
        objectives[category->objective_count++] = arena_text(reader->arena, objective->text);
    }
    return 0;
}

/* A bound on satisfaction names `all`, a category or an objective, and must mean one thing. */
static bool is_ambiguous(const struct infrastructure *infrastructure, const struct category *category)
{
    const struct category *holder = category_of(infrastructure, category->name);
    if (strcmp(category->name, "all") == 0)
        return true;
    if (holder)
        return holder != category || category->objective_count > 1;
    return is_offered(infrastructure, category->name);
}

int categories_read(const struct infrastructure_reader *reader, const spate_node *section)
{
    struct infrastructure *infrastructure = reader->infrastructure;
    if (is_left_out(section)) {
        take_default_categories(infrastructure);
        return 0;
    }
    if (check_section(section, "categories", INFRASTRUCTURE_MAX_CATEGORIES, reader->error) != 0)
        return ERROR_INVALID;
    struct category *categories = arena_new(reader->arena, section->count, sizeof *categories);
    infrastructure->categories = categories;
    for (uint32_t i = 0; i < section->count; i++) {
        categories[infrastructure->category_count++].name = arena_text(reader->arena, section->keys[i]->text);
        if (read_objectives(reader, section->items[i], &categories[i]) != 0)
            return ERROR_INVALID;
    }
    for (uint32_t i = 0; i < section->count; i++) {
        if (is_ambiguous(infrastructure, &categories[i]))
            return node_error(section->keys[i], reader->error,
                              "a category cannot be named '%s', since 'min_satisfaction' gives that name "
                              "another meaning",
                              categories[i].name);
    }
    return 0;
}
