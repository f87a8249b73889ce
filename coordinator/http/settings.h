/* How a coordinator is told to serve HTTP. Zero serves it on a free loopback port. */
#ifndef COORDINATOR_HTTP_SETTINGS_H
#define COORDINATOR_HTTP_SETTINGS_H

#include "engine/base/error.h"

struct http_settings {
    const char
        *listen; /* HOST:PORT, a port, or "off"; port 0 takes the folder's earlier port, or any free one */
    const char *certificate_path, *key_path;
    char **names; /* by which clients may know it, beside those that it knows by itself */
    size_t name_count;
};

bool http_is_off(const struct http_settings *settings);
int http_check_name(const char *name, struct error *error) MUST_CHECK;
int http_check_settings(const struct http_settings *settings, struct error *error) MUST_CHECK;

#endif
