#include "coordinator/election/charter.h"

#include <unistd.h>

#include "coordinator/etcd/gateway.h"
#include "coordinator/etcd/messages.h"
#include "coordinator/identity.h"
#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"

#define CHARTER_KEY "charter" /* JSON */

enum {
    TRY_MS = 2000,
    PATIENCE_S = 10,
    RETRY_PAUSE_MS = 200,
    MAX_PREFIX_BYTES = 64 << 10
};

struct joining {
    const struct coordinator_config *config;
    struct gateway *gateway;
    struct keyfile own;
    char *key_path;
    bool has_key_file;
    char *place; /* the storage, without a final slash */
};

/* Takes the request. */
static int call(struct joining *joining, json_t *request, json_t **answer, struct error *error)
{
    int64_t give_up_ns = clock_steady_ns() + PATIENCE_S * SECOND_NS;
    int status;
    while ((status = gateway_call(joining->gateway, "kv/txn", request, TRY_MS, answer, error)) ==
               ERROR_FAILED &&
           clock_steady_ns() < give_up_ns)
        nanosleep(&(struct timespec){0, RETRY_PAUSE_MS * MILLISECOND_NS}, NULL);
    json_decref(request);
    return status ? (int)(error->code = ERROR_FAILED) : 0;
}

static json_t *survey(const struct etcd_settings *etcd, const char *address)
{
    char *own = string_format(ETCD_ROSTER_PREFIX "%s", address);
    json_t *operations = json_pack("[ooo]", etcd_get(etcd, CHARTER_KEY), etcd_get(etcd, own),
                                   etcd_get_range(etcd, ETCD_ROSTER_PREFIX, ETCD_ROSTER_END, 0, true));
    free(own);
    return operations;
}

/* The key file comes first, as a charter whose key nobody has would be useless. */
static int propose(struct joining *joining, struct error *error)
{
    const struct etcd_settings *etcd = &joining->config->etcd;
    if (!joining->has_key_file && keyfile_write(joining->key_path, &joining->own, error))
        return ERROR_FAILED;
    json_t *charter = json_pack("{ss ss ss}", "public_key", keyfile_cluster_id(&joining->own), "storage",
                                joining->place, "founder", joining->own.address);
    char *text = json_dumps(charter, 0);
    json_decref(charter);
    if (!text)
        return error_set(error, ERROR_INVALID, "--storage is not UTF-8");
    json_t *answer;
    int status =
        call(joining,
             etcd_transaction(json_pack("[o]", etcd_created_at(etcd, CHARTER_KEY, 0)),
                              json_pack("[o]", etcd_put(etcd, CHARTER_KEY, text, strlen(text), 0)), NULL),
             &answer, error);
    json_decref(answer);
    free(text);
    return status;
}

static bool says(const json_t *charter, const char *member, const char *expected)
{
    const char *found = json_string_value(json_object_get(charter, member));
    return found && strcmp(found, expected) == 0;
}

static int check(const struct joining *joining, const json_t *charter, struct error *error)
{
    const char *founder = json_string_value(json_object_get(charter, "founder"));
    const char *place = json_string_value(json_object_get(charter, "storage"));
    if (!founder || !place)
        return error_set(error, ERROR_INVALID, "the key '" CHARTER_KEY "' in etcd is not Spate's");
    if (!says(charter, "public_key", keyfile_cluster_id(&joining->own)))
        return error_set(error, ERROR_INVALID,
                         "etcd has a cluster whose key is not in %s; copy coordinator.key from one of its "
                         "coordinators, such as %s, or give another --etcd-prefix",
                         joining->key_path, founder);
    if (strcmp(place, joining->place) != 0)
        return error_set(error, ERROR_INVALID, "the cluster keeps its checkpoints in %s, not in %s", place,
                         joining->place);
    return 0;
}

static int take_survey(const struct joining *joining, const json_t *answer, bool *is_founder,
                       struct error *error)
{
    struct buffer text = {0};
    json_t *charter = json_loads(etcd_value_of(etcd_first_entry(answer, 0), &text), 0, NULL);
    int status = check(joining, charter, error);
    *is_founder = says(charter, "founder", joining->own.address);
    json_decref(charter);
    buffer_fini(&text);
    if (status == 0 && !etcd_first_entry(answer, 1) &&
        json_array_size(etcd_entries(answer, 2)) >= ROSTER_MAX_ADDRESSES)
        return error_set(
            error, ERROR_INVALID,
            "the cluster has %d coordinators, which is the limit; delete the key " ETCD_ROSTER_PREFIX
            "ADDRESS of a former one from etcd",
            ROSTER_MAX_ADDRESSES);
    return status;
}

static int join(struct joining *joining, bool *is_founder, struct error *error)
{
    json_t *request = etcd_transaction(NULL, survey(&joining->config->etcd, joining->own.address), NULL),
           *answer;
    int status = call(joining, json_incref(request), &answer, error);
    if (status == 0 && !etcd_first_entry(answer, 0)) {
        json_decref(answer);
        answer = NULL;
        if ((status = propose(joining, error)) == 0)
            status = call(joining, json_incref(request), &answer, error);
    }
    if (status == 0)
        status = take_survey(joining, answer, is_founder, error);
    json_decref(answer);
    json_decref(request);
    return status;
}

/* Under a mistyped prefix it would found an empty cluster with the same key and storage. */
static int check_prefix(const char *path, const char *prefix, struct error *error)
{
    struct buffer earlier = {0};
    int status = access(path, F_OK) == 0 ? file_read(path, MAX_PREFIX_BYTES, &earlier, error) : 0;
    if (status == 0 && earlier.size > 0 && strcmp(buffer_text(&earlier), prefix) != 0)
        status =
            error_set(error, ERROR_INVALID,
                      "this coordinator has served with --etcd-prefix %s; to join another cluster, remove %s",
                      buffer_text(&earlier), path);
    buffer_fini(&earlier);
    return status;
}

int charter_join(const struct coordinator_config *config, const char *address, bool *is_founder,
                 struct error *error)
{
    struct joining joining = {
        .config = config,
        .key_path = string_format("%s/" KEYFILE_OF_COORDINATOR, config->folder),
        .place = string_copy(config->storage),
    };
    for (size_t size = strlen(joining.place); size > 1 && joining.place[size - 1] == '/'; size--)
        joining.place[size - 1] = '\0';
    joining.has_key_file = access(joining.key_path, F_OK) == 0;
    int status = identity_load(config->folder, &joining.own, error);
    snprintf(joining.own.address, sizeof joining.own.address, "%s", address);
    char *prefix_path = string_format("%s/" COORDINATOR_PREFIX_FILE, config->folder);
    const char *prefix = etcd_prefix(&config->etcd);
    if (status == 0 && (status = check_prefix(prefix_path, prefix, error)) == 0 &&
        (status = gateway_new(&config->etcd, &joining.gateway, error)) == 0 &&
        (status = join(&joining, is_founder, error)) == 0)
        status = file_replace(prefix_path, prefix, strlen(prefix), 0600, error);
    free(prefix_path);
    gateway_free(joining.gateway);
    free(joining.key_path);
    free(joining.place);
    return status;
}
