#include "engine/ndn/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_BYTES = 32 << 10,
    KEPT_OUTPUT_BYTES = 256 << 10, /* a larger buffer is freed once it is empty */
    IDLE_S = 10,                   /* before the kernel asks whether the peer is still there */
    SILENCE_MS = 30000,            /* after which it gives the peer up */
};

void ndn_link_init(struct ndn_link *link, int descriptor)
{
    static const struct {
        int level, name, value;
    } options[] = {{IPPROTO_TCP, TCP_NODELAY, 1},
                   {SOL_SOCKET, SO_KEEPALIVE, 1},
                   {IPPROTO_TCP, TCP_KEEPIDLE, IDLE_S},
                   {IPPROTO_TCP, TCP_KEEPINTVL, IDLE_S},
                   {IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_MS}};
    *link = (struct ndn_link){.descriptor = descriptor};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(descriptor, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

void ndn_link_fini(struct ndn_link *link)
{
    if (link->descriptor >= 0)
        close(link->descriptor);
    buffer_fini(&link->input);
    buffer_fini(&link->output);
    *link = (struct ndn_link){.descriptor = -1};
}

int ndn_link_dial(struct ndn_link *link, const struct address *address, struct error *error)
{
    int descriptor;
    if (address_connect(address, &descriptor, error))
        return ERROR_FAILED;
    ndn_link_init(link, descriptor);
    return 0;
}

static int judge_errno(struct error *error)
{
    return errno == EAGAIN || errno == EINTR ? 0 : error_set(error, ERROR_FAILED, "%s", strerror(errno));
}

int ndn_link_send(struct ndn_link *link, struct error *error)
{
    if (link->output.size == 0)
        return 0;
    ssize_t size = send(link->descriptor, link->output.data, link->output.size, MSG_NOSIGNAL);
    if (size < 0)
        return judge_errno(error);
    buffer_consume(&link->output, (size_t)size);
    if (link->output.size == 0 && link->output.capacity > KEPT_OUTPUT_BYTES)
        buffer_fini(&link->output);
    return 0;
}

int ndn_link_receive(struct ndn_link *link, struct error *error)
{
    if (link->taken > 0)
        buffer_consume(&link->input, link->taken);
    link->taken = 0;
    ssize_t size = recv(link->descriptor, buffer_reserve(&link->input, READ_BYTES), READ_BYTES, 0);
    if (size < 0)
        return judge_errno(error);
    link->input.size += (size_t)size;
    return size > 0 ? 0 : error_set(error, ERROR_FAILED, "the connection was closed");
}

enum frame_state ndn_link_take(struct ndn_link *link, spate_string *frame)
{
    spate_string all = buffer_view(&link->input), rest = {all.data + link->taken, all.size - link->taken};
    enum frame_state state = frame_take(&rest, frame);
    link->taken = all.size - rest.size;
    return state;
}
