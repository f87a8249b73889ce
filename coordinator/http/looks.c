/* The requests that only look at the present. */
#include "coordinator/http/embedded.h"
#include "coordinator/http/internal.h"

enum {
    LATEST_LOG_BYTES = 32 << 10
};

int serve_health(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    return inquiry_answer_text(inquiry, "{\"status\":\"ok\"}");
}

int serve_openapi(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    const struct embedded_file *file = embedded_openapi();
    exchange_answer(inquiry->exchange, MHD_HTTP_OK, embedded_content_type(file), file->bytes, file->size);
    return 0;
}

int serve_session(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    exchange_answer_json(
        inquiry->exchange, MHD_HTTP_OK,
        json_pack("{ss ss}", "name", inquiry->bearer.name, "role", role_name(inquiry->bearer.role)));
    return 0;
}

int serve_workers(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    return inquiry_ask(inquiry, REQUEST(WORKERS, .workers = EMPTY), present_json);
}

int serve_list(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    return inquiry_ask(inquiry, REQUEST(LIST, .list = EMPTY), present_json);
}

int serve_status(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    return inquiry_ask(inquiry, REQUEST(STATUS, .status = TARGET(inquiry->names[0])), present_json);
}

int serve_wait(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    return inquiry_watch(inquiry, REQUEST(WAIT, .wait = TARGET(inquiry->names[0])), present_json);
}

static void present_events(struct inquiry *inquiry, const Spate__Reply *reply)
{
    char *array = string_format("[%s]", reply->json);
    for (char *line_break = array; (line_break = strchr(line_break, '\n'));)
        *line_break = strcmp(line_break, "\n]") == 0 ? ' ' : ',';
    inquiry_answer_text(inquiry, array);
    free(array);
}

int serve_events(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    return inquiry_ask(inquiry, REQUEST(EVENTS, .events = TARGET(inquiry->names[0])), present_events);
}

static void append_lines(json_t *lines, const Spate__LogChunk *chunk)
{
    const char *stream = chunk->stream == SPATE__LOG_CHUNK__STREAM__ROWS ? "rows" : "messages";
    const char *line = (const char *)chunk->text.data, *end = line + chunk->text.len;
    while (line < end) {
        const char *line_break = memchr(line, '\n', (size_t)(end - line));
        size_t size = (size_t)((line_break ? line_break : end) - line);
        json_array_append_new(
            lines, json_pack("{ss so}", "stream", stream, "text", json_repaired_bytes(line, size)));
        line += size + (line_break != NULL);
    }
}

static void present_logs(struct inquiry *inquiry, const Spate__Reply *reply)
{
    const Spate__LogPage *page = reply->page;
    json_t *lines = json_array();
    for (size_t i = 0; i < page->n_chunks; i++)
        append_lines(lines, page->chunks[i]);
    exchange_answer_json(inquiry->exchange, MHD_HTTP_OK,
                         json_pack("{sI so sI sb sb}", "cursor", (json_int_t)page->cursor, "lines", lines,
                                   "skipped_bytes", (json_int_t)page->skipped_bytes, "caught_up",
                                   page->is_caught_up, "ended", page->is_end));
}

int serve_logs(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    Spate__Request__Logs logs = SPATE__REQUEST__LOGS__INIT;
    int64_t cursor = input_number(inquiry, "cursor", -1);
    logs.target = TARGET(inquiry->names[0]);
    logs.cursor = (uint64_t)MAX_OF(cursor, 0);
    logs.has_latest_bytes = cursor < 0;
    logs.latest_bytes = LATEST_LOG_BYTES;
    logs.follow = input_switch(inquiry, "follow");
    return (logs.follow ? inquiry_watch : inquiry_ask)(inquiry, REQUEST(LOGS, .logs = &logs), present_logs);
}

int serve_samples(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    Spate__Request__Samples samples = SPATE__REQUEST__SAMPLES__INIT;
    int64_t cursor = input_number(inquiry, "cursor", -1);
    samples.target = TARGET(inquiry->names[0]);
    samples.operator_name = inquiry->names[1];
    samples.has_cursor = cursor >= 0;
    samples.cursor = (uint64_t)MAX_OF(cursor, 0);
    samples.has_rejected = samples.rejected = input_switch(inquiry, "rejected");
    return inquiry_ask(inquiry, REQUEST(SAMPLES, .samples = &samples), present_json);
}
