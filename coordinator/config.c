#include "coordinator/config.h"

#include "coordinator/access.h"
#include "engine/base/clock.h"
#include "engine/base/member_name.h"
#include "engine/config/document.h"
#include "engine/config/options.h"
#include "engine/net/address.h"
#include "engine/topology/place.h"
#include "engine/topology/plan.h"

struct file {
    const char *folder, *listen, *advertise, *infrastructure, *storage;
    int64_t worker_timeout_ns, plan_time_ns;
    const spate_node *scale, *provision, *access, *trust, *http_names, *etcd_urls;
    struct etcd_settings etcd;
    struct http_settings http;
};

#define MEMBER(name) .offset = offsetof(struct file, name)
static const spate_option file_keys[] = {
    {"dir", SPATE_OPTION_PATH, MEMBER(folder)},
    {"listen", SPATE_OPTION_STRING, MEMBER(listen)},
    {"advertise", SPATE_OPTION_STRING, MEMBER(advertise)},
    {"storage", SPATE_OPTION_STRING, MEMBER(storage)},
    {"etcd", SPATE_OPTION_NODE, MEMBER(etcd_urls)},
    {"etcd_prefix", SPATE_OPTION_STRING, MEMBER(etcd.prefix)},
    {"etcd_ca", SPATE_OPTION_PATH, MEMBER(etcd.ca_path)},
    {"etcd_cert", SPATE_OPTION_PATH, MEMBER(etcd.certificate_path)},
    {"etcd_key", SPATE_OPTION_PATH, MEMBER(etcd.key_path)},
    {"etcd_user", SPATE_OPTION_STRING, MEMBER(etcd.user)},
    {"etcd_password_file", SPATE_OPTION_PATH, MEMBER(etcd.password_path)},
    {"etcd_lease", SPATE_OPTION_DURATION, MEMBER(etcd.lease_ns), .minimum = "3s", .maximum = "5m"},
    {"etcd_compact", SPATE_OPTION_DURATION, MEMBER(etcd.compact_ns), .minimum = "1s", .maximum = "24h"},
    {"etcd_no_compact", SPATE_OPTION_BOOL, MEMBER(etcd.keeps_history)},
    {"http", SPATE_OPTION_STRING, MEMBER(http.listen)},
    {"http_cert", SPATE_OPTION_PATH, MEMBER(http.certificate_path)},
    {"http_key", SPATE_OPTION_PATH, MEMBER(http.key_path)},
    {"http_name", SPATE_OPTION_NODE, MEMBER(http_names)},
    {"worker_timeout", SPATE_OPTION_DURATION, MEMBER(worker_timeout_ns), .minimum = "2s", .maximum = "1h"},
    {"infra", SPATE_OPTION_PATH, MEMBER(infrastructure)},
    {"trust", SPATE_OPTION_NODE, MEMBER(trust)},
    {"plan_time", SPATE_OPTION_DURATION, MEMBER(plan_time_ns), .minimum = "10ms", .maximum = "1m"},
    {"scale", SPATE_OPTION_NODE, MEMBER(scale)},
    {"provision", SPATE_OPTION_NODE, MEMBER(provision)},
    {"access", SPATE_OPTION_NODE, MEMBER(access)},
    {0},
};

static int check_addresses(const spate_node *root, const struct file *file, struct error *error)
{
    struct address address;
    if (file->listen && address_parse(file->listen, &address, error))
        return node_blame(spate_node_find(root, "listen"), error);
    if (file->advertise && coordinator_parse_advertised(file->advertise, &address, error))
        return node_blame(spate_node_find(root, "advertise"), error);
    if (file->http.listen && !http_is_off(&file->http) &&
        address_parse_listened(file->http.listen, &address, error))
        return node_blame(spate_node_find(root, "http"), error);
    return 0;
}

static int read_scale(const spate_node *node, struct scale_settings *settings, struct error *error)
{
    if (node_is_nothing(node))
        return 0;
    if (node->kind != SPATE_NODE_MAP)
        return node_error(node, error,
                          "'scale' takes a map of defaults, such as {out: {busy: 0.8}, for: 5s}");
    if (scale_settings_read(node, settings, error))
        return ERROR_INVALID;
    struct scale_policy policy;
    struct scale_problem problem;
    if (scale_policy_resolve(settings, (struct scale_context){.key_groups = PLAN_MAX_KEY_GROUPS}, &policy,
                             &problem))
        return node_error(scale_key_node(node, problem.key), error, "%s", problem.error.message);
    return 0;
}

static int read_provision(const struct option_reader *reader, const spate_node *node,
                          struct coordinator_config *config, struct error *error)
{
    if (node_is_nothing(node))
        return 0;
    struct provision_settings *settings = arena_new(reader->arena, 1, sizeof *settings);
    config->provision = settings;
    return provision_settings_read(reader, node, settings, error);
}

static int read_access(const struct option_reader *reader, const spate_node *node,
                       struct coordinator_config *config, struct error *error)
{
    struct buffer packed = {0};
    int status = access_read(reader, node, &packed, error);
    config->access = spate_bytes(arena_string(reader->arena, buffer_text(&packed), packed.size), packed.size);
    buffer_fini(&packed);
    return status;
}

static int read_trust(const spate_node *node, struct arena *arena, struct trusted_names *trusted,
                      struct error *error)
{
    if (node_is_nothing(node) || trusted->count > 0)
        return 0;
    trusted->names = arena_new(arena, node_list_count(node) + 1, sizeof *trusted->names);
    for (uint32_t i = 0; i < node_list_count(node); i++) {
        const spate_node *name = node_list_item(node, i);
        if (place_check_term(name, "a trusted worker", error))
            return ERROR_INVALID;
        if (member_name_check(name->text, error))
            return node_blame(name, error);
        trusted->names[trusted->count++] = arena_text(arena, name->text);
    }
    return 0;
}

static int read_http(const struct file *file, struct arena *arena, struct http_settings *http,
                     struct error *error)
{
    if (!http->listen)
        http->listen = file->http.listen;
    if (!http->certificate_path)
        http->certificate_path = file->http.certificate_path;
    if (!http->key_path)
        http->key_path = file->http.key_path;
    if (node_is_nothing(file->http_names) || http->name_count > 0)
        return 0;
    http->names = arena_new(arena, node_list_count(file->http_names) + 1, sizeof *http->names);
    for (uint32_t i = 0; i < node_list_count(file->http_names); i++) {
        const spate_node *name = node_list_item(file->http_names, i);
        if (http_check_name(name->text ? name->text : "", error))
            return node_blame(name, error);
        http->names[http->name_count++] = arena_text(arena, name->text);
    }
    return 0;
}

static int read_etcd(struct file *file, struct arena *arena, struct etcd_settings *etcd, struct error *error)
{
    for (uint32_t i = 0; !node_is_nothing(file->etcd_urls) && i < node_list_count(file->etcd_urls); i++) {
        const spate_node *url = node_list_item(file->etcd_urls, i);
        file->etcd.urls =
            arena_format(arena, "%s%s%s", i ? file->etcd.urls : "", i ? "," : "", url->text ? url->text : "");
        if (etcd_check_urls(file->etcd.urls, error))
            return node_blame(url, error);
    }
    etcd_settings_complete(etcd, &file->etcd);
    return 0;
}

int coordinator_config_read(const char *path, struct arena *arena, struct coordinator_config *config,
                            struct error *error)
{
    struct option_reader reader = {.arena = arena};
    struct file file = {0};
    spate_node *root;
    if (document_read(path, arena, &root, error) ||
        options_read(&reader, root, root, file_keys, &file, error) || check_addresses(root, &file, error) ||
        read_scale(file.scale, &config->scale, error) ||
        read_provision(&reader, file.provision, config, error) ||
        read_trust(file.trust, arena, &config->trusted, error) ||
        read_etcd(&file, arena, &config->etcd, error) || read_http(&file, arena, &config->http, error) ||
        read_access(&reader, file.access, config, error))
        return ERROR_INVALID;
    config->path = path;
    if (!config->folder)
        config->folder = file.folder;
    if (!config->listen)
        config->listen = file.listen;
    if (!config->advertise)
        config->advertise = file.advertise;
    if (!config->storage)
        config->storage = file.storage;
    if (!config->infrastructure_path)
        config->infrastructure_path = file.infrastructure;
    if (!config->plan_time_ns)
        config->plan_time_ns = file.plan_time_ns;
    if (!config->worker_timeout_ms)
        config->worker_timeout_ms = file.worker_timeout_ns / MILLISECOND_NS;
    return 0;
}
