/* named_load HOST:PORT NODE.pub STREAM FIRST DISTINCT REQUESTS WINDOW
 *
 * Asks over one connection for DISTINCT elements from FIRST on, round and round, with WINDOW requests in
 * flight. Element n must begin {"id":n, and one answer in a thousand has its signature checked. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/ndn/link.h"

enum {
    PATIENCE_MS = 60000,
    VERIFY_EVERY = 1000,
};

struct load {
    struct ndn_link link;
    struct ndn_key key;
    struct buffer name;
    size_t prefix_size;
    uint64_t first, distinct, requests, window;
    uint64_t sent, answered;
};

static uint64_t number_of(const struct load *load, uint64_t request)
{
    return load->first + request % load->distinct;
}

static spate_string name_of(struct load *load, uint64_t request)
{
    load->name.size = load->prefix_size;
    tlv_append_number(&load->name, TLV_SEQUENCE, number_of(load, request));
    return buffer_view(&load->name);
}

static void fill_window(struct load *load)
{
    for (; load->sent < MIN_OF(load->requests, load->answered + load->window); load->sent++)
        interest_append(&load->link.output, &(struct interest){.name = name_of(load, load->sent),
                                                               .nonce = (uint32_t)load->sent,
                                                               .lifetime_ms = PATIENCE_MS,
                                                               .hop_limit = NDN_DEFAULT_HOP_LIMIT});
}

/* A node that has the elements answers in the order in which it is asked. */
static bool is_next_answer(struct load *load, spate_string frame)
{
    struct packet packet;
    char start[32];
    snprintf(start, sizeof start, "{\"id\":%" PRIu64 ",", number_of(load, load->answered));
    return packet_parse(frame, &packet) == PACKET_DATA &&
           spate_string_equals(packet.data.name, name_of(load, load->answered)) &&
           name_has_prefix(packet.data.content, spate_text(start)) &&
           (load->answered % VERIFY_EVERY != 0 || data_verify(&packet.data, &load->key));
}

static int exchange(struct load *load, struct error *error)
{
    fill_window(load);
    if (ndn_link_send(&load->link, error))
        return ERROR_FAILED;
    struct pollfd ready = {load->link.descriptor, POLLIN | (load->link.output.size ? POLLOUT : 0), 0};
    if (poll(&ready, 1, PATIENCE_MS) != 1)
        return error_set(error, ERROR_FAILED, "answer %" PRIu64 " did not come", load->answered);
    if (ndn_link_receive(&load->link, error))
        return ERROR_FAILED;
    for (spate_string frame; ndn_link_take(&load->link, &frame) == FRAME_WHOLE; load->answered++)
        if (!is_next_answer(load, frame))
            return error_set(error, ERROR_FAILED, "answer %" PRIu64 " is wrong", load->answered);
    return 0;
}

static int begin(struct load *load, char **words, struct error *error)
{
    uint64_t *numbers[] = {&load->first, &load->distinct, &load->requests, &load->window};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = strtoull(words[3 + i], NULL, 10);
    if (load->distinct == 0 || load->window == 0)
        return error_set(error, ERROR_INVALID, "DISTINCT and WINDOW must be at least 1");
    struct address address;
    if (address_parse(words[0], &address, error) || ndn_key_read(&load->key, words[1], error) ||
        name_from_uri(spate_text(words[2]), &load->name, error))
        return ERROR_INVALID;
    load->prefix_size = load->name.size;
    return ndn_link_dial(&load->link, &address, error);
}

int main(int count, char **words)
{
    struct load load = {.link.descriptor = -1};
    struct error error = {.message = "usage: HOST:PORT NODE.pub STREAM FIRST DISTINCT REQUESTS WINDOW"};
    int status = count == 8 ? begin(&load, words + 1, &error) : ERROR_INVALID;
    while (!status && load.answered < load.requests)
        status = exchange(&load, &error);
    if (status)
        fprintf(stderr, "named_load: %s\n", error.message);
    ndn_link_fini(&load.link);
    buffer_fini(&load.name);
    return status ? 1 : 0;
}
