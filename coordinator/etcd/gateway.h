/* Blocking calls to etcd's JSON gateway, from one thread at a time. */
#ifndef COORDINATOR_ETCD_GATEWAY_H
#define COORDINATOR_ETCD_GATEWAY_H

#include <jansson.h>

#include "coordinator/etcd/settings.h"

struct gateway;

/* Borrows the settings, which have been checked. It does not connect yet. */
int gateway_new(const struct etcd_settings *settings, struct gateway **result,
                struct error *error) MUST_CHECK;
void gateway_free(struct gateway *gateway);

/* Makes one try of a method such as "kv/txn". The caller releases the answer.
 *
 * ERROR_INVALID is a refusal by etcd, and nothing has changed. After ERROR_FAILED the request may have taken
 * effect, or may yet; the next call goes to the next endpoint. */
int gateway_call(struct gateway *gateway, const char *method, const json_t *request, int64_t timeout_ms,
                 json_t **answer, struct error *error) MUST_CHECK;

#endif
