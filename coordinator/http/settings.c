#include "coordinator/http/settings.h"

#include <string.h>

#include "engine/net/address.h"

bool http_is_off(const struct http_settings *settings)
{
    return settings->listen && strcmp(settings->listen, "off") == 0;
}

int http_check_name(const char *name, struct error *error)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
    if (size == 0 || size >= ADDRESS_HOST_BYTES || name[size] != '\0')
        return error_set(error, ERROR_INVALID, "'%s' is not a host's name; give one with no scheme or port",
                         name);
    return 0;
}

int http_check_settings(const struct http_settings *settings, struct error *error)
{
    if (!settings->certificate_path != !settings->key_path)
        return error_set(error, ERROR_INVALID, "TLS needs both --http-cert and --http-key");
    for (size_t i = 0; i < settings->name_count; i++) {
        if (http_check_name(settings->names[i], error))
            return ERROR_INVALID;
    }
    return 0;
}
