#include "engine/config/node.h"

#include <stdio.h>
#include <string.h>

spate_node_kind spate_node_kind_of(const spate_node *node)
{
    return node->kind;
}

const char *spate_node_text(const spate_node *node)
{
    return node ? node->text : NULL;
}

bool spate_node_was_quoted(const spate_node *node)
{
    return node && node->quoted;
}

uint32_t spate_node_count(const spate_node *node)
{
    return node ? node->count : 0;
}

const spate_node *spate_node_at(const spate_node *node, uint32_t index)
{
    return index < spate_node_count(node) ? node->items[index] : NULL;
}

const spate_node *spate_node_key_at(const spate_node *map, uint32_t index)
{
    return index < spate_node_count(map) && map->kind == SPATE_NODE_MAP ? map->keys[index] : NULL;
}

const spate_node *spate_node_find(const spate_node *map, const char *key)
{
    for (uint32_t i = 0; map && map->kind == SPATE_NODE_MAP && i < map->count; i++) {
        if (strcmp(map->keys[i]->text, key) == 0)
            return map->items[i];
    }
    return NULL;
}

void node_prefix_error(const spate_node *node, struct error *error)
{
    error_prefix(error, "%s:%u", node->file, node->line);
    if (error)
        error->code = ERROR_INVALID;
}

void node_format_error(const spate_node *node, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vformat(error, ERROR_INVALID, format, arguments);
    va_end(arguments);
    node_prefix_error(node, error);
}

const char *node_kind_name(const spate_node *node)
{
    if (node->kind == SPATE_NODE_TEXT)
        return node->blank ? "nothing" : "text";
    return node->kind == SPATE_NODE_LIST ? "a list" : "a map";
}

bool node_is_nothing(const spate_node *node)
{
    if (!node || node->blank)
        return true;
    return node->text && !node->quoted && (strcmp(node->text, "null") == 0 || strcmp(node->text, "~") == 0);
}

const char *path_within(const char *folder, const char *path, struct arena *arena)
{
    if (path[0] == '/')
        return path;
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    size_t folder_size = strlen(folder), size = folder_size + strlen(path) + 2;
    char *joined = arena_new(arena, size, 1);
    snprintf(joined, size, "%s%s%s", folder, folder_size && folder[folder_size - 1] == '/' ? "" : "/", path);
    return joined;
}

const char *node_path(const spate_node *node, struct arena *arena)
{
    if (strcmp(node->text, "-") == 0 || (node->unresolved && strncmp(node->pattern, "${", 2) == 0))
        return node->text;
    return path_within(node->folder, node->text, arena);
}
