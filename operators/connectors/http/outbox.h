/* The requests that `http-write` has yet to send. This is the operator's keyed state, so a checkpoint fixes
 * each request's key and body before the server sees either. Every function needs that key to be current. */
#ifndef OPERATORS_CONNECTORS_HTTP_OUTBOX_H
#define OPERATORS_CONNECTORS_HTTP_OUTBOX_H

#include "operators/connectors/http/sender.h"

enum {
    OUTBOX_VERSION = 1
};

/* A piece is the text of one row, or of a run of sealed ones. Each request has the next so many. */
struct request_queue {
    spate_list requests, pieces;
};

struct outbox {
    struct request_queue waiting, refused;
    uint32_t open_pieces, open_rows; /* at the end of `waiting`, in no request yet */
    uint64_t open_bytes;
    uint64_t waiting_bytes; /* about as much memory as `waiting` takes */
};

/* How a body is spelled. It is stored with each request, since a replaced topology may have other options. */
struct body_style {
    uint32_t media_type; /* enum media_type */
    spate_string heading;
};

/* Stored. */
enum media_type {
    MEDIA_TEXT,
    MEDIA_CSV,
    MEDIA_JSON_LINES,
    MEDIA_JSON,
};

int outbox_add(spate_task *task, struct outbox *outbox, spate_string piece, uint32_t rows) MUST_CHECK;

/* Makes a request with a new key of the open pieces, if there are any. */
int outbox_close_request(spate_task *task, struct outbox *outbox, const struct body_style *style) MUST_CHECK;

/* Fills in up to `most` of the oldest requests, and returns how many. They are those that were restored, or
 * were closed before the checkpoint `committed`. */
uint32_t outbox_peek(spate_task *task, const struct outbox *outbox, uint64_t committed,
                     struct http_request *requests, uint32_t most);

/* Removes the oldest request, which has been sent. If it was refused, its rows wait for outbox_reject. */
int outbox_settle(spate_task *task, struct outbox *outbox, const struct http_request *request) MUST_CHECK;

/* It emits. */
int outbox_reject(spate_task *task, struct outbox *outbox) MUST_CHECK;

static inline bool outbox_has_waiting(const struct outbox *outbox)
{
    return outbox->waiting_bytes > 0;
}

#endif
