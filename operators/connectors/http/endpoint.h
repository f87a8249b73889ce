/* Where `http-write` sends: the URL, the headers and the credentials, and what of them no message may show.
 */
#ifndef OPERATORS_CONNECTORS_HTTP_ENDPOINT_H
#define OPERATORS_CONNECTORS_HTTP_ENDPOINT_H

#include "engine/base/curl.h"
#include "engine/config/secrets.h"
#include "operators/connectors/common/credentials.h"

struct endpoint_options {
    const char *url;
    const spate_node *headers;
    struct secret_options token;
    const char *user;
    struct secret_options password;
    struct tls_options tls;
};

struct endpoint {
    const struct endpoint_options *options;
    char *url;                     /* without its user and password */
    char *name;                    /* HOST:PORT, since a webhook's path is often its secret */
    char *url_user, *url_password; /* or NULL */
    struct buffer authorization;   /* that header's value, or empty */
    struct secrets secrets;
};

int endpoint_plan(spate_plan *plan, const struct endpoint_options *options) MUST_CHECK;

/* After libcurl_load. endpoint_fini also follows a failure. */
int endpoint_init(spate_task *task, struct endpoint *endpoint,
                  const struct endpoint_options *options) MUST_CHECK;
void endpoint_fini(struct endpoint *endpoint);

/* Reads the token or the password again. */
int endpoint_renew_credentials(spate_task *task, struct endpoint *endpoint) MUST_CHECK;

/* The headers of one request, for curl_slist_free_all. */
struct curl_slist *endpoint_headers(const struct endpoint *endpoint, const char *content_type,
                                    const char *key);

#endif
