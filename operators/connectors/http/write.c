/* The `http-write` sink: gathers rows into requests, and posts each once a checkpoint has stored it. */
#include "engine/base/memory.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/common/payload.h"
#include "operators/connectors/http/outbox.h"
#include "operators/formats/encoder.h"

/* The barrier that would empty the outbox comes behind the rows, so the input can be slowed but not stopped.
 */
enum {
    CHECKPOINT_REQUESTS = 128,
    CHECKPOINT_BYTES = 8 << 20,
    SLOW_REQUESTS = 1024,
    SLOW_BYTES = 32 << 20,
    SLOW_BYTES_PER_MS = 4 << 10, /* and one request */
    MAX_WAITING_BYTES = 256 << 20,
};

struct http_write_options {
    struct endpoint_options endpoint;
    struct payload_options payload;
    int64_t rows_per_request, request_size, concurrency, timeout_ns;
    bool has_heading;
};

struct http_writer {
    struct sender *sender;
    struct payload_encoder *encoder;
    struct http_request *requests; /* `concurrency` of them */
    struct buffer heading, piece;
    struct body_style style;
    uint64_t committed;
    bool has_logged_refusal;
};

static int plan(spate_plan *plan, void *untyped)
{
    struct http_write_options *options = untyped;
    if (spate_plan_key(plan)->count > 0)
        return spate_plan_error(plan, NULL, "http-write runs as one task, so it takes no `key`");
    spate_plan_held_finish(plan, "it keeps one queue of requests; raise `concurrency` to send faster");
    if (spate_plan_has_checkpoints(plan))
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE,
                             "a request that is sent again has the same body and Idempotency-Key");
    else
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE,
                             "without checkpoints, a restart sends rows again under new keys");
    if (endpoint_plan(plan, &options->endpoint) || payload_plan_writing(plan, &options->payload))
        return SPATE_FAILED;
    /* Rows are encoded one by one, and the names go before a whole request. */
    options->has_heading = options->payload.format.header;
    options->payload.format.header = false;
    return SPATE_OK;
}

static enum media_type media_type_of(const struct http_write_options *options)
{
    if (options->payload.format.format == FORMAT_JSONL)
        return options->rows_per_request == 1 ? MEDIA_JSON : MEDIA_JSON_LINES;
    return options->payload.format.format == FORMAT_CSV ? MEDIA_CSV : MEDIA_TEXT;
}

static int prepare(spate_task *task)
{
    const struct http_write_options *options = spate_options(task);
    struct http_writer *writer = spate_context(task);
    struct format_options format = options->payload.format;
    format.header = options->has_heading;
    encode_header(&writer->heading, &format);
    writer->style = (struct body_style){media_type_of(options), {writer->heading.data, writer->heading.size}};
    writer->committed = spate_task_origin(task)->has_checkpoints ? 0 : UINT64_MAX;
    writer->requests = memory_new((size_t)options->concurrency, sizeof *writer->requests);
    writer->encoder = payload_encoder_new(task, &options->payload);
    writer->sender =
        sender_new(task, &options->endpoint, (uint32_t)options->concurrency, options->timeout_ns);
    return writer->sender ? SPATE_OK : SPATE_FAILED;
}

static void cleanup(spate_task *task)
{
    const struct http_write_options *options = spate_options(task);
    struct http_writer *writer = spate_context(task);
    sender_free(writer->sender);
    payload_encoder_free(writer->encoder);
    for (int64_t i = 0; writer->requests && i < options->concurrency; i++)
        buffer_fini(&writer->requests[i].body);
    free(writer->requests);
    buffer_fini(&writer->heading);
    buffer_fini(&writer->piece);
}

/* ---- Sending ---- */

static int send_covered(spate_task *task, struct outbox *outbox)
{
    const struct http_write_options *options = spate_options(task);
    struct http_writer *writer = spate_context(task);
    for (uint32_t count; (count = outbox_peek(task, outbox, writer->committed, writer->requests,
                                              (uint32_t)options->concurrency)) > 0;) {
        if (sender_send(writer->sender, writer->requests, count))
            return SPATE_FAILED;
        for (const struct http_request *sent = writer->requests; sent < writer->requests + count; sent++) {
            /* A topology that is stopping has no turn left for the `rejected` stream. */
            if (*sent->refusal && !writer->has_logged_refusal)
                spate_log(task, "the rows of request %s are rejected: %s", sent->key, sent->refusal);
            writer->has_logged_refusal |= *sent->refusal != '\0';
            if (outbox_settle(task, outbox, sent))
                return SPATE_FAILED;
        }
    }
    if (!outbox_has_waiting(outbox))
        spate_hold_finish(task, false);
    return SPATE_OK;
}

/* An empty outbox is forgotten, so that an idle task gives a checkpoint nothing to save. */
static int send_and_reject(spate_task *task, void *state)
{
    struct outbox *outbox = state;
    if (send_covered(task, outbox) || outbox_reject(task, outbox))
        return SPATE_FAILED;
    if (!outbox_has_waiting(outbox))
        spate_state_delete(task);
    return SPATE_OK;
}

static int on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    (void)clock;
    (void)time;
    return send_and_reject(task, spate_state(task, sizeof(struct outbox)));
}

/* ---- Taking rows ---- */

static int add_piece(spate_task *task, struct outbox *outbox, uint32_t rows)
{
    const struct http_write_options *options = spate_options(task);
    struct http_writer *writer = spate_context(task);
    size_t size = writer->heading.size + outbox->open_bytes + writer->piece.size + 1;
    if ((size > (size_t)options->request_size && outbox_close_request(task, outbox, &writer->style)) ||
        outbox_add(task, outbox, (spate_string){buffer_text(&writer->piece), writer->piece.size}, rows))
        return SPATE_FAILED;
    return outbox->open_rows >= options->rows_per_request ? outbox_close_request(task, outbox, &writer->style)
                                                          : SPATE_OK;
}

static int add_rows(spate_task *task, struct outbox *outbox, const spate_batch *batch)
{
    const struct http_write_options *options = spate_options(task);
    struct http_writer *writer = spate_context(task);
    for (uint32_t row = 0, count; row < batch->rows; row += count) {
        count = payload_rows_of_message(&options->payload, batch, row, NULL);
        count = MIN_OF(count, (uint32_t)options->rows_per_request - outbox->open_rows);
        writer->piece.size = 0;
        if (payload_encode(writer->encoder, batch, row, count, &writer->piece) ||
            add_piece(task, outbox, count))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int limit_intake(spate_task *task, const struct outbox *outbox, uint32_t new_requests,
                        uint64_t new_bytes)
{
    uint32_t requests = spate_list_count(task, &outbox->waiting.requests);
    if (outbox->waiting_bytes > MAX_WAITING_BYTES)
        return spate_fail(task, "more than %d MiB of rows wait for a checkpoint, and none is being stored",
                          MAX_WAITING_BYTES >> 20);
    if (requests >= CHECKPOINT_REQUESTS || outbox->waiting_bytes >= CHECKPOINT_BYTES)
        spate_request_checkpoint(task);
    if (requests < SLOW_REQUESTS && outbox->waiting_bytes < SLOW_BYTES)
        return SPATE_OK;
    return spate_sleep(task, new_requests * SPATE_MILLISECOND +
                                 (int64_t)new_bytes * SPATE_MILLISECOND / SLOW_BYTES_PER_MS);
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    if (batch->rows == 0)
        return SPATE_OK;
    spate_select_row(task, 0);
    struct outbox *outbox = spate_state(task, sizeof *outbox);
    uint32_t requests = spate_list_count(task, &outbox->waiting.requests);
    uint64_t bytes = outbox->waiting_bytes;
    if (add_rows(task, outbox, batch))
        return SPATE_FAILED;
    if (!spate_task_origin(task)->has_checkpoints)
        return send_and_reject(task, outbox);
    return limit_intake(task, outbox, spate_list_count(task, &outbox->waiting.requests) - requests,
                        outbox->waiting_bytes - bytes);
}

static int send_at_once(spate_task *task, void *state)
{
    const struct http_writer *writer = spate_context(task);
    return outbox_close_request(task, state, &writer->style) ? SPATE_FAILED : send_and_reject(task, state);
}

static int flush(spate_task *task)
{
    return spate_task_origin(task)->has_checkpoints ? SPATE_OK : spate_state_each(task, send_at_once);
}

/* ---- Checkpoints and the end ---- */

static int close_for_checkpoint(spate_task *task, void *state)
{
    const struct http_writer *writer = spate_context(task);
    /* It is saved too, and so makes a restored task send the requests first of all. */
    spate_timer_set(task, SPATE_PROCESSING_TIME, 0);
    return outbox_close_request(task, state, &writer->style);
}

static int checkpoint(spate_task *task, uint64_t number)
{
    (void)number;
    return spate_state_each(task, close_for_checkpoint);
}

static int send_on_commit(spate_task *task, void *state)
{
    /* For the rejections, which `commit` may not emit. */
    spate_timer_set(task, SPATE_PROCESSING_TIME, 0);
    return send_covered(task, state);
}

static int commit(spate_task *task, uint64_t number)
{
    struct http_writer *writer = spate_context(task);
    writer->committed = MAX_OF(writer->committed, number);
    return spate_state_each(task, send_on_commit);
}

static int hold_if_waiting(spate_task *task, void *state)
{
    spate_hold_finish(task, outbox_has_waiting(state));
    return SPATE_OK;
}

static int on_input_end(spate_task *task, uint32_t input)
{
    (void)input;
    return spate_state_each(task, hold_if_waiting);
}

static int finish(spate_task *task)
{
    return spate_state_each(task, send_and_reject);
}

#define AT(member) offsetof(struct http_write_options, member)

static const spate_option options[] = {
    {"url", SPATE_OPTION_STRING, AT(endpoint.url), .flags = SPATE_OPTION_REQUIRED | SPATE_OPTION_SECRET,
     .help = "Where to POST, starting with http:// or https://."},
    PAYLOAD_WRITING_OPTIONS(AT(payload)),
    {"rows_per_request", SPATE_OPTION_INT, AT(rows_per_request), .fallback = "500", .minimum = "1",
     .maximum = "1000000",
     .help = "The most rows in a request; with 1, a jsonl body is a plain JSON object."},
    {"request_size", SPATE_OPTION_SIZE, AT(request_size), .fallback = "1MiB", .minimum = "1KiB",
     .maximum = "16MiB", .help = "The largest body, unless one row is larger."},
    {"concurrency", SPATE_OPTION_INT, AT(concurrency), .fallback = "1", .minimum = "1", .maximum = "64",
     .help = "How many requests are under way at once; above 1 they may arrive out of order."},
    {"timeout", SPATE_OPTION_DURATION, AT(timeout_ns), .fallback = "30s", .minimum = "10ms", .maximum = "1h",
     .help = "How long a request may take before it is sent again."},
    {"headers", SPATE_OPTION_NODE, AT(endpoint.headers), .choices = "{name: value}",
     .help = "Further headers for every request."},
    SECRET_OPTIONS("token", AT(endpoint.token), "Sent as a bearer token."),
    {"user", SPATE_OPTION_STRING, AT(endpoint.user), .help = "The name for basic authentication."},
    SECRET_OPTIONS("password", AT(endpoint.password), "The user's password."),
    TLS_CLIENT_OPTIONS(AT(endpoint.tls)),
    {0},
};

CONNECTOR_SINK(http_write, "http-write",
               .summary = "Posts rows to a webhook, with retries and an Idempotency-Key", .options = options,
               .options_size = sizeof(struct http_write_options), .context_size = sizeof(struct http_writer),
               .state_version = OUTBOX_VERSION, .plan = plan, .prepare = prepare, .cleanup = cleanup,
               .execute_batch = execute_batch, .on_timer = on_timer, .flush = flush, .finish = finish,
               .checkpoint = checkpoint, .commit = commit, .on_input_end = on_input_end);
