/* Reads an infrastructure file's nodes and links. */
#include "coordinator/scheduler/infrastructure_file.h"

#include <math.h>
#include <string.h>

#include "coordinator/core/index.h"
#include "engine/base/file.h"
#include "engine/base/suggest.h"
#include "engine/base/units.h"
#include "engine/config/document.h"
#include "engine/net/keyfile.h"

struct sections {
    const spate_node *categories, *node_configs, *link_configs, *nodes, *links;
};

#define SECTION(name) #name, SPATE_OPTION_NODE, .offset = offsetof(struct sections, name)
static const spate_option section_keys[] = {
    {SECTION(categories)},
    {SECTION(node_configs)},
    {SECTION(link_configs)},
    {SECTION(nodes), .flags = SPATE_OPTION_REQUIRED, .help = "It maps each worker's name to what it has."},
    {SECTION(links)},
    {0},
};

struct entry_keys {
    const spate_node *site, *offers, *configs, *between;
    const char *bandwidth;
    double cores, price, speed;
    int64_t delay_ns;
};

#define MEMBER(name) .offset = offsetof(struct entry_keys, name)
static const spate_option node_keys[] = {
    {"site", SPATE_OPTION_NODE, MEMBER(site), .fallback = "default"},
    {"cores", SPATE_OPTION_FLOAT, MEMBER(cores), .fallback = "1", .minimum = "0.001", .maximum = "1000000"},
    {"price", SPATE_OPTION_FLOAT, MEMBER(price), .minimum = "0", .maximum = "1000000000"},
    {"speed", SPATE_OPTION_FLOAT, MEMBER(speed), .fallback = "1", .minimum = "0.000001",
     .maximum = "1000000"},
    {"offers", SPATE_OPTION_NODE, MEMBER(offers)},
    {"configs", SPATE_OPTION_NODE, MEMBER(configs)},
    {0},
};

static const spate_option link_keys[] = {
    {"between", SPATE_OPTION_NODE, MEMBER(between), .flags = SPATE_OPTION_REQUIRED,
     .help = "It names two sites or nodes."},
    {"delay", SPATE_OPTION_DURATION, MEMBER(delay_ns), .maximum = "1d"},
    {"price", SPATE_OPTION_FLOAT, MEMBER(price), .minimum = "0", .maximum = "1000000000"},
    {"bandwidth", SPATE_OPTION_STRING, MEMBER(bandwidth)},
    {"configs", SPATE_OPTION_NODE, MEMBER(configs)},
    {0},
};
#undef MEMBER

struct site {
    uint32_t index, node_count;
};

struct file_reader {
    struct infrastructure_reader base;
    const char **site_names;
    struct index sites;
};

static const char *config_name(const struct infrastructure *infrastructure, bool of_link, uint32_t index)
{
    return of_link ? infrastructure->link_configs[index].name : infrastructure->node_configs[index].name;
}

static int read_configs(const struct infrastructure_reader *reader, const spate_node *list, bool of_link,
                        uint64_t *configs)
{
    const struct infrastructure *infrastructure = reader->infrastructure;
    uint32_t count = of_link ? infrastructure->link_config_count : infrastructure->node_config_count;
    *configs = list ? 0 : infrastructure_all_configs(count);
    for (uint32_t i = 0; list && i < node_list_count(list); i++) {
        const spate_node *name = node_list_item(list, i);
        if (place_check_term(name, "a configuration", reader->error) != 0)
            return ERROR_INVALID;
        uint32_t found = 0;
        while (found < count && strcmp(config_name(infrastructure, of_link, found), name->text) != 0)
            found++;
        if (found < count) {
            *configs |= UINT64_C(1) << found;
            continue;
        }
        struct suggestion suggestion = {.typed = name->text};
        for (found = 0; found < count; found++)
            suggestion_offer(&suggestion, config_name(infrastructure, of_link, found));
        node_format_error(name, reader->error, "'%s_configs' has no '%s'", of_link ? "link" : "node",
                          name->text);
        suggestion_append(&suggestion, reader->error);
        return ERROR_INVALID;
    }
    return 0;
}

/* ---- Nodes ---- */

static uint32_t join_site(struct file_reader *reader, const char *name)
{
    struct site *site = index_find(&reader->sites, name);
    if (!site) {
        site = arena_new(reader->base.options.arena, 1, sizeof *site);
        site->index = reader->base.infrastructure->site_count++;
        reader->site_names[site->index] = arena_text(reader->base.arena, name);
        index_add(&reader->sites, reader->site_names[site->index], site);
    }
    site->node_count++;
    return site->index;
}

static int read_node(struct file_reader *reader, const spate_node *name, const spate_node *body,
                     struct node *node)
{
    const struct infrastructure_reader *base = &reader->base;
    if (member_name_check(name->text, base->error) != 0)
        return node_blame(name, base->error);
    struct entry_keys keys = {0};
    if (options_read(&base->options, body, name, node_keys, &keys, base->error) != 0 ||
        place_check_term(keys.site, "a site", base->error) != 0 ||
        offers_read(base, keys.offers, &node->offers) != 0 ||
        read_configs(base, keys.configs, false, &node->configs) != 0)
        return ERROR_INVALID;
    node->name = arena_text(base->arena, name->text);
    node->site = join_site(reader, keys.site->text);
    node->cores = keys.cores;
    node->price = keys.price;
    node->speed = keys.speed;
    return 0;
}

static int read_nodes(struct file_reader *reader, const spate_node *section)
{
    _Static_assert((int)DOCUMENT_MAX_KEYS == (int)INFRASTRUCTURE_MAX_NODES,
                   "the limit on a map's keys is what limits the nodes");
    struct infrastructure *infrastructure = reader->base.infrastructure;
    if (section->kind != SPATE_NODE_MAP || section->count == 0)
        return node_error(section, reader->base.error,
                          "'nodes' takes a map with at least one entry 'WORKER: {site: ..., cores: ...}'");
    struct node *nodes = arena_new(reader->base.arena, section->count, sizeof *nodes);
    infrastructure->nodes = nodes;
    infrastructure->node_count = section->count;
    infrastructure->sites = reader->site_names =
        arena_new(reader->base.arena, section->count, sizeof *reader->site_names);
    for (uint32_t i = 0; i < section->count; i++) {
        if (read_node(reader, section->keys[i], section->items[i], &nodes[i]) != 0)
            return ERROR_INVALID;
    }
    infrastructure_finish(infrastructure); /* so that links can find them */
    return 0;
}

/* ---- Links ---- */

static int read_end(const struct file_reader *reader, const spate_node *name, struct link_end *end)
{
    const struct infrastructure *infrastructure = reader->base.infrastructure;
    struct error *error = reader->base.error;
    if (place_check_term(name, "an end of a link", error) != 0)
        return ERROR_INVALID;
    const struct site *site = index_find(&reader->sites, name->text);
    uint32_t node = infrastructure_find_node(infrastructure, name->text);
    if (site && node != INFRASTRUCTURE_NONE &&
        (site->node_count > 1 || infrastructure->nodes[node].site != site->index))
        return node_error(name, error, "'%s' is both a site and a node; rename one of them", name->text);
    if (site || node != INFRASTRUCTURE_NONE) {
        *end = (struct link_end){!site, site ? site->index : node};
        return 0;
    }
    struct suggestion suggestion = {.typed = name->text};
    for (uint32_t i = 0; i < infrastructure->site_count; i++)
        suggestion_offer(&suggestion, infrastructure->sites[i]);
    for (uint32_t i = 0; i < infrastructure->node_count; i++)
        suggestion_offer(&suggestion, infrastructure->nodes[i].name);
    node_format_error(name, error, "'%s' is neither a node nor the site of one", name->text);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    if (size <= suffix_size || strcmp(text + size - suffix_size, suffix) != 0)
        return false;
    text[size - suffix_size] = '\0';
    return true;
}

static int read_bandwidth(const struct infrastructure_reader *reader, const spate_node *node,
                          double *bandwidth)
{
    *bandwidth = INFINITY;
    if (!node)
        return 0;
    char *text = arena_text(reader->options.arena, node->text);
    cut_suffix(text, "/s");
    bool is_in_bits = cut_suffix(text, "bit") || cut_suffix(text, "bps");
    int64_t amount;
    if (parse_size(is_in_bits ? arena_format(reader->options.arena, "%sB", text) : text, &amount) ||
        amount == 0)
        return node_error(node, reader->error,
                          "bandwidth: '%.200s' is not a rate above 0, such as 12MB/s or 100Mbit/s",
                          node->text);
    *bandwidth = (double)amount / (is_in_bits ? 8 : 1);
    return 0;
}

static int read_link(const struct file_reader *reader, const spate_node *body, struct link *link)
{
    const struct infrastructure_reader *base = &reader->base;
    struct entry_keys keys = {0};
    if (options_read(&base->options, body, body, link_keys, &keys, base->error) != 0)
        return ERROR_INVALID;
    if (keys.between->kind != SPATE_NODE_LIST || keys.between->count != 2)
        return node_error(keys.between, base->error,
                          "'between' takes a list of two sites or nodes, such as [edge, cloud]");
    if (read_end(reader, keys.between->items[0], &link->ends[0]) != 0 ||
        read_end(reader, keys.between->items[1], &link->ends[1]) != 0 ||
        read_bandwidth(base, spate_node_find(body, "bandwidth"), &link->bandwidth) != 0 ||
        read_configs(base, keys.configs, true, &link->configs) != 0)
        return ERROR_INVALID;
    if (link->ends[0].is_node && link->ends[1].is_node && link->ends[0].index == link->ends[1].index)
        return node_error(keys.between, base->error, "a node needs no link to itself");
    link->delay_ns = keys.delay_ns;
    link->price = keys.price;
    return 0;
}

static int read_links(const struct file_reader *reader, const spate_node *section)
{
    struct infrastructure *infrastructure = reader->base.infrastructure;
    if (node_is_nothing(section))
        return 0;
    if (section->kind != SPATE_NODE_LIST)
        return node_error(section, reader->base.error,
                          "'links' takes a list of entries such as '- {between: [edge, cloud], delay: 9ms}'");
    struct link *links = arena_new(reader->base.arena, section->count, sizeof *links);
    for (uint32_t i = 0; i < section->count; i++) {
        if (read_link(reader, section->items[i], &links[i]) != 0)
            return ERROR_INVALID;
    }
    infrastructure->links = links;
    infrastructure->link_count = section->count;
    infrastructure_finish(infrastructure);
    for (uint32_t i = 0; i < section->count; i++) {
        const struct link *first =
            infrastructure_listed_link(infrastructure, links[i].ends[0], links[i].ends[1]);
        if (first != &links[i])
            return node_error(section->items[i], reader->base.error,
                              "line %u already has a link between these two, which holds for both directions",
                              section->items[first - links]->line);
    }
    return 0;
}

/* ---- The file ---- */

static int read_root(struct file_reader *reader, const spate_node *root)
{
    const struct infrastructure_reader *base = &reader->base;
    if (root->kind != SPATE_NODE_MAP)
        return node_error(root, base->error,
                          "an infrastructure file is a map with the key 'nodes', but this holds %s",
                          node_kind_name(root));
    struct sections sections = {0};
    if (options_read(&base->options, root, root, section_keys, &sections, base->error) != 0 ||
        node_configs_read(base, sections.node_configs, sections.nodes) != 0 ||
        link_configs_read(base, sections.link_configs) != 0 || read_nodes(reader, sections.nodes) != 0 ||
        categories_read(base, sections.categories) != 0)
        return ERROR_INVALID;
    return read_links(reader, sections.links);
}

int infrastructure_parse(const char *file, const char *text, size_t size, struct infrastructure **result,
                         struct error *error)
{
    struct infrastructure *infrastructure = memory_new(1, sizeof *infrastructure);
    struct arena document = {0};
    struct file_reader reader = {
        .base = {infrastructure, &infrastructure->arena, {.arena = &document}, error}};
    char *folder;
    spate_node *root;
    int status = document_folder(file, &folder, error);
    if (status == 0)
        status = document_parse(file, folder, (spate_string){text, size}, &document, &root, error);
    if (status == 0)
        status = read_root(&reader, root);
    free(folder);
    index_fini(&reader.sites);
    arena_fini(&document);
    *result = status == 0 ? infrastructure : NULL;
    if (status != 0)
        infrastructure_free(infrastructure);
    return status;
}

int infrastructure_read(const char *path, struct infrastructure **result, struct error *error)
{
    struct buffer content = {0};
    int status = ERROR_INVALID;
    *result = NULL;
    if (file_read(path, DOCUMENT_MAX_BYTES, &content, error) == 0)
        status = infrastructure_parse(path, content.data, content.size, result, error);
    else if (error)
        error->code = ERROR_INVALID;
    buffer_fini(&content);
    return status;
}
