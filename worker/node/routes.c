/* Routes by name. The coordinator's lead to streams, and to nodes under the names of their keys. */
#include "worker/node/internal.h"

static struct neighbour *provide_neighbour(struct station *station, const struct address *address)
{
    char text[ADDRESS_TEXT_BYTES];
    address_format(address, text);
    struct table_item *item = item_table_find(&station->neighbour_table, spate_text(text));
    if (item)
        return CONTAINER_OF(item, struct neighbour, item);
    struct neighbour *neighbour = memory_new(1, sizeof *neighbour);
    memcpy(neighbour->text, text, sizeof text);
    neighbour->address = *address;
    ring_init(&neighbour->link);
    ring_append(&station->neighbours, &neighbour->link);
    item_table_add(&station->neighbour_table, &neighbour->item, spate_text(neighbour->text));
    return neighbour;
}

static struct item_table *table_of(struct station *station, const char *worker)
{
    return worker ? &station->cluster_routes : &station->static_routes;
}

static bool add_route(struct station *station, spate_string prefix, struct neighbour *neighbour,
                      const char *worker)
{
    if (item_table_find(table_of(station, worker), prefix))
        return false;
    struct route *route = memory_new(1, sizeof *route + prefix.size);
    route->neighbour = neighbour;
    route->worker = worker;
    memcpy(route->prefix, prefix.data, prefix.size);
    ring_init(&route->link);
    ring_append(&station->routes, &route->link);
    item_table_add(table_of(station, worker), &route->item, spate_bytes(route->prefix, prefix.size));
    return true;
}

int routes_add_static(struct station *station, const char *text, struct error *error)
{
    const char *equals = strrchr(text, '=');
    struct buffer prefix = {0};
    struct address address;
    int status = 0;
    if (!equals)
        status = error_set(error, ERROR_INVALID, "write it as PREFIX=HOST:PORT");
    else if (station->static_routes.count == MAX_STATIC_ROUTES)
        status =
            error_set(error, ERROR_INVALID, "a node has at most %d routes of its own", MAX_STATIC_ROUTES);
    else if (name_from_uri(spate_bytes(text, (size_t)(equals - text)), &prefix, error) ||
             address_parse(equals + 1, &address, error))
        status = ERROR_INVALID;
    else if (!add_route(station, buffer_view(&prefix), provide_neighbour(station, &address), NULL))
        status = error_set(error, ERROR_INVALID, "that prefix has a route already");
    buffer_fini(&prefix);
    if (status)
        error_prefix(error, "--ndn-route %s", text);
    return status;
}

static void remove_routes(struct station *station, bool keeps_static)
{
    struct ring routes;
    ring_move(&station->routes, &routes);
    for (struct ring *link; (link = ring_take(&routes));) {
        struct route *route = CONTAINER_OF(link, struct route, link);
        if (keeps_static && !route->worker) {
            ring_append(&station->routes, link);
        } else {
            item_table_remove(table_of(station, route->worker), &route->item);
            free(route);
        }
    }
}

static void remove_unrouted_neighbours(struct station *station)
{
    for (struct ring *link = station->routes.next; link != &station->routes; link = link->next) {
        struct route *route = CONTAINER_OF(link, struct route, link);
        if (route->neighbour)
            route->neighbour->is_routed = true;
    }
    struct ring neighbours;
    ring_move(&station->neighbours, &neighbours);
    for (struct ring *link; (link = ring_take(&neighbours));) {
        struct neighbour *neighbour = CONTAINER_OF(link, struct neighbour, link);
        if (neighbour->is_routed) {
            neighbour->is_routed = false;
            ring_append(&station->neighbours, link);
            continue;
        }
        if (neighbour->face)
            face_close(neighbour->face, "it has left the cluster");
        item_table_remove(&station->neighbour_table, &neighbour->item);
        free(neighbour);
    }
}

static bool key_of(const Spate__Directory__Node *node, struct ndn_key *key)
{
    if (node->key.len == NDN_KEY_BYTES)
        memcpy(key->bytes, node->key.data, NDN_KEY_BYTES);
    return node->key.len == NDN_KEY_BYTES;
}

static const Spate__Directory__Node *find_node(const struct station *station, const char *worker)
{
    for (size_t i = 0; station->directory && i < station->directory->n_nodes; i++)
        if (strcmp(station->directory->nodes[i]->worker, worker) == 0)
            return station->directory->nodes[i];
    return NULL;
}

static struct neighbour *next_hop(struct station *station, const Spate__Directory__Node *node)
{
    struct address address;
    return node && node->next_hop && address_parse(node->next_hop, &address, NULL) == 0
               ? provide_neighbour(station, &address)
               : NULL;
}

void routes_follow_directory(struct station *station)
{
    const Spate__Directory *directory = station->directory;
    remove_routes(station, true);
    for (size_t i = 0; i < directory->n_nodes; i++) {
        struct ndn_key key;
        if (key_of(directory->nodes[i], &key)) {
            struct ndn_key_name name = ndn_key_name(&key);
            add_route(station, ndn_key_name_view(&name), next_hop(station, directory->nodes[i]),
                      directory->nodes[i]->worker);
        }
    }
    struct buffer name = {0};
    for (size_t i = 0; i < directory->n_streams; i++, name.size = 0) {
        const Spate__Directory__Stream *stream = directory->streams[i];
        if (strcmp(stream->worker, station->worker) != 0 &&
            !name_from_uri(spate_text(stream->name), &name, NULL))
            add_route(station, buffer_view(&name), next_hop(station, find_node(station, stream->worker)),
                      stream->worker);
    }
    buffer_fini(&name);
    remove_unrouted_neighbours(station);
}

void routes_fini(struct station *station)
{
    remove_routes(station, false);
    remove_unrouted_neighbours(station);
    item_table_fini(&station->static_routes);
    item_table_fini(&station->cluster_routes);
    item_table_fini(&station->neighbour_table);
}

static const struct route *find_route(const struct item_table *table, spate_string prefix)
{
    struct table_item *item = item_table_find(table, prefix);
    return item ? CONTAINER_OF(item, struct route, item) : NULL;
}

/* The coordinator's routes are for whole names, so that a stream hides none that is named below it. */
const struct route *route_for_name(const struct station *station, spate_string name)
{
    struct query query;
    query_parse(name, &query);
    const struct route *found = find_route(&station->cluster_routes, query.prefix);
    if (!found && name.size > NDN_KEY_NAME_BYTES && name_has_prefix(name, spate_text(NDN_KEY_NAME_START)))
        found = find_route(&station->cluster_routes, spate_bytes(name.data, NDN_KEY_NAME_BYTES));
    spate_string rest = name;
    struct tlv component;
    do {
        const struct route *route =
            find_route(&station->static_routes, spate_bytes(name.data, name.size - rest.size));
        if (route && (!found || route->item.key.size > found->item.key.size))
            found = route;
    } while (tlv_take(&rest, &component));
    return found;
}

const struct route *route_to_worker(const struct station *station, const char *worker)
{
    const Spate__Directory__Node *node = find_node(station, worker);
    struct ndn_key key;
    if (!node || !key_of(node, &key))
        return NULL;
    struct ndn_key_name name = ndn_key_name(&key);
    return find_route(&station->cluster_routes, ndn_key_name_view(&name));
}

bool is_signed_in_cluster(const struct station *station, const struct data *data)
{
    const struct route *route = find_route(&station->cluster_routes, data->signature.key_name);
    const Spate__Directory__Node *node = route ? find_node(station, route->worker) : NULL;
    struct ndn_key key;
    return node && key_of(node, &key) && data_verify(data, &key);
}
