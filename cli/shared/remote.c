#include "cli/shared/remote.h"

#include <unistd.h>

#include "cli/shared/registry.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"

enum {
    STARTUP_POLL_MS = 20,
    REGISTRATION_PATIENCE_MS = 1000,
    STARTUP_PATIENCE_MS = 30000
};

const struct flag remote_flags[] = {CLUSTER_FLAG(struct remote_options, cluster), {0}};
const struct flag remote_report_flags[] = {
    CLUSTER_FLAG(struct remote_options, cluster),
    JSON_FLAG(struct remote_options, json),
    {0},
};

const char *remote_named_key(const char *flag)
{
    const char *path = flag ? flag : getenv("SPATE_CLUSTER");
    return path && *path ? path : NULL;
}

/* Waits for a cluster that is still starting: after `spate up &` it takes a moment to register, and it has
 * its key once it is ready. */
static char *find_local_key(void)
{
    for (int waited_ms = 0;; waited_ms += STARTUP_POLL_MS) {
        size_t running_count;
        char *path = registry_find(&running_count);
        int patience_ms = path ? STARTUP_PATIENCE_MS : REGISTRATION_PATIENCE_MS;
        if ((path && access(path, F_OK) == 0) || waited_ms >= patience_ms) {
            if (running_count > 1)
                log_line("spate: %zu local clusters are up; using the newest, --cluster %s", running_count,
                         path);
            return path;
        }
        free(path);
        usleep(STARTUP_POLL_MS * 1000);
    }
}

int remote_read_key(const char *flag, struct keyfile *key, struct error *error)
{
    const char *named = remote_named_key(flag);
    if (named)
        return keyfile_read(named, key, error);
    char *path = find_local_key();
    if (!path)
        return error_set(error, ERROR_INVALID,
                         "no cluster: start one with `spate up`, or name a key file with --cluster FILE or "
                         "$SPATE_CLUSTER");
    int status = keyfile_read(path, key, error);
    free(path);
    return status;
}

int remote_connect(const char *flag, struct client **client, struct error *error)
{
    struct keyfile key;
    int status = remote_read_key(flag, &key, error);
    return status ? status : client_new(&key, client, error);
}

int remote_call(const char *flag, Spate__Request *request, Spate__Reply **reply, struct error *error)
{
    struct client *client;
    int status = remote_connect(flag, &client, error);
    if (status)
        return status;
    status = client_call(client, request, reply, error);
    client_free(client);
    return status;
}

int remote_await(const char *flag, Spate__Request *request, const char *topology, Spate__Reply **reply,
                 struct error *error)
{
    struct client *client;
    int status = remote_connect(flag, &client, error);
    if (status)
        return status;
    char *notice =
        string_format("Still waiting; `spate status %s` shows whether it is recovering or has blocked tasks. "
                      "Ctrl-C does not withdraw the request.",
                      topology);
    client_set_notice(client, notice);
    status = client_call(client, request, reply, error);
    client_free(client);
    free(notice);
    return status;
}

static int json_from_coordinator(const char *text, size_t size, json_t **value, struct error *error)
{
    json_error_t problem;
    *value = json_loadb(text, size, JSON_ALLOW_NUL, &problem);
    if (!*value)
        return error_set(error, ERROR_FAILED, "the coordinator's answer is not JSON: %s", problem.text);
    return 0;
}

int reply_json(const Spate__Reply *reply, json_t **value, struct error *error)
{
    const char *text = reply->json ? reply->json : "";
    return json_from_coordinator(text, strlen(text), value, error);
}

int reply_each_line(const Spate__Reply *reply, void (*visit)(void *context, const json_t *value),
                    void *context, struct error *error)
{
    for (const char *lines = reply->json ? reply->json : ""; *lines;) {
        size_t size = strcspn(lines, "\n");
        json_t *value;
        if (json_from_coordinator(lines, size, &value, error))
            return ERROR_FAILED;
        visit(context, value);
        json_decref(value);
        lines += size + strspn(lines + size, "\n");
    }
    return 0;
}

int client_ask(struct client *client, Spate__Request *request, json_t **answer, struct error *error)
{
    Spate__Reply *reply;
    int status = client_call(client, request, &reply, error);
    if (status)
        return status;
    status = reply_json(reply, answer, error);
    client_reply_free(reply);
    return status;
}

int remote_report(const struct remote_options *options, Spate__Request *request,
                  void (*print)(json_t *answer, FILE *stream), struct error *error)
{
    struct client *client;
    int status = remote_connect(options->cluster, &client, error);
    if (status)
        return status;
    json_t *answer;
    status = client_ask(client, request, &answer, error);
    client_free(client);
    if (status)
        return status;
    if (options->json)
        print_json(json_incref(answer), stdout);
    else
        print(answer, stdout);
    json_decref(answer);
    return 0;
}

const char *member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

int64_t member_int(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

double member_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

struct label member_time(const json_t *object, const char *name)
{
    const char *time = member_text(object, name);
    struct label label;
    snprintf(label.text, sizeof label.text, "%.*s%s", (int)strcspn(time, ".Z"), time, *time ? "Z" : "");
    return label;
}
