#include "engine/data/json_value.h"

#include "engine/base/memory.h"
#include "engine/data/convert.h"

json_t *json_repaired_bytes(const char *text, size_t size)
{
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, (spate_string){text, size});
    json_t *value = json_stringn(buffer_text(&repaired), repaired.size);
    buffer_fini(&repaired);
    return value;
}

json_t *json_repaired(const char *text)
{
    return text ? json_repaired_bytes(text, strlen(text)) : json_null();
}

char *json_compact(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (!text)
        memory_exhausted(0);
    return text;
}
