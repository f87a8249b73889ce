#include "operators/named/key_files.h"

#include "engine/config/node.h"
#include "engine/topology/place.h"
#include "engine/topology/shipping.h"

static int plan_key(spate_plan *plan, const spate_node *file, struct ndn_key *key, struct arena *arena)
{
    if (!spate_node_text(file) || !*file->text || file->pattern)
        return spate_plan_error(plan, file, "expected the path of a public key, with no ${env:NAME}");
    const char *path = node_path(file, arena);
    struct error error;
    if (plan_find_shipped(plan, path) != SHIPPED_FILE)
        return spate_plan_error(plan, file, "there is no file %s", path);
    return ndn_key_read(key, plan_ship(plan, path), &error)
               ? spate_plan_error(plan, file, "%s", error.message)
               : SPATE_OK;
}

int key_files_plan(spate_plan *plan, const spate_node *paths, size_t most, struct key_list *list)
{
    list->count = paths ? node_list_count(paths) : 0;
    if (paths && (list->count == 0 || list->count > most))
        return spate_plan_error(plan, paths, "list 1 to %zu files of public keys", most);
    list->keys = spate_plan_alloc(plan, (list->count + 1) * sizeof *list->keys);
    struct arena arena = {0};
    int status = SPATE_OK;
    for (uint32_t i = 0; i < list->count && status == SPATE_OK; i++)
        status = plan_key(plan, node_list_item(paths, i), &list->keys[i], &arena);
    arena_fini(&arena);
    return status;
}
