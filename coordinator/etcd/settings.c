#include "coordinator/etcd/settings.h"

#include <string.h>
#include <unistd.h>

#include "engine/base/clock.h"

static int check_url(const char *url, size_t size, struct error *error)
{
    if (memchr(url, '@', size)) /* not quoted, since it has a password */
        return error_set(error, ERROR_INVALID,
                         "a URL of etcd cannot hold a user; give --etcd-user and --etcd-password-file");
    size_t scheme = strncmp(url, "http://", 7) == 0 ? 7 : strncmp(url, "https://", 8) == 0 ? 8 : 0;
    if (scheme == 0 || size == scheme)
        return error_set(error, ERROR_INVALID, "'%.*s' is not a URL of etcd, such as https://10.0.0.1:2379",
                         (int)size, url);
    return 0;
}

int etcd_check_urls(const char *urls, struct error *error)
{
    for (int count = 0; count < ETCD_MAX_ENDPOINTS; count++) {
        size_t size = strcspn(urls, ",");
        if (check_url(urls, size, error))
            return ERROR_INVALID;
        if (!urls[size])
            return 0;
        urls += size + 1;
    }
    return error_set(error, ERROR_INVALID, "etcd can have at most %d URLs", ETCD_MAX_ENDPOINTS);
}

static int check_files(const struct etcd_settings *settings, struct error *error)
{
    const char *paths[] = {settings->ca_path, settings->certificate_path, settings->key_path};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i] && strstr(settings->urls, "http://"))
            return error_set(error, ERROR_INVALID, "%s is for TLS, so etcd's URLs must begin with https://",
                             paths[i]);
        if (paths[i] && access(paths[i], R_OK) != 0)
            return error_set(error, ERROR_INVALID, "cannot read %s: %m", paths[i]);
    }
    return 0;
}

int etcd_check_settings(const struct etcd_settings *settings, struct error *error)
{
    if (!settings->urls) {
        bool has_others = settings->prefix || settings->ca_path || settings->certificate_path ||
                          settings->key_path || settings->user || settings->password_path ||
                          settings->lease_ns || settings->compact_ns || settings->keeps_history;
        return has_others ? error_set(error, ERROR_INVALID, "the settings for etcd need --etcd URL") : 0;
    }
    if (!settings->certificate_path != !settings->key_path)
        return error_set(error, ERROR_INVALID, "--etcd-cert and --etcd-key go together");
    if (!settings->user != !settings->password_path)
        return error_set(error, ERROR_INVALID, "--etcd-user and --etcd-password-file go together");
    if (settings->lease_ns % SECOND_NS != 0)
        return error_set(error, ERROR_INVALID, "--etcd-lease takes whole seconds");
    return etcd_check_urls(settings->urls, error) || check_files(settings, error) ? ERROR_INVALID : 0;
}

void etcd_settings_complete(struct etcd_settings *settings, const struct etcd_settings *fallback)
{
#define COMPLETE(member) settings->member = settings->member ? settings->member : fallback->member
    COMPLETE(urls);
    COMPLETE(prefix);
    COMPLETE(ca_path);
    COMPLETE(certificate_path);
    COMPLETE(key_path);
    COMPLETE(user);
    COMPLETE(password_path);
    COMPLETE(lease_ns);
    COMPLETE(compact_ns);
    COMPLETE(keeps_history);
#undef COMPLETE
}
