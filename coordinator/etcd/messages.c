#include "coordinator/etcd/messages.h"

#include <inttypes.h>

#include "engine/base/base64.h"
#include "engine/base/memory.h"

static json_t *from_bytes(const void *bytes, size_t size)
{
    struct buffer text = {0};
    base64_encode(bytes, size, &text);
    json_t *string = json_stringn_nocheck(text.data, text.size);
    buffer_fini(&text);
    return string;
}

static json_t *from_key(const struct etcd_settings *settings, const char *key)
{
    char *whole = string_format("%s%s", etcd_prefix(settings), key);
    json_t *string = from_bytes(whole, strlen(whole));
    free(whole);
    return string;
}

json_t *etcd_from_number(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

json_t *etcd_put(const struct etcd_settings *settings, const char *key, const void *bytes, size_t size,
                 int64_t lease)
{
    return json_pack("{s{so so so}}", "request_put", "key", from_key(settings, key), "value",
                     from_bytes(bytes, size), "lease", etcd_from_number(lease));
}

json_t *etcd_get(const struct etcd_settings *settings, const char *key)
{
    return json_pack("{s{so}}", "request_range", "key", from_key(settings, key));
}

json_t *etcd_delete(const struct etcd_settings *settings, const char *key)
{
    return json_pack("{s{so}}", "request_delete_range", "key", from_key(settings, key));
}

json_t *etcd_get_range(const struct etcd_settings *settings, const char *first, const char *end, int limit,
                       bool is_keys_only)
{
    return json_pack("{s{so so so sb}}", "request_range", "key", from_key(settings, first), "range_end",
                     from_key(settings, end), "limit", etcd_from_number(limit), "keys_only", is_keys_only);
}

json_t *etcd_delete_range(const struct etcd_settings *settings, const char *first, const char *end)
{
    return json_pack("{s{so so}}", "request_delete_range", "key", from_key(settings, first), "range_end",
                     from_key(settings, end));
}

json_t *etcd_created_at(const struct etcd_settings *settings, const char *key, int64_t revision)
{
    return json_pack("{so ss so}", "key", from_key(settings, key), "target", "CREATE", "create_revision",
                     etcd_from_number(revision));
}

json_t *etcd_changed_at(const struct etcd_settings *settings, const char *key, int64_t revision)
{
    return json_pack("{so ss so}", "key", from_key(settings, key), "target", "MOD", "mod_revision",
                     etcd_from_number(revision));
}

json_t *etcd_transaction(json_t *conditions, json_t *then, json_t *otherwise)
{
    return json_pack("{so* so* so*}", "compare", conditions, "success", then, "failure", otherwise);
}

int64_t etcd_number(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? strtoll(text, NULL, 10) : 0;
}

int64_t etcd_revision(const json_t *answer)
{
    return etcd_number(json_object_get(answer, "header"), "revision");
}

bool etcd_has_succeeded(const json_t *answer)
{
    return json_is_true(json_object_get(answer, "succeeded"));
}

const json_t *etcd_entries(const json_t *answer, size_t index)
{
    const json_t *response = json_array_get(json_object_get(answer, "responses"), index);
    return json_object_get(json_object_get(response, "response_range"), "kvs");
}

const json_t *etcd_first_entry(const json_t *answer, size_t index)
{
    return json_array_get(etcd_entries(answer, index), 0);
}

static const char *decode(const json_t *text, struct buffer *bytes)
{
    bytes->size = 0;
    if (json_is_string(text) && !base64_decode(json_string_value(text), json_string_length(text), bytes))
        bytes->size = 0;
    return buffer_text(bytes);
}

const char *etcd_key_of(const struct etcd_settings *settings, const json_t *entry, struct buffer *key)
{
    decode(json_object_get(entry, "key"), key);
    buffer_consume(key, MIN_OF(key->size, strlen(etcd_prefix(settings))));
    return buffer_text(key);
}

const char *etcd_value_of(const json_t *entry, struct buffer *value)
{
    return decode(json_object_get(entry, "value"), value);
}
