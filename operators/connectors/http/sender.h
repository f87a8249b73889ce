/* Posts requests until the server has taken or refused each. For the task's own thread. */
#ifndef OPERATORS_CONNECTORS_HTTP_SENDER_H
#define OPERATORS_CONNECTORS_HTTP_SENDER_H

#include "operators/connectors/http/endpoint.h"

enum {
    HTTP_KEY_BYTES = sizeof "00000000-0000-4000-8000-000000000000",
    HTTP_REFUSAL_BYTES = 512,
};

struct http_request {
    char key[HTTP_KEY_BYTES];
    const char *content_type;
    struct buffer body;
    char refusal[HTTP_REFUSAL_BYTES]; /* once sent: why it was turned down, or empty if it was taken */
};

/* NULL once it has failed the task. */
struct sender *sender_new(spate_task *task, const struct endpoint_options *options, uint32_t concurrency,
                          int64_t timeout_ns);
void sender_free(struct sender *sender); /* accepts NULL */

/* Sends up to `concurrency` requests side by side, and blocks through an outage. It fails when the task is
 * being stopped, and on an answer that a person must see to. */
int sender_send(struct sender *sender, struct http_request *requests, uint32_t count) MUST_CHECK;

#endif
