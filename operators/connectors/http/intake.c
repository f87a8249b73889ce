#include "operators/connectors/http/intake.h"

#include <strings.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "operators/connectors/http/token.h"

/* A client that is cut off while it sends may never see the answer, so a refused body is read to its end
 * unless it is larger than this. */
enum {
    MAX_DISCARDED_BYTES = 64 << 20
};

enum {
    KIND_PEER,
    KIND_RECEIVED,
    KIND_PATH,
    KIND_IDEMPOTENCY_KEY,
    KIND_COUNT,
};

const struct metadata_kind intake_kinds[KIND_COUNT + 1] = {
    [KIND_PEER] = {"peer", SPATE_STRING},
    [KIND_RECEIVED] = {"received", SPATE_TIME},
    [KIND_PATH] = {"path", SPATE_STRING},
    [KIND_IDEMPOTENCY_KEY] = {"idempotency_key", SPATE_STRING},
};

enum verdict {
    WELCOME,
    UNCERTIFIED,
    UNAUTHORIZED,
    WRONG_METHOD,
    WRONG_FRAMING,
    WRAPPED,
    TOO_LARGE,
    FULL,
    UNAVAILABLE,
};

/* No answer, and no line in the log, repeats anything of the request: any part of it may hold a secret. */
static const struct answer {
    unsigned status;
    const char *counter;
    const char *text;
    const char *header, *value;
} answers[] = {
    [WELCOME] = {200, "requests", .text = ""},
    [UNCERTIFIED] = {403, "requests_refused",
                     .text = "it needs a client certificate from a trusted authority"},
    [UNAUTHORIZED] = {401, "requests_refused", "the bearer token is missing or wrong", "WWW-Authenticate",
                      "Bearer"},
    [WRONG_METHOD] = {405, "requests_refused", "the method must be POST", "Allow", "POST"},
    [WRONG_FRAMING] = {501, "requests_refused", .text = "the only Transfer-Encoding is chunked"},
    [WRAPPED] = {415, "requests_refused", "the body must be the rows themselves, not compressed or multipart",
                 "Accept-Encoding", "identity"},
    [TOO_LARGE] = {413, "requests_refused",
                   .text = "the body is larger than `request_size`; send fewer rows at a time"},
    [FULL] = {429, "requests_put_off", "the spool is full; send the request again", "Retry-After", "1"},
    [UNAVAILABLE] = {503, "requests_put_off", "rows cannot be taken just now; send the request again",
                     "Retry-After", "1"},
};

struct request {
    enum verdict verdict;
    uint64_t size; /* so far, with what was discarded */
    struct buffer body;
    char peer[ADDRESS_TEXT_BYTES];
};

/* ---- Judging by the headers ---- */

static bool header_starts_with(struct MHD_Connection *connection, const char *name, const char *start)
{
    const char *value = microhttpd_header(connection, name);
    return value && strncasecmp(value, start, strlen(start)) == 0;
}

static bool header_is_other_than(struct MHD_Connection *connection, const char *name, const char *usual)
{
    const char *value = microhttpd_header(connection, name);
    return value && strcasecmp(value, usual) != 0;
}

/* A token's file is read for each request, so that it can be renewed. */
static enum verdict judge_client(struct intake *intake, struct MHD_Connection *connection)
{
    const struct intake_options *options = intake->options;
    if (options->listener.tls.ca_file && !microhttpd_client_is_certified(connection))
        return UNCERTIFIED;
    if (!secret_is_given(&options->token))
        return WELCOME;
    struct token token;
    struct error error;
    if (token_load(&token, &options->token, &error)) {
        listener_complain(&intake->complaints, intake->spool, "%s", error.message);
        return UNAVAILABLE;
    }
    return token_admits(&token, microhttpd_header(connection, "Authorization")) ? WELCOME : UNAUTHORIZED;
}

static enum verdict judge(struct intake *intake, struct MHD_Connection *connection, const char *method)
{
    if (header_is_other_than(connection, "Transfer-Encoding", "chunked"))
        return WRONG_FRAMING;
    enum verdict verdict = judge_client(intake, connection);
    if (verdict != WELCOME)
        return verdict;
    if (strcmp(method, "POST") != 0)
        return WRONG_METHOD;
    if (header_is_other_than(connection, "Content-Encoding", "identity") ||
        header_starts_with(connection, "Content-Type", "multipart/"))
        return WRAPPED;
    if (microhttpd_announced_size(connection) > (uint64_t)intake->options->request_size)
        return TOO_LARGE;
    if (spool_has_room(intake->spool))
        return WELCOME;
    return spool_is_closing(intake->spool) ? UNAVAILABLE : FULL;
}

static bool is_answered_at_once(const struct request *request, struct MHD_Connection *connection)
{
    return request->verdict != WELCOME && (request->verdict == WRONG_FRAMING ||
                                           microhttpd_announced_size(connection) > MAX_DISCARDED_BYTES ||
                                           header_starts_with(connection, "Expect", "100-continue"));
}

/* ---- The body and the answer ---- */

static enum MHD_Result take_bytes(struct intake *intake, struct request *request, const char *bytes,
                                  size_t size)
{
    request->size += size;
    if (request->verdict == WELCOME && request->size > (uint64_t)intake->options->request_size) {
        request->verdict = TOO_LARGE;
        buffer_fini(&request->body);
    }
    if (request->verdict == WELCOME)
        buffer_append(&request->body, bytes, size);
    if (request->size <= MAX_DISCARDED_BYTES)
        return MHD_YES;
    /* libmicrohttpd cannot answer in the middle of a body. */
    spool_count(intake->spool, answers[request->verdict].counter, 1);
    listener_complain(&intake->complaints, intake->spool, "hung up on %s after %d MiB: %s", request->peer,
                      MAX_DISCARDED_BYTES >> 20, answers[request->verdict].text);
    return MHD_NO;
}

static enum verdict store(struct intake *intake, struct request *request, struct MHD_Connection *connection,
                          const char *path)
{
    if (request->body.size == 0)
        return WELCOME;
    const char *key = microhttpd_header(connection, "Idempotency-Key");
    const struct metadata_value values[KIND_COUNT] = {
        [KIND_PEER] = {.text = spate_text(request->peer)},
        [KIND_RECEIVED] = {.number = clock_wall_ns()},
        [KIND_PATH] = {.text = spate_text(path)},
        [KIND_IDEMPOTENCY_KEY] = {.is_null = !key, .text = spate_text(key ? key : "")},
    };
    const struct payload_message message = {.bytes = spate_bytes(request->body.data, request->body.size),
                                            .metadata = values,
                                            .source = values[KIND_PEER].text};
    switch (spool_append(intake->spool, &message)) {
    case SPOOL_TAKEN:
        return spool_sync(intake->spool) ? WELCOME : UNAVAILABLE;
    case SPOOL_FULL:
        return FULL;
    case SPOOL_TOO_LARGE:
        return TOO_LARGE;
    default:
        return UNAVAILABLE;
    }
}

static enum MHD_Result send_answer(struct intake *intake, const struct request *request,
                                   struct MHD_Connection *connection)
{
    const struct answer *answer = &answers[request->verdict];
    spool_count(intake->spool, answer->counter, 1);
    if (request->verdict != WELCOME && request->verdict != FULL)
        listener_complain(&intake->complaints, intake->spool, "answered %u to %s: %s", answer->status,
                          request->peer, answer->text);
    char *text = string_format("%s%s", answer->text, *answer->text ? "\n" : "");
    struct MHD_Response *response =
        microhttpd.MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
    free(text);
    if (!response)
        return MHD_NO;
    microhttpd.MHD_add_response_header(response, "Content-Type", "text/plain");
    if (answer->header)
        microhttpd.MHD_add_response_header(response, answer->header, answer->value);
    enum MHD_Result result = microhttpd.MHD_queue_response(connection, answer->status, response);
    microhttpd.MHD_destroy_response(response);
    return result;
}

static struct request *request_new(struct intake *intake, struct MHD_Connection *connection,
                                   const char *method)
{
    struct request *request = memory_new(1, sizeof *request);
    listener_name_address(
        microhttpd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
        request->peer);
    request->verdict = judge(intake, connection, method);
    return request;
}

/* It is called for the headers, for each piece of the body, and at the end. */
enum MHD_Result intake_handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes, size_t *size,
                              void **state)
{
    (void)version;
    struct intake *intake = context;
    struct request *request = *state;
    if (!request) {
        *state = request = request_new(intake, connection, method);
        return is_answered_at_once(request, connection) ? send_answer(intake, request, connection) : MHD_YES;
    }
    if (*size > 0) {
        enum MHD_Result result = take_bytes(intake, request, bytes, *size);
        *size = 0;
        return result;
    }
    if (request->verdict == WELCOME)
        request->verdict = store(intake, request, connection, path);
    return send_answer(intake, request, connection);
}

void intake_complete(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason)
{
    (void)context;
    (void)connection;
    (void)reason;
    struct request *request = *state;
    if (request)
        buffer_fini(&request->body);
    free(request);
    *state = NULL;
}
