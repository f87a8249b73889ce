#include "coordinator/scheduler/trust.h"

#include <string.h>

#include "engine/base/member_name.h"
#include "engine/topology/place.h"

bool trust_is_stated(const struct infrastructure *infrastructure)
{
    bool is_stated = false;
    for (uint32_t i = 0; i < infrastructure->node_count; i++)
        is_stated |= offers_find(&infrastructure->nodes[i].offers, PLACE_TRUST) != NULL;
    for (uint32_t i = 0; i < infrastructure->node_config_count; i++)
        is_stated |= offers_find(&infrastructure->node_configs[i].offers, PLACE_TRUST) != NULL;
    return is_stated;
}

int trust_check(const struct infrastructure *file, struct trusted_names trusted, struct error *error)
{
    if (trusted.count > INFRASTRUCTURE_MAX_NODES)
        return error_set(error, ERROR_INVALID, "at most %d workers can be trusted", INFRASTRUCTURE_MAX_NODES);
    if (file && trusted.count > 0 && trust_is_stated(file))
        return error_set(error, ERROR_INVALID,
                         "the infrastructure file says which nodes are trusted, so --trust cannot");
    for (size_t i = 0; i < trusted.count; i++) {
        if (member_name_check(trusted.names[i], error) != 0)
            return ERROR_INVALID;
        if (file && infrastructure_find_node(file, trusted.names[i]) == INFRASTRUCTURE_NONE)
            return error_set(error, ERROR_INVALID,
                             "--trust names '%s', which is not in the infrastructure file", trusted.names[i]);
    }
    return 0;
}

bool trust_names(struct trusted_names trusted, const char *name)
{
    for (size_t i = 0; i < trusted.count; i++) {
        if (strcmp(trusted.names[i], name) == 0)
            return true;
    }
    return false;
}

void trust_settle(struct infrastructure *infrastructure, struct trusted_names trusted)
{
    struct node *nodes = arena_new(&infrastructure->arena, infrastructure->node_count + 1, sizeof *nodes);
    for (uint32_t i = 0; i < infrastructure->node_count; i++) {
        nodes[i] = infrastructure->nodes[i];
        struct offers *offers = &nodes[i].offers;
        if (offers_find(offers, PLACE_TRUST))
            continue;
        struct offer *items = arena_new(&infrastructure->arena, offers->count + 1, sizeof *items);
        for (uint32_t at = 0; at < offers->count; at++)
            items[at] = offers->items[at];
        items[offers->count++] = (struct offer){
            PLACE_TRUST, trust_names(trusted, nodes[i].name) ? PLACE_TRUSTED : PLACE_UNTRUSTED};
        offers->items = items;
    }
    infrastructure->nodes = nodes;
}

bool trust_is_offered(const struct infrastructure *infrastructure, uint32_t node)
{
    const struct node *host = &infrastructure->nodes[node];
    for (uint32_t i = 0; i < infrastructure->node_config_count; i++) {
        const char *value = offers_find(&infrastructure->node_configs[i].offers, PLACE_TRUST);
        value = value ? value : offers_find(&host->offers, PLACE_TRUST);
        if ((host->configs >> i & 1) && value && strcmp(value, PLACE_TRUSTED) == 0)
            return true;
    }
    return false;
}

void trust_explain(const struct infrastructure *infrastructure, const Spate__Graph *graph, uint32_t stage,
                   struct error *reason)
{
    if (!graph->stages[stage]->is_protected)
        return;
    bool is_any_trusted = false;
    for (uint32_t i = 0; i < infrastructure->node_count && !is_any_trusted; i++)
        is_any_trusted = trust_is_offered(infrastructure, i);
    error_append(reason, "; it " PLACE_PROTECTED_REASON ", so only a trusted worker will do: %s",
                 is_any_trusted ? "start or use one, or trust another" : "trust one");
    error_append(reason, " with `offers: {trust: trusted}` in the infrastructure file, or without a file "
                         "with `spate coordinator --trust WORKER`");
}
