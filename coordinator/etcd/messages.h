/* The JSON of etcd's transactions, in which bytes are base64, numbers are strings and zeroes are left out. */
#ifndef COORDINATOR_ETCD_MESSAGES_H
#define COORDINATOR_ETCD_MESSAGES_H

#include <jansson.h>

#include "coordinator/etcd/settings.h"
#include "engine/base/buffer.h"

/* Exists under the leader's lease. The revision at which it was made is the leader's term. */
#define ETCD_LEADER_KEY "leader"

/* A key for each coordinator's address. */
#define ETCD_ROSTER_PREFIX "coordinators/"
#define ETCD_ROSTER_END "coordinators0"

/* Keys are given without the cluster's prefix, which these add. `lease` may be 0. */
json_t *etcd_put(const struct etcd_settings *settings, const char *key, const void *bytes, size_t size,
                 int64_t lease);
json_t *etcd_get(const struct etcd_settings *settings, const char *key);
json_t *etcd_delete(const struct etcd_settings *settings, const char *key);

/* From `first` up to, and without, `end`. A limit of 0 is none. */
json_t *etcd_get_range(const struct etcd_settings *settings, const char *first, const char *end, int limit,
                       bool is_keys_only);
json_t *etcd_delete_range(const struct etcd_settings *settings, const char *first, const char *end);

/* Conditions. The revision of a key that does not exist is 0. */
json_t *etcd_created_at(const struct etcd_settings *settings, const char *key, int64_t revision);
json_t *etcd_changed_at(const struct etcd_settings *settings, const char *key, int64_t revision);

/* Takes three arrays, of which any may be NULL. */
json_t *etcd_transaction(json_t *conditions, json_t *then, json_t *otherwise);

json_t *etcd_from_number(int64_t number);
int64_t etcd_number(const json_t *object, const char *member);
int64_t etcd_revision(const json_t *answer);
bool etcd_has_succeeded(const json_t *answer);

/* The entries that a transaction's operation of that index has found. They are borrowed. */
const json_t *etcd_entries(const json_t *answer, size_t index);
const json_t *etcd_first_entry(const json_t *answer, size_t index);

/* Both replace the buffer's content, and return its text. The key comes without the prefix. */
const char *etcd_key_of(const struct etcd_settings *settings, const json_t *entry, struct buffer *key);
const char *etcd_value_of(const json_t *entry, struct buffer *value);

#endif
