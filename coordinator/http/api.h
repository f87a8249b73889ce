/* The coordinator's HTTP API, with the dashboard's files and the history that it plays. docs/api.md describes
 * it. It asks the core as any client does. */
#ifndef COORDINATOR_HTTP_API_H
#define COORDINATOR_HTTP_API_H

#include <uv.h>

#include "coordinator/core/core.h"
#include "coordinator/http/settings.h"

/* All is borrowed, `folder` only for the call. */
struct api_config {
    uv_loop_t *loop;
    const struct http_settings *settings;
    const char *folder;
    const struct keyfile *own;
    struct store *store;
};

struct api;

/* Listens, but answers only from api_start on. It gives NULL where there is to be no API. */
int api_new(const struct api_config *config, struct api **result, struct error *error) MUST_CHECK;
void api_start(struct api *api, struct core *core);
void api_free(struct api *api);

const char *api_url(const struct api *api);

/* Offer it all that the core sends. Returns whether the route was one of its own. */
bool api_take_message(struct api *api, const struct route *route, const Spate__FromCoordinator *message);

/* Call it every CORE_TICK_MS. */
void api_tick(struct api *api);

#endif
