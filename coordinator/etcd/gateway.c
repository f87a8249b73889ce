#include "coordinator/etcd/gateway.h"

#include "engine/base/curl.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"

enum {
    MAX_ANSWER_BYTES = 256 << 20,
    MAX_PASSWORD_BYTES = 4096,
    MIN_LOGIN_TIMEOUT_MS = 2000 /* etcd hashes the password slowly, on purpose */
};

/* Of gRPC. */
enum {
    CODE_UNAUTHENTICATED = 16
};

struct gateway {
    const struct etcd_settings *settings;
    char *urls[ETCD_MAX_ENDPOINTS];
    size_t url_count, current;
    CURL *handle;
    struct buffer password;
    struct curl_slist *headers;
    bool has_token;
    struct buffer body;
    char problem[CURL_ERROR_SIZE];
};

#define SET(option, value) libcurl.curl_easy_setopt(gateway->handle, CURLOPT_##option, value)

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *body = context;
    if (body->size + size * count > MAX_ANSWER_BYTES)
        return 0;
    buffer_append(body, bytes, size * count);
    return size * count;
}

static void set_token(struct gateway *gateway, const char *token)
{
    libcurl.curl_slist_free_all(gateway->headers);
    gateway->headers = libcurl.curl_slist_append(NULL, "Expect:"); /* it would cost a round trip */
    if (token) {
        char *line = string_format("Authorization: %s", token);
        gateway->headers = libcurl.curl_slist_append(gateway->headers, line);
        free(line);
    }
    gateway->has_token = token != NULL;
    SET(HTTPHEADER, gateway->headers);
}

static void configure(struct gateway *gateway)
{
    const struct etcd_settings *settings = gateway->settings;
    SET(NOSIGNAL, 1L);
    SET(PROXY, "");
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1); /* so that a timeout closes the connection */
    SET(WRITEFUNCTION, take_body);
    SET(WRITEDATA, &gateway->body);
    SET(ERRORBUFFER, gateway->problem);
    SET(SSLCERT, settings->certificate_path);
    SET(SSLKEY, settings->key_path);
    if (settings->ca_path) {
        SET(CAINFO, settings->ca_path);
        SET(CAPATH, NULL);
    }
    set_token(gateway, NULL);
}

static void split_urls(struct gateway *gateway)
{
    for (const char *url = gateway->settings->urls; *url; url += *url == ',') {
        size_t size = strcspn(url, ",");
        gateway->urls[gateway->url_count++] = string_format("%.*s", (int)size - (url[size - 1] == '/'), url);
        url += size;
    }
}

static int read_password(const char *path, struct buffer *password, struct error *error)
{
    if (file_read(path, MAX_PASSWORD_BYTES, password, error))
        return ERROR_FAILED;
    password->size = strcspn(buffer_text(password), "\r\n");
    json_t *text = json_string(buffer_text(password));
    json_decref(text);
    return text ? 0 : error_set(error, ERROR_INVALID, "the password in %s is not UTF-8", path);
}

int gateway_new(const struct etcd_settings *settings, struct gateway **result, struct error *error)
{
    if (libcurl_load(error))
        return ERROR_FAILED;
    struct gateway *gateway = memory_new(1, sizeof *gateway);
    gateway->settings = settings;
    if (!(gateway->handle = libcurl.curl_easy_init()))
        memory_exhausted(0);
    split_urls(gateway);
    configure(gateway);
    int status = settings->user ? read_password(settings->password_path, &gateway->password, error) : 0;
    if (status != 0)
        gateway_free(gateway);
    else
        *result = gateway;
    return status;
}

void gateway_free(struct gateway *gateway)
{
    if (!gateway)
        return;
    libcurl.curl_easy_cleanup(gateway->handle);
    libcurl.curl_slist_free_all(gateway->headers);
    for (size_t i = 0; i < gateway->url_count; i++)
        free(gateway->urls[i]);
    buffer_fini(&gateway->password);
    buffer_fini(&gateway->body);
    free(gateway);
}

static int transfer(struct gateway *gateway, const char *method, const json_t *request, int64_t timeout_ms,
                    struct error *error)
{
    char *url = string_format("%s/v3/%s", gateway->urls[gateway->current], method);
    char *text = json_dumps(request, JSON_COMPACT);
    gateway->body.size = 0;
    *gateway->problem = '\0';
    SET(URL, url);
    SET(POSTFIELDS, text ? text : "");
    SET(TIMEOUT_MS, (long)MAX_OF(timeout_ms, 1));
    CURLcode code = libcurl.curl_easy_perform(gateway->handle);
    free(text);
    free(url);
    if (code == CURLE_OK)
        return 0;
    return error_set(error, ERROR_FAILED, "%s",
                     *gateway->problem ? gateway->problem : libcurl.curl_easy_strerror(code));
}

static int explain_failure(struct gateway *gateway, long http_status, const json_t *answer,
                           struct error *error)
{
    /* A streaming method, as the renewal of a lease is, wraps its failure. */
    const json_t *wrapped = json_object_get(answer, "error");
    const json_t *failure = json_is_object(wrapped) ? wrapped : answer;
    const char *message = json_string_value(json_object_get(failure, "message"));
    if (!message) {
        struct buffer shown = {0};
        buffer_append_printable(&shown, buffer_text(&gateway->body),
                                MIN_OF(strcspn(buffer_text(&gateway->body), "\n"), 200));
        error_format(error, ERROR_FAILED, "HTTP status %ld: %s", http_status, buffer_text(&shown));
        buffer_fini(&shown);
        return ERROR_FAILED;
    }
    json_int_t code = json_integer_value(json_object_get(failure, "code"));
    bool is_token_stale =
        gateway->has_token && (code == CODE_UNAUTHENTICATED || strstr(message, "auth store"));
    if (is_token_stale)
        set_token(gateway, NULL);
    bool is_refusal = http_status / 100 == 4 && http_status != 408 && !is_token_stale &&
                      !strstr(message, "too many requests");
    return is_refusal ? error_set(error, ERROR_INVALID, "%s", message)
                      : error_set(error, ERROR_FAILED, "%s", message);
}

static int post(struct gateway *gateway, const char *method, const json_t *request, int64_t timeout_ms,
                json_t **answer, struct error *error)
{
    if (transfer(gateway, method, request, timeout_ms, error))
        return ERROR_FAILED;
    long http_status = 0;
    libcurl.curl_easy_getinfo(gateway->handle, CURLINFO_RESPONSE_CODE, &http_status);
    json_t *parsed =
        json_loadb(buffer_text(&gateway->body), gateway->body.size, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *result = json_object_get(parsed, "result") ? json_object_get(parsed, "result") : parsed;
    int status = 0;
    if (http_status == 200 && json_object_get(result, "header"))
        *answer = json_incref(result);
    else
        status = explain_failure(gateway, http_status, parsed, error);
    json_decref(parsed);
    buffer_fini(&gateway->body);
    return status;
}

static int log_in(struct gateway *gateway, int64_t timeout_ms, struct error *error)
{
    json_t *answer = NULL;
    json_t *request =
        json_pack("{ss ss}", "name", gateway->settings->user, "password", buffer_text(&gateway->password));
    int status =
        post(gateway, "auth/authenticate", request, MAX_OF(timeout_ms, MIN_LOGIN_TIMEOUT_MS), &answer, error);
    if (status == 0)
        set_token(gateway, json_string_value(json_object_get(answer, "token")));
    json_decref(answer);
    json_decref(request);
    return status;
}

int gateway_call(struct gateway *gateway, const char *method, const json_t *request, int64_t timeout_ms,
                 json_t **answer, struct error *error)
{
    *answer = NULL;
    int status = gateway->settings->user && !gateway->has_token ? log_in(gateway, timeout_ms, error) : 0;
    if (status == 0)
        status = post(gateway, method, request, timeout_ms, answer, error);
    if (status != 0)
        error_prefix(error, "etcd at %s", gateway->urls[gateway->current]);
    if (status == ERROR_FAILED)
        gateway->current = (gateway->current + 1) % gateway->url_count;
    return status;
}
