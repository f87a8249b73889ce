#include "operators/connectors/listener/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/clock.h"
#include "engine/config/node.h"

/* A process that is dying may let go of its spool just before its port. */
#define PORT_PATIENCE_NS (500 * MILLISECOND_NS)
#define PORT_POLL_NS (20 * MILLISECOND_NS)
#define COMPLAINT_INTERVAL_NS (60 * SECOND_NS)

enum {
    FIRST_COMPLAINTS = 20
};

int listener_plan(spate_plan *plan, const struct listener_options *options)
{
    const spate_node *where = spate_plan_option(plan, "listen");
    struct address address;
    struct error error;
    if (!where->unresolved && address_parse_listened(options->address, &address, &error))
        return spate_plan_error(plan, where, "`listen`: %s", error.message);
    return tls_plan(plan, &options->tls, true);
}

int listener_open(spate_task *task, const struct listener_options *options)
{
    struct error error;
    struct address address;
    if (address_parse_listened(options->address, &address, &error) || address_resolve(&address, &error)) {
        spate_fail(task, "cannot listen on %s: %s", options->address, error.message);
        return -1;
    }
    int64_t deadline_ns = clock_steady_ns() + PORT_PATIENCE_NS;
    int descriptor, cause;
    do {
        descriptor = address_listen(&address);
        cause = descriptor < 0 ? errno : 0;
    } while (cause == EADDRINUSE && clock_steady_ns() < deadline_ns &&
             spate_sleep(task, PORT_POLL_NS) == SPATE_OK);
    if (descriptor < 0)
        spate_fail(task, "cannot listen on %s: %s", options->address, strerror(cause));
    return descriptor;
}

void listener_name_address(const struct sockaddr *address, char text[ADDRESS_TEXT_BYTES])
{
    socklen_t size =
        address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    struct address named = {0};
    char port[8] = "";
    getnameinfo(address, size, named.host, sizeof named.host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    named.port = (uint16_t)strtoul(port, NULL, 10);
    address_format(&named, text);
}

void listener_announce(spate_task *task, int descriptor, bool checks_clients)
{
    struct sockaddr_storage address = {0};
    char name[ADDRESS_TEXT_BYTES];
    getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    listener_name_address((struct sockaddr *)&address, name);
    bool is_loopback = strncmp(name, "127.", 4) == 0 || strncmp(name, "[::1]", 5) == 0;
    if (!is_loopback && !checks_clients)
        spate_log(task, "warning: whoever can reach %s may send rows, since it asks for no credentials",
                  name);
    spate_log(task, "listening on %s", name);
}

void listener_complain(struct complaints *complaints, struct spool *spool, const char *format, ...)
{
    uint64_t count = ++complaints->count;
    int64_t now_ns = clock_steady_ns(), due_ns = complaints->next_ns;
    if (count <= FIRST_COMPLAINTS)
        complaints->next_ns = now_ns + COMPLAINT_INTERVAL_NS;
    else if (now_ns < due_ns ||
             !atomic_compare_exchange_strong(&complaints->next_ns, &due_ns, now_ns + COMPLAINT_INTERVAL_NS))
        return;
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&line, ERROR_FAILED, format, arguments);
    va_end(arguments);
    spool_log(spool, "%s%s", line.message,
              count >= FIRST_COMPLAINTS ? " (only one such line a minute is logged)" : "");
}
