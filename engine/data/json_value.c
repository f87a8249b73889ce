#include "engine/data/json_value.h"

#include "engine/data/convert.h"

json_t *json_repaired(const char *text)
{
    if (!text)
        return json_null();
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, (spate_string){text, strlen(text)});
    json_t *value = json_string(buffer_text(&repaired));
    buffer_fini(&repaired);
    return value;
}
