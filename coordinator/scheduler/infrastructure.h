/* The administrator's description of nodes and links. docs/placement.md gives the file's format. It does not
 * change once it is made, so threads may share it. */
#ifndef COORDINATOR_SCHEDULER_INFRASTRUCTURE_H
#define COORDINATOR_SCHEDULER_INFRASTRUCTURE_H

#include "engine/base/error.h"
#include "engine/base/memory.h"

enum {
    INFRASTRUCTURE_MAX_CONFIGS = 64, /* of each kind, so that a set of them is one word */
    INFRASTRUCTURE_MAX_NODES = 4096,
};

#define INFRASTRUCTURE_NONE UINT32_MAX

struct offer {
    const char *objective, *value;
};

struct offers {
    const struct offer *items;
    uint32_t count;
};

struct category {
    const char *name;
    const char *const *objectives;
    uint32_t objective_count;
};

struct node_config {
    const char *name;
    struct offers offers;
    double speed;
    bool is_exclusive;
    const char *const *launcher; /* the words that go before the runner's, ended by NULL; or NULL */
};

struct link_config {
    const char *name;
    struct offers offers;
    double overhead;
    int64_t delay_ns;
    bool is_plain;  /* it offers `encryption: plain` */
    int ip_version; /* 4 or 6 if it offers `ip`, else 0 */
};

struct node {
    const char *name; /* its worker's */
    uint32_t site;
    double cores;
    double price; /* of a core for an hour */
    double speed;
    struct offers offers; /* beside those of its configuration */
    uint64_t configs;     /* a bit for each */
};

struct link_end {
    bool is_node; /* else a site */
    uint32_t index;
};

struct link {
    struct link_end ends[2];
    int64_t delay_ns;
    double price;     /* of a MB a second, for an hour */
    double bandwidth; /* bytes a second in each direction; INFINITY if there is no limit */
    uint64_t configs;
};

struct infrastructure {
    const struct category *categories;
    const struct node_config *node_configs; /* at least one */
    const struct link_config *link_configs; /* likewise */
    const struct node *nodes;
    const char *const *sites;
    const struct link *links;
    uint32_t category_count, node_config_count, link_config_count, node_count, site_count, link_count;
    struct link_index *link_index;
    struct arena arena;
};

/* Errors give the file and the line. */
int infrastructure_read(const char *path, struct infrastructure **result, struct error *error) MUST_CHECK;
int infrastructure_parse(const char *file, const char *text, size_t size, struct infrastructure **result,
                         struct error *error) MUST_CHECK;

/* For one that was filled in by hand, from its arena: makes the index that infrastructure_link needs. */
void infrastructure_finish(struct infrastructure *infrastructure);
void infrastructure_free(struct infrastructure *infrastructure);

/* Or INFRASTRUCTURE_NONE. */
uint32_t infrastructure_find_node(const struct infrastructure *infrastructure, const char *name);

/* The most specific link that is listed: between the nodes, a node and a site, or the sites. Within a node,
 * and within a site where none is listed, it is a free one that is not among `links`. NULL if they cannot
 * talk. */
const struct link *infrastructure_link(const struct infrastructure *infrastructure, uint32_t from_node,
                                       uint32_t to_node);

/* The first link with exactly these ends, in either order; or NULL. */
const struct link *infrastructure_listed_link(const struct infrastructure *infrastructure,
                                              struct link_end one, struct link_end other);

/* The set of the first `count` configurations. */
uint64_t infrastructure_all_configs(uint32_t count);

/* The objective's value, or NULL. */
const char *offers_find(const struct offers *offers, const char *objective);

#endif
