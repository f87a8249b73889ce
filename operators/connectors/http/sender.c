#include "operators/connectors/http/sender.h"

#include <ctype.h>
#include <stdio.h>

#include "engine/base/memory.h"
#include "operators/connectors/common/outage.h"

enum {
    POLL_MS = 50, /* how soon it notices that the task is being stopped */
    KEPT_ANSWER_BYTES = 4096,
    QUOTED_ANSWER_BYTES = 200,
    LONGEST_RETRY_AFTER_S = 3600,
};

struct transfer {
    CURL *handle;
    struct http_request *request; /* NULL once it is settled */
    struct curl_slist *headers;   /* set while it is under way */
    struct buffer answer;
    char problem[CURL_ERROR_SIZE];
};

struct sender {
    spate_task *task;
    struct endpoint endpoint;
    struct outage outage;
    CURLM *multi;
    struct transfer *transfers;
    uint32_t transfer_count;
};

/* What one try of the unsettled requests has come to. */
struct round {
    uint32_t running;
    char outage[CURL_ERROR_SIZE]; /* why a request must be sent again, or empty */
    int64_t retry_after_s;
};

static size_t keep_answer(char *bytes, size_t unit, size_t count, void *context)
{
    struct buffer *answer = context;
    buffer_append(answer, bytes, MIN_OF(unit * count, KEPT_ANSWER_BYTES - answer->size));
    return unit * count;
}

#define SET(option, value) (libcurl.curl_easy_setopt(transfer->handle, CURLOPT_##option, value) == CURLE_OK)

static bool configure_tls(struct transfer *transfer, const struct tls_options *tls)
{
    return SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (!tls->ca_file || (SET(CAINFO, tls->ca_file) && SET(CAPATH, NULL))) &&
           (!tls->cert_file ||
            (SET(SSLCERT, tls->cert_file) && SET(SSLKEY, tls->key_file) && SET(KEYPASSWD, "")));
}

static bool configure(struct transfer *transfer, const struct endpoint *endpoint, int64_t timeout_ns)
{
    transfer->handle = libcurl.curl_easy_init();
    return transfer->handle && SET(URL, endpoint->url) && SET(PROTOCOLS_STR, "http,https") &&
           SET(PROXY, "") && SET(FOLLOWLOCATION, 0L) && SET(NOSIGNAL, 1L) && SET(USERAGENT, "spate") &&
           SET(TIMEOUT_MS, (long)(timeout_ns / SPATE_MILLISECOND)) && SET(ERRORBUFFER, transfer->problem) &&
           SET(WRITEFUNCTION, keep_answer) && SET(WRITEDATA, &transfer->answer) &&
           configure_tls(transfer, &endpoint->options->tls);
}

static int sender_init(struct sender *sender, const struct endpoint_options *options, int64_t timeout_ns)
{
    struct error error;
    if (libcurl_load(&error))
        return spate_give_up(sender->task, "%s", error.message);
    if (endpoint_init(sender->task, &sender->endpoint, options))
        return SPATE_FAILED;
    sender->multi = libcurl.curl_multi_init();
    for (uint32_t i = 0; i < sender->transfer_count; i++) {
        if (!sender->multi || !configure(&sender->transfers[i], &sender->endpoint, timeout_ns))
            return spate_give_up(sender->task, "libcurl lacks a feature; it must be 7.85 or later, with TLS");
    }
    return SPATE_OK;
}

struct sender *sender_new(spate_task *task, const struct endpoint_options *options, uint32_t concurrency,
                          int64_t timeout_ns)
{
    struct sender *sender = memory_new(1, sizeof *sender);
    sender->task = task;
    sender->transfers = memory_new(concurrency, sizeof *sender->transfers);
    sender->transfer_count = concurrency;
    if (sender_init(sender, options, timeout_ns) == SPATE_OK)
        return sender;
    sender_free(sender);
    return NULL;
}

static void end_transfer(struct sender *sender, struct transfer *transfer)
{
    if (!transfer->headers)
        return;
    libcurl.curl_multi_remove_handle(sender->multi, transfer->handle);
    libcurl.curl_slist_free_all(transfer->headers);
    transfer->headers = NULL;
}

void sender_free(struct sender *sender)
{
    if (!sender)
        return;
    for (uint32_t i = 0; i < sender->transfer_count && sender->transfers[i].handle; i++) {
        end_transfer(sender, &sender->transfers[i]);
        libcurl.curl_easy_cleanup(sender->transfers[i].handle);
        buffer_fini(&sender->transfers[i].answer);
    }
    if (sender->multi)
        libcurl.curl_multi_cleanup(sender->multi);
    endpoint_fini(&sender->endpoint);
    free(sender->transfers);
    free(sender);
}

static int begin_transfer(struct sender *sender, struct transfer *transfer)
{
    struct http_request *request = transfer->request;
    transfer->answer.size = 0;
    transfer->problem[0] = request->refusal[0] = '\0';
    transfer->headers = endpoint_headers(&sender->endpoint, request->content_type, request->key);
    if (!SET(HTTPHEADER, transfer->headers) || !SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) ||
        !SET(POSTFIELDS, buffer_text(&request->body)) ||
        libcurl.curl_multi_add_handle(sender->multi, transfer->handle) != CURLM_OK)
        return spate_fail(sender->task, "libcurl cannot begin a request");
    return SPATE_OK;
}

/* ---- Answers ---- */

/* For answers that are about the topology's options rather than the rows, and so would meet every row. */
static const char *what_to_mend(long status)
{
    if (status >= 300 && status < 400)
        return "redirects are not followed, so give the final 'url'";
    if (status == 401 || status == 403 || status == 407)
        return "check the token, or the user and password";
    if (status == 404 || status == 405 || status == 410)
        return "check 'url'";
    return status == 415 ? "check 'format', or set a Content-Type in 'headers'" : NULL;
}

static bool is_refusal(long status, int64_t retry_after_s)
{
    /* A server may answer 409 while it still works on an earlier request with the same key. */
    return status >= 400 && status < 500 && status != 408 && status != 429 &&
           !(status == 409 && retry_after_s > 0);
}

static void explain_refusal(const struct sender *sender, struct transfer *transfer, long status)
{
    char quote[QUOTED_ANSWER_BYTES];
    struct buffer *answer = &transfer->answer;
    for (size_t i = 0; i < answer->size; i++) {
        if (iscntrl((unsigned char)answer->data[i]))
            answer->data[i] = ' ';
    }
    buffer_text(answer);
    secrets_hide(&sender->endpoint.secrets, answer->data, answer->size + 1);
    snprintf(quote, sizeof quote, "%s", answer->data);
    snprintf(transfer->request->refusal, HTTP_REFUSAL_BYTES, "the server answered %ld%s%s", status,
             *quote ? ": " : "", quote);
}

static int take_answer(struct sender *sender, struct transfer *transfer, struct round *round)
{
    long status = 0;
    curl_off_t retry_after_s = 0;
    libcurl.curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    libcurl.curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
    if (what_to_mend(status))
        return spate_fail(sender->task, "%s answered %ld; %s", sender->endpoint.name, status,
                          what_to_mend(status));
    if (is_refusal(status, retry_after_s)) {
        explain_refusal(sender, transfer, status);
    } else if (status < 200 || status >= 300) {
        snprintf(round->outage, sizeof round->outage, "it answered %ld", status);
        round->retry_after_s = CLAMP(retry_after_s, round->retry_after_s, LONGEST_RETRY_AFTER_S);
        return SPATE_OK;
    }
    transfer->request = NULL;
    return SPATE_OK;
}

static int take_failure(struct sender *sender, struct transfer *transfer, CURLcode code, struct round *round)
{
    const char *problem = *transfer->problem ? transfer->problem : libcurl.curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
        code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT ||
        code == CURLE_BAD_FUNCTION_ARGUMENT)
        return spate_fail(sender->task, "cannot send to %s: %s", sender->endpoint.name, problem);
    snprintf(round->outage, sizeof round->outage, "%s", problem);
    return SPATE_OK;
}

static int take_results(struct sender *sender, struct round *round)
{
    int left;
    for (const CURLMsg *message; (message = libcurl.curl_multi_info_read(sender->multi, &left));) {
        struct transfer *transfer = sender->transfers;
        while (transfer->handle != message->easy_handle)
            transfer++;
        CURLcode code = message->data.result;
        end_transfer(sender, transfer);
        round->running--;
        if (code == CURLE_OK ? take_answer(sender, transfer, round)
                             : take_failure(sender, transfer, code, round))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* ---- Sending ---- */

static int try_once(struct sender *sender, struct round *round)
{
    if (endpoint_renew_credentials(sender->task, &sender->endpoint))
        return SPATE_FAILED;
    for (uint32_t i = 0; i < sender->transfer_count; i++) {
        round->running += sender->transfers[i].request != NULL;
        if (sender->transfers[i].request && begin_transfer(sender, &sender->transfers[i]))
            return SPATE_FAILED;
    }
    while (round->running > 0) {
        int active;
        CURLMcode code = libcurl.curl_multi_poll(sender->multi, NULL, 0, POLL_MS, NULL);
        if (code != CURLM_OK || (code = libcurl.curl_multi_perform(sender->multi, &active)) != CURLM_OK)
            return spate_fail(sender->task, "libcurl: %s", libcurl.curl_multi_strerror(code));
        if (take_results(sender, round) || spate_sleep(sender->task, 1))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int back_off(struct sender *sender, const struct round *round)
{
    spate_task *task = sender->task;
    int64_t asked_ns = spate_now(task) + round->retry_after_s * SPATE_SECOND;
    outage_note(task, &sender->outage, "%s: %s", sender->endpoint.name, round->outage);
    spate_counter_add(task, "retries", 1);
    return outage_wait(task, &sender->outage) ? SPATE_FAILED : spate_sleep(task, asked_ns - spate_now(task));
}

int sender_send(struct sender *sender, struct http_request *requests, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        sender->transfers[i].request = &requests[i];
    for (;;) {
        struct round round = {0};
        if (try_once(sender, &round))
            return SPATE_FAILED;
        if (!*round.outage)
            break;
        if (back_off(sender, &round))
            return SPATE_FAILED;
    }
    outage_end(sender->task, &sender->outage);
    spate_counter_add(sender->task, "requests", count);
    return SPATE_OK;
}
