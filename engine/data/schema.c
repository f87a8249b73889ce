#include <string.h>

#include "engine/data/batch.h"

static const char *const type_names[TYPE_COUNT] = {
    [SPATE_INT] = "int",     [SPATE_FLOAT] = "float", [SPATE_BOOL] = "bool", [SPATE_STRING] = "string",
    [SPATE_BYTES] = "bytes", [SPATE_TIME] = "time",   [SPATE_JSON] = "json",
};

const char *spate_type_name(spate_type type)
{
    return (unsigned)type < TYPE_COUNT ? type_names[type] : "unknown";
}

bool type_from_name(const char *name, spate_type *type)
{
    for (unsigned i = 0; i < TYPE_COUNT; i++) {
        if (strcmp(name, type_names[i]) == 0) {
            *type = (spate_type)i;
            return true;
        }
    }
    return false;
}

int spate_schema_find(const spate_schema *schema, const char *name)
{
    for (uint32_t i = 0; i < schema->count; i++) {
        if (strcmp(schema->fields[i].name, name) == 0)
            return (int)i;
    }
    return -1;
}
