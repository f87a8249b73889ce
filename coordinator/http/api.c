/* Who is let in, and to which handler. */
#include <strings.h>

#include "coordinator/http/embedded.h"
#include "coordinator/http/internal.h"
#include "engine/base/entropy.h"
#include "engine/base/log.h"
#include "engine/net/microhttpd.h"

#define SCHEME "Bearer "

static bool serve_page(struct exchange *exchange, const char *method)
{
    const struct embedded_file *file = strcmp(method, "GET") == 0 ? embedded_page(exchange->path) : NULL;
    if (file)
        exchange_answer(exchange, MHD_HTTP_OK, embedded_content_type(file), file->bytes, file->size);
    return file != NULL;
}

static int authenticate(struct inquiry *inquiry, struct error *error)
{
    const char *header = exchange_header(inquiry->exchange, "Authorization");
    if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return error_set(
            error, ERROR_INVALID,
            "this needs the header `Authorization: Bearer TOKEN`; `spate dashboard` gives a token");
    inquiry->token = arena_text(&inquiry->arena, header + strlen(SCHEME));
    return core_check_token(inquiry->api->core, core_time_now(), inquiry->token, &inquiry->bearer, error);
}

static size_t count_submissions(const struct api *api)
{
    size_t count = 0;
    for (const struct inquiry *inquiry = LIST_FIRST(&api->inquiries); inquiry;
         inquiry = LIST_NEXT(inquiry, link))
        count += inquiry->exchange->body_limit == API_MAX_SUBMISSION_BYTES && !inquiry->call &&
                 !exchange_is_answered(inquiry->exchange);
    return count;
}

static void refuse_unknown(struct exchange *exchange, struct buffer *allowed)
{
    if (allowed->size == 0) {
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND,
                        "there is no such path; /api/v1/openapi.json lists them");
        return;
    }
    exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes only %s", buffer_text(allowed));
    exchange_add_header(exchange, "Allow", buffer_text(allowed));
}

static void admit(struct inquiry *inquiry, const char *method)
{
    struct exchange *exchange = inquiry->exchange;
    struct buffer allowed = {0};
    struct error error;
    bool is_known = endpoints_match(inquiry, method, exchange->path, &allowed);
    bool needs_token = is_known ? !inquiry->endpoint->is_public : strncmp(exchange->path, "/api/", 5) == 0;
    if (needs_token && authenticate(inquiry, &error))
        exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED, "%s", error.message);
    else if (!is_known)
        refuse_unknown(exchange, &allowed);
    else if (strcmp(method, "GET") == 0)
        exchange->body_limit = 0;
    else if (inquiry->bearer.role != ROLE_ADMIN)
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "permission denied: a viewer's token changes nothing");
    else if (inquiry->endpoint->is_submission && count_submissions(inquiry->api) >= API_MAX_SUBMISSIONS)
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "%d submissions are on their way in, which is the limit", API_MAX_SUBMISSIONS);
    else
        exchange->body_limit =
            inquiry->endpoint->is_submission ? API_MAX_SUBMISSION_BYTES : API_MAX_BODY_BYTES;
    buffer_fini(&allowed);
}

static void on_headers(void *context, struct exchange *exchange)
{
    struct api *api = context;
    struct error error;
    if (site_admit(&api->site, exchange_header(exchange, "Host"), exchange_header(exchange, "Origin"),
                   &error)) {
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "%s", error.message);
        return;
    }
    const char *method = strcmp(exchange->method, "HEAD") == 0 ? "GET" : exchange->method;
    if (serve_page(exchange, method))
        return;
    struct inquiry *inquiry = exchange->owner = memory_new(1, sizeof *inquiry);
    inquiry->api = api;
    inquiry->exchange = exchange;
    inquiry->bearer.role = ROLE_VIEWER;
    LIST_INSERT_HEAD(&api->inquiries, inquiry, link);
    admit(inquiry, method);
}

static void take_id(void *context, const struct store_topology *topology)
{
    *(uint64_t *)context = topology->id;
}

static void on_request(struct exchange *exchange)
{
    struct inquiry *inquiry = exchange->owner;
    struct store *store = inquiry->api->config.store;
    struct error error;
    int status = input_read(inquiry, &error);
    if (status == 0 && strstr(inquiry->endpoint->path, "{topology}")) {
        status = store->read_topologies(store, inquiry->names[0], take_id, &inquiry->topology, &error);
        inquiry->names_topology = status == 0;
    }
    if (status == 0)
        status = inquiry->endpoint->handle(inquiry, &error);
    if (status != 0)
        inquiry_fail(inquiry, status, error.message);
}

static void on_end(struct exchange *exchange)
{
    struct inquiry *inquiry = exchange->owner;
    if (!inquiry)
        return;
    LIST_REMOVE(inquiry, link);
    if (inquiry->is_watcher)
        core_abandon(inquiry->api->core, inquiry->call);
    packer_abandon(inquiry->packer);
    json_decref(inquiry->input);
    json_decref(inquiry->kept);
    arena_fini(&inquiry->arena);
    free(inquiry);
}

static int set_up(struct api *api, struct error *error)
{
    if (dynamic_load(&microhttpd_library, error))
        return ERROR_FAILED;
    const struct api_config *config = &api->config;
    struct server_config server = {.loop = config->loop,
                                   .settings = config->settings,
                                   .context = api,
                                   .on_headers = on_headers,
                                   .on_request = on_request,
                                   .on_end = on_end};
    int status = site_open(&api->site, config->settings, config->own->address, config->folder,
                           &server.descriptor, error);
    if (status == 0)
        status = server_new(&server, &api->server, error);
    return status ? status : recorder_init(&api->recorder, config->folder, config->store, error);
}

int api_new(const struct api_config *config, struct api **result, struct error *error)
{
    *result = NULL;
    if (http_is_off(config->settings))
        return 0;
    if (http_check_settings(config->settings, error))
        return ERROR_INVALID;
    struct api *api = memory_new(1, sizeof *api);
    api->config = *config;
    api->route_mark = entropy_next();
    int status = set_up(api, error);
    if (status == 0) {
        *result = api;
        return 0;
    }
    api_free(api);
    if (config->settings->listen || config->settings->certificate_path)
        return status;
    /* Nobody asked for it, so it must not keep the coordinator from starting. */
    log_line("there will be no dashboard or HTTP API: %s", error->message);
    return 0;
}

void api_start(struct api *api, struct core *core)
{
    api->core = core;
    server_start(api->server);
}

void api_free(struct api *api)
{
    if (!api)
        return;
    server_free(api->server);
    recorder_fini(&api->recorder);
    free(api);
}

const char *api_url(const struct api *api)
{
    return api->site.url;
}

void api_tick(struct api *api)
{
    server_tick(api->server);
    inquiries_tick(api);
    recorder_tick(&api->recorder, api->core);
}
