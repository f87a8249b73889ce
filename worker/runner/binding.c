#include "worker/runner/binding.h"

#include <string.h>

#include "engine/net/address.h"
#include "engine/net/socket.h"
#include "worker/runner/routes.h"

#define SCHEME "tcp://"

struct binding {
    void *socket;
    const Spate__Boot *boot;
    struct arena *arena;
};

static char *endpoint_at(struct arena *arena, const char *host, uint32_t port)
{
    return arena_format(arena, strchr(host, ':') ? SCHEME "[%s]:%u" : SCHEME "%s:%u", host, port);
}

static uint32_t bound_port(void *socket)
{
    char endpoint[sizeof SCHEME + ADDRESS_TEXT_BYTES];
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint});
    return (uint32_t)strtoul(strrchr(endpoint, ':') + 1, NULL, 10);
}

/* Without a range both of its ends are 0, for which the system chooses. */
static int bind_free_port(const struct binding *binding, const char *host, struct error *error)
{
    const Spate__Boot *boot = binding->boot;
    socket_set(binding->socket, ZMQ_IPV6, strchr(host, ':') != NULL); /* it holds for the binds that follow */
    for (uint32_t port = boot->first_port; port <= boot->last_port; port++) {
        struct arena arena = {0};
        int cause = zmq_bind(binding->socket, endpoint_at(&arena, host, port)) == 0 ? 0 : zmq_errno();
        arena_fini(&arena);
        if (cause == 0)
            return 0;
        if (cause != EADDRINUSE || port == 0)
            return error_set(error, ERROR_FAILED, "cannot listen for other runners on %s: %s", host,
                             zmq_strerror(cause));
    }
    return error_set(error, ERROR_FAILED,
                     "every port of --ports %u-%u is in use on %s; give worker '%s' more", boot->first_port,
                     boot->last_port, host, boot->worker);
}

static int bind_host(const struct binding *binding, const char *host, char **endpoint, struct error *error)
{
    const Spate__Boot *boot = binding->boot;
    if (bind_free_port(binding, host, error))
        return ERROR_FAILED;
    bool is_advertised = boot->advertised_host && strcmp(host, boot->host) == 0;
    *endpoint = endpoint_at(binding->arena, is_advertised ? boot->advertised_host : host,
                            bound_port(binding->socket));
    return 0;
}

static Spate__Port *describe_port(struct arena *arena, bool is_plain, Spate__Route__Family family,
                                  char *endpoint)
{
    Spate__Port *port = arena_new(arena, 1, sizeof *port);
    spate__port__init(port);
    port->is_plain = is_plain;
    port->family = family;
    port->endpoint = endpoint;
    return port;
}

int binding_listen(void *socket, bool is_plain, const Spate__Boot *boot, struct arena *arena,
                   Spate__FromRunner__Listening *listening, struct error *error)
{
    const struct binding binding = {socket, boot, arena};
    const char *hosts[FAMILY_COUNT] = {boot->host, boot->ipv4_host, boot->ipv6_host};
    char *usual;
    if (bind_host(&binding, boot->host, &usual, error))
        return ERROR_FAILED;
    for (Spate__Route__Family family = FAMILY(DEFAULT); family <= FAMILY(V6); family++) {
        char *endpoint = usual;
        if (!hosts[family])
            continue;
        if (strcmp(hosts[family], boot->host) != 0 && bind_host(&binding, hosts[family], &endpoint, error))
            return ERROR_FAILED;
        if (lane_number(is_plain, family) == DEFAULT_LANE)
            listening->endpoint = endpoint;
        else
            listening->ports[listening->n_ports++] = describe_port(arena, is_plain, family, endpoint);
    }
    return 0;
}
