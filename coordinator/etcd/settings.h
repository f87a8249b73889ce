/* How a coordinator reaches etcd, from flags or from its configuration file. */
#ifndef COORDINATOR_ETCD_SETTINGS_H
#define COORDINATOR_ETCD_SETTINGS_H

#include "engine/base/error.h"

enum {
    ETCD_MAX_ENDPOINTS = 9,
    ETCD_DEFAULT_LEASE_S = 3,
    ETCD_MIN_LEASE_S = 3,
    ETCD_MAX_LEASE_S = 300,
    ETCD_DEFAULT_COMPACT_S = 60
};

/* Zero gives the default. */
struct etcd_settings {
    const char *urls;   /* separated by commas; NULL without etcd */
    const char *prefix; /* of all keys */
    const char *ca_path, *certificate_path, *key_path;
    const char *user, *password_path;
    int64_t lease_ns;
    int64_t compact_ns;
    bool keeps_history; /* leaves compaction to etcd's operator */
};

static inline const char *etcd_prefix(const struct etcd_settings *settings)
{
    return settings->prefix ? settings->prefix : "/spate/";
}

/* Errors are ERROR_INVALID. */
int etcd_check_urls(const char *urls, struct error *error) MUST_CHECK;
int etcd_check_settings(const struct etcd_settings *settings, struct error *error) MUST_CHECK;

/* Fills the members that are still zero. */
void etcd_settings_complete(struct etcd_settings *settings, const struct etcd_settings *fallback);

#endif
