/* Policies and grants as JSON. */
#include <jansson.h>
#include <openssl/crypto.h>

#include "engine/base/base64.h"
#include "engine/base/memory.h"
#include "engine/data/json_value.h"
#include "engine/named/secrecy.h"

static json_t *key_json(const uint8_t key[NDN_KEY_BYTES])
{
    struct buffer text = {0};
    base64_encode(key, NDN_KEY_BYTES, &text);
    json_t *json = json_stringn(text.data, text.size);
    buffer_fini(&text);
    return json;
}

static bool key_from_json(const json_t *json, uint8_t key[NDN_KEY_BYTES])
{
    struct buffer bytes = {0};
    bool is_valid = json_is_string(json) &&
                    base64_decode(json_string_value(json), json_string_length(json), &bytes) &&
                    bytes.size == NDN_KEY_BYTES;
    if (is_valid)
        memcpy(key, bytes.data, NDN_KEY_BYTES);
    buffer_fini(&bytes);
    return is_valid;
}

json_t *stream_policy_json(const struct stream_policy *policy)
{
    json_t *readers = json_array(), *functions = json_array();
    for (size_t i = 0; i < policy->reader_count; i++)
        json_array_append_new(readers, key_json(policy->readers[i].bytes));
    for (size_t i = 0; i < policy->function_count; i++)
        json_array_append_new(functions, json_string(policy->functions[i]));
    return json_pack("{s:s, s:o, s:o}", "key_id", policy->key_id, "readers", readers, "public", functions);
}

bool stream_policy_from_json(const json_t *json, struct stream_policy *policy)
{
    *policy = (struct stream_policy){0};
    const json_t *id = json_object_get(json, "key_id"), *readers = json_object_get(json, "readers"),
                 *functions = json_object_get(json, "public");
    if (json_string_length(id) != STREAM_KEY_ID_BYTES || !json_is_array(readers) ||
        !json_is_array(functions) || json_array_size(readers) > STREAM_MAX_READERS ||
        json_array_size(functions) > STREAM_MAX_PUBLIC)
        return false;
    memcpy(policy->key_id, json_string_value(id), STREAM_KEY_ID_BYTES);
    for (size_t i = 0; i < json_array_size(readers); i++)
        if (!key_from_json(json_array_get(readers, i),
                           ARRAY_PUSH(policy->readers, policy->reader_count)->bytes))
            return false;
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const char *name = json_string_value(json_array_get(functions, i));
        if (!name)
            return false;
        *ARRAY_PUSH(policy->functions, policy->function_count) = string_copy(name);
    }
    return true;
}

void stream_policy_fini(struct stream_policy *policy)
{
    for (size_t i = 0; i < policy->function_count; i++)
        free(policy->functions[i]);
    free(policy->functions);
    free(policy->readers);
    *policy = (struct stream_policy){0};
}

bool stream_policy_has_reader(const struct stream_policy *policy, const struct ndn_key *key)
{
    for (size_t i = 0; i < policy->reader_count; i++)
        if (ndn_key_equals(&policy->readers[i], key))
            return true;
    return false;
}

bool stream_policy_has_function(const struct stream_policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->function_count; i++)
        if (strcmp(policy->functions[i], name) == 0)
            return true;
    return false;
}

void grant_append(struct buffer *text, const struct grant *grant)
{
    json_t *json = stream_policy_json(&grant->policy);
    json_object_set_new(json, "key", key_json(grant->key));
    char *compact = json_compact(json);
    buffer_append_text(text, compact);
    free(compact);
    json_decref(json);
}

bool grant_parse(spate_string text, struct grant *grant)
{
    json_t *json = json_loadb(text.data, text.size, 0, NULL);
    bool is_valid = stream_policy_from_json(json, &grant->policy) &&
                    key_from_json(json_object_get(json, "key"), grant->key);
    json_decref(json);
    return is_valid;
}

void grant_fini(struct grant *grant)
{
    OPENSSL_cleanse(grant->key, sizeof grant->key);
    stream_policy_fini(&grant->policy);
}
