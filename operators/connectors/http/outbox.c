#include "operators/connectors/http/outbox.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/base/entropy.h"

enum {
    ITEM_OVERHEAD_BYTES = 16
};

/* An item of `requests`. The body's heading follows it or, once it is refused, the reason. */
struct stored_request {
    uint64_t run;
    uint64_t after; /* the checkpoint before it */
    uint32_t pieces;
    uint32_t media_type;
    char key[ROUND_UP(HTTP_KEY_BYTES, 8)];
};

static const char *const content_types[] = {
    [MEDIA_TEXT] = "text/plain; charset=utf-8",
    [MEDIA_CSV] = "text/csv; charset=utf-8",
    [MEDIA_JSON_LINES] = "application/x-ndjson",
    [MEDIA_JSON] = "application/json",
};

static int push_request(spate_task *task, spate_list *list, const struct stored_request *request,
                        spate_string text)
{
    char *item = spate_list_add(task, list, sizeof *request + text.size);
    if (!item)
        return SPATE_FAILED;
    memcpy(item, request, sizeof *request);
    if (text.size > 0)
        memcpy(item + sizeof *request, text.data, text.size);
    return SPATE_OK;
}

static bool next_request(spate_task *task, const spate_list *list, spate_cursor *cursor,
                         struct stored_request *request, spate_string *text)
{
    if (!spate_list_next(task, list, cursor))
        return false;
    memcpy(request, cursor->value.data, sizeof *request);
    *text = (spate_string){cursor->value.data + sizeof *request, cursor->value.size - sizeof *request};
    return true;
}

/* A random UUID. It need not be repeatable: a key that no stored checkpoint has is never sent again. */
static void make_key(char key[HTTP_KEY_BYTES])
{
    uint64_t high = entropy_next(), low = entropy_next();
    snprintf(key, HTTP_KEY_BYTES, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(high >> 32),
             (unsigned)(high >> 16 & 0xffff), (unsigned)(high & 0xfff), (unsigned)(low >> 50 | 0x8000),
             low & UINT64_C(0xffffffffffff));
}

int outbox_add(spate_task *task, struct outbox *outbox, spate_string piece, uint32_t rows)
{
    outbox->open_pieces++;
    outbox->open_rows += rows;
    outbox->open_bytes += piece.size + 1;
    outbox->waiting_bytes += piece.size + ITEM_OVERHEAD_BYTES;
    return spate_list_push(task, &outbox->waiting.pieces, piece);
}

int outbox_close_request(spate_task *task, struct outbox *outbox, const struct body_style *style)
{
    if (outbox->open_pieces == 0)
        return SPATE_OK;
    struct stored_request request = {.run = spate_task_origin(task)->run,
                                     .after = spate_last_checkpoint(task),
                                     .pieces = outbox->open_pieces,
                                     .media_type = style->media_type};
    make_key(request.key);
    outbox->open_pieces = outbox->open_rows = 0;
    outbox->open_bytes = 0;
    outbox->waiting_bytes += sizeof request + style->heading.size;
    return push_request(task, &outbox->waiting.requests, &request, style->heading);
}

static bool is_covered(const spate_task *task, const struct stored_request *request, uint64_t committed)
{
    const spate_origin *origin = spate_task_origin(task);
    bool was_restored = request->run != origin->run || request->after >> 32 != origin->attempt;
    return was_restored || request->after < committed;
}

uint32_t outbox_peek(spate_task *task, const struct outbox *outbox, uint64_t committed,
                     struct http_request *requests, uint32_t most)
{
    spate_cursor at = {0}, piece = {0};
    struct stored_request stored;
    spate_string heading;
    uint32_t count = 0;
    while (count < most && next_request(task, &outbox->waiting.requests, &at, &stored, &heading) &&
           is_covered(task, &stored, committed)) {
        struct http_request *request = &requests[count++];
        memcpy(request->key, stored.key, sizeof request->key);
        request->content_type = content_types[stored.media_type % COUNT_OF(content_types)];
        request->body.size = 0;
        buffer_append(&request->body, heading.data, heading.size);
        for (uint32_t i = 0; i < stored.pieces && spate_list_next(task, &outbox->waiting.pieces, &piece);
             i++) {
            buffer_append(&request->body, piece.value.data, piece.value.size);
            buffer_append_byte(&request->body, '\n');
        }
    }
    return count;
}

int outbox_settle(spate_task *task, struct outbox *outbox, const struct http_request *request)
{
    struct request_queue *waiting = &outbox->waiting, *refused = &outbox->refused;
    struct stored_request stored;
    spate_string heading;
    if (!next_request(task, &waiting->requests, &(spate_cursor){0}, &stored, &heading))
        return SPATE_FAILED;
    outbox->waiting_bytes -= sizeof stored + heading.size;
    spate_cursor piece = {0};
    for (uint32_t i = 0; i < stored.pieces && spate_list_next(task, &waiting->pieces, &piece); i++) {
        outbox->waiting_bytes -= piece.value.size + ITEM_OVERHEAD_BYTES;
        if (*request->refusal && spate_list_push(task, &refused->pieces, piece.value))
            return SPATE_FAILED;
    }
    spate_list_pop(task, &waiting->pieces, stored.pieces);
    spate_list_pop(task, &waiting->requests, 1);
    return *request->refusal ? push_request(task, &refused->requests, &stored, spate_text(request->refusal))
                             : SPATE_OK;
}

int outbox_reject(spate_task *task, struct outbox *outbox)
{
    struct request_queue *refused = &outbox->refused;
    struct stored_request stored;
    spate_string reason;
    for (spate_cursor at = {0}, piece = {0}; next_request(task, &refused->requests, &at, &stored, &reason);) {
        for (uint32_t i = 0; i < stored.pieces && spate_list_next(task, &refused->pieces, &piece); i++) {
            char position[sizeof stored.key + 32];
            snprintf(position, sizeof position, "request %s:%u", stored.key, i + 1);
            if (spate_reject_raw(task, position, piece.value, "%.*s", SPATE_STRING_ARGS(reason)))
                return SPATE_FAILED;
        }
    }
    spate_list_clear(task, &refused->requests);
    spate_list_clear(task, &refused->pieces);
    return SPATE_OK;
}
