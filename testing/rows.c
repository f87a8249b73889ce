/* Reads the rows that a test writes out, such as "word: tide, n: 1". */
#include "engine/config/document.h"
#include "engine/config/fields.h"
#include "engine/data/convert.h"
#include "engine/data/json.h"
#include "testing/internal.h"

/* Returns NULL, or what is wrong. */
static const char *set_value(spate_column *column, uint32_t row, const spate_node *node)
{
    if (!node || (node->kind == SPATE_NODE_TEXT && !node->quoted && node_is_nothing(node))) {
        spate_column_set_null(column, row);
        return NULL;
    }
    if (node->kind != SPATE_NODE_TEXT)
        return "needs quotes around it";
    spate_string text = spate_text(node->text);
    if (spate_type_has_text(column->type)) {
        spate_column_set_string(column, row, text);
        return column->type == SPATE_JSON && !json_is_valid(text) ? "is not valid JSON" : NULL;
    }
    if (column->type == SPATE_FLOAT)
        return parse_float(text, &column->floats[row]);
    if (column->type == SPATE_BOOL)
        return parse_bool(text, (bool *)&column->bools[row]);
    if (column->type == SPATE_TIME)
        return parse_time(text, &column->ints[row]);
    return parse_int(text, &column->ints[row]);
}

static int set_values(const spate_node *map, const spate_schema *schema, spate_batch *batch, bool *is_named,
                      struct error *error)
{
    for (uint32_t i = 0; i < map->count; i++) {
        if (spate_schema_find(schema, map->keys[i]->text) < 0) {
            error_format(error, ERROR_INVALID, "there is no field '%s'", map->keys[i]->text);
            fields_suggest(schema, map->keys[i]->text, error);
            return ERROR_INVALID;
        }
    }
    for (uint32_t i = 0; i < schema->count; i++) {
        const spate_node *node = spate_node_find(map, schema->fields[i].name);
        const char *problem = set_value(batch->columns[i], batch->rows, node);
        if (problem)
            return error_set(error, ERROR_INVALID, "the value of '%s' %s", schema->fields[i].name, problem);
        if (is_named)
            is_named[i] = node != NULL;
    }
    batch->rows++;
    return 0;
}

int test_parse_row(const char *text, const spate_schema *schema, spate_batch *batch, bool *is_named,
                   struct error *error)
{
    struct arena arena = {0};
    spate_node *map;
    int status =
        document_parse("row", "/", spate_text(arena_format(&arena, "{%s}", text)), &arena, &map, error);
    if (status == 0)
        status = set_values(map, schema, batch, is_named, error);
    if (status)
        error_prefix(error, "in the row \"%.200s\"", text);
    arena_fini(&arena);
    return status;
}
