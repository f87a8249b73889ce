#include "engine/net/keyfile.h"

#include <stdio.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"

enum {
    MAX_FILE_BYTES = 64 << 10
};

static const char *const ROLE_NAMES[] = {
    [ROLE_ADMIN] = "admin",
    [ROLE_VIEWER] = "viewer",
    [ROLE_WORKER] = "worker",
    [ROLE_COORDINATOR] = "coordinator",
};

const char *role_name(enum role role)
{
    return ROLE_NAMES[role];
}

int role_parse(const char *name, enum role *role, struct error *error)
{
    for (*role = ROLE_ADMIN; *role < ROLE_COORDINATOR; ++*role)
        if (strcmp(name, ROLE_NAMES[*role]) == 0)
            return 0;
    return error_set(error, ERROR_INVALID, "unknown role '%s'; the roles are worker, admin and viewer", name);
}

int keyfile_make(const struct keyfile *inviter, const char *name, enum role role, struct keyfile *key,
                 struct error *error)
{
    if (member_name_check(name, error) != 0)
        return ERROR_INVALID;
    *key = *inviter;
    key->role = role;
    *key->first_key = '\0';
    snprintf(key->name, sizeof key->name, "%s", name);
    return curve_pair_generate(&key->pair, error);
}

bool keyfile_has_same_keys(const struct keyfile *one, const struct keyfile *other)
{
    return strcmp(one->pair.public_key, other->pair.public_key) == 0 &&
           strcmp(one->coordinator_key, other->coordinator_key) == 0 &&
           strcmp(one->next_coordinator_key, other->next_coordinator_key) == 0;
}

static int get_text(const json_t *object, const char *field, char *text, size_t capacity, struct error *error)
{
    const char *value = json_string_value(json_object_get(object, field));
    if (!value)
        return error_set(error, ERROR_INVALID, "it lacks \"%s\"", field);
    if (strlen(value) >= capacity)
        return error_set(error, ERROR_INVALID, "\"%s\" is too long", field);
    memcpy(text, value, strlen(value) + 1);
    return 0;
}

static int get_optional_key(const json_t *object, const char *field, char *key, struct error *error)
{
    if (!json_object_get(object, field))
        return 0;
    if (get_text(object, field, key, CURVE_KEY_TEXT_BYTES, NULL) || !curve_key_is_valid(key))
        return error_set(error, ERROR_INVALID, "\"%s\" is not a CURVE key", field);
    return 0;
}

static int get_coordinators(const json_t *list, struct roster *roster, struct error *error)
{
    bool is_valid = !list || json_is_array(list);
    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        const char *address = json_string_value(json_array_get(list, i));
        is_valid = address && roster_add(roster, address);
    }
    if (!is_valid)
        return error_set(error, ERROR_INVALID, "\"coordinators\" is not a list of at most %d HOST:PORT",
                         ROSTER_MAX_ADDRESSES);
    return 0;
}

static int get_fields(const json_t *object, struct keyfile *key, struct error *error)
{
    json_int_t version = json_integer_value(json_object_get(object, "version"));
    if (version < 1)
        return error_set(error, ERROR_INVALID, "it lacks \"version\"");
    if (version > KEYFILE_VERSION)
        return error_set(error, ERROR_INVALID, "it has version %lld, and this Spate reads up to version %d",
                         version, KEYFILE_VERSION);

    char role[16];
    struct address address;
    if (get_text(object, "name", key->name, sizeof key->name, error) ||
        get_text(object, "role", role, sizeof role, error) ||
        get_text(object, "address", key->address, sizeof key->address, error) ||
        get_text(object, "coordinator_key", key->coordinator_key, CURVE_KEY_TEXT_BYTES, error) ||
        get_text(object, "public_key", key->pair.public_key, CURVE_KEY_TEXT_BYTES, error) ||
        get_text(object, "secret_key", key->pair.secret_key, CURVE_KEY_TEXT_BYTES, error) ||
        member_name_check(key->name, error) || address_parse(key->address, &address, error) ||
        get_optional_key(object, "next_coordinator_key", key->next_coordinator_key, error) ||
        get_optional_key(object, "first_key", key->first_key, error) ||
        get_coordinators(json_object_get(object, "coordinators"), &key->coordinators, error))
        return ERROR_INVALID;
    key->role = ROLE_COORDINATOR;
    if (strcmp(role, role_name(ROLE_COORDINATOR)) != 0 && role_parse(role, &key->role, error) != 0)
        return ERROR_INVALID;
    if (!curve_key_is_valid(key->coordinator_key))
        return error_set(error, ERROR_INVALID, "\"coordinator_key\" is not a CURVE key");
    if (!curve_pair_is_valid(&key->pair))
        return error_set(error, ERROR_INVALID, "\"public_key\" and \"secret_key\" are not a CURVE key pair");
    return 0;
}

static int parse(struct buffer *content, struct keyfile *key, struct error *error)
{
    json_error_t problem;
    json_t *object = json_loadb(buffer_text(content), content->size, JSON_REJECT_DUPLICATES, &problem);
    if (!object) /* Jansson's own message may quote the secret key */
        return error_set(error, ERROR_INVALID, "line %d is not valid JSON", problem.line);
    int status = get_fields(object, key, error);
    json_decref(object);
    return status;
}

int keyfile_read(const char *path, struct keyfile *key, struct error *error)
{
    *key = (struct keyfile){0};
    struct buffer content = {0};
    int status = file_read(path, MAX_FILE_BYTES, &content, error);
    if (status == 0 && (status = parse(&content, key, error)) != 0)
        error_prefix(error, "cannot use %s as a key file", path);
    buffer_fini(&content);
    if (status != 0 && error)
        error->code = ERROR_INVALID;
    return status != 0 ? ERROR_INVALID : 0;
}

json_t *keyfile_json(const struct keyfile *key)
{
    json_t *coordinators = key->coordinators.count > 0 ? json_array() : NULL;
    for (size_t i = 0; i < key->coordinators.count; i++)
        json_array_append_new(coordinators, json_string(key->coordinators.addresses[i]));
    return json_pack("{si ss ss ss so* ss ss* ss* ss ss}", "version", KEYFILE_VERSION, "name", key->name,
                     "role", role_name(key->role), "address", key->address, "coordinators", coordinators,
                     "coordinator_key", key->coordinator_key, "next_coordinator_key",
                     *key->next_coordinator_key ? key->next_coordinator_key : NULL, "first_key",
                     *key->first_key ? key->first_key : NULL, "public_key", key->pair.public_key,
                     "secret_key", key->pair.secret_key);
}

int keyfile_write(const char *path, const struct keyfile *key, struct error *error)
{
    json_t *object = keyfile_json(key);
    char *json = json_dumps(object, JSON_INDENT(2));
    json_decref(object);
    if (!json)
        return error_set(error, ERROR_INVALID, "cannot write %s: its fields are not UTF-8", path);
    char *text = string_format("%s\n", json);
    int status = file_replace(path, text, strlen(text), 0600, error);
    free(text);
    free(json);
    return status;
}
