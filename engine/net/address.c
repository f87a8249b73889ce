#include "engine/net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char HOST_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%";

int address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon[1] == '\0' || colon[1 + strspn(colon + 1, "0123456789")] != '\0')
        return error_set(error, ERROR_INVALID, "'%s' is not of the form HOST:PORT", text);
    unsigned long port = strtoul(colon + 1, NULL, 10);
    if (port > UINT16_MAX)
        return error_set(error, ERROR_INVALID, "the port of '%s' is above %d", text, UINT16_MAX);

    const char *host = text;
    size_t size = (size_t)(colon - text);
    if (size > 2 && host[0] == '[' && host[size - 1] == ']') {
        host++;
        size -= 2;
    } else if (memchr(host, ':', size)) {
        return error_set(error, ERROR_INVALID, "write an IPv6 address as [HOST]:PORT, not as '%s'", text);
    } else if (size == 0 || (size == 1 && host[0] == '*')) {
        host = "0.0.0.0";
        size = strlen(host);
    }
    if (size >= ADDRESS_HOST_BYTES || strspn(host, HOST_CHARACTERS) < size)
        return error_set(error, ERROR_INVALID, "'%s' does not start with a host's name or number", text);
    *address = (struct address){.port = (uint16_t)port};
    memcpy(address->host, host, size);
    return 0;
}

int address_parse_listened(const char *text, struct address *address, struct error *error)
{
    if (!*text || text[strspn(text, "0123456789")])
        return address_parse(text, address, error);
    char whole[ADDRESS_TEXT_BYTES];
    snprintf(whole, sizeof whole, "127.0.0.1:%s", text);
    return address_parse(whole, address, error);
}

bool address_is_ipv6(const struct address *address)
{
    return strchr(address->host, ':') != NULL;
}

bool address_is_wildcard(const struct address *address)
{
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_BYTES])
{
    snprintf(text, ADDRESS_TEXT_BYTES, address_is_ipv6(address) ? "[%s]:%u" : "%s:%u", address->host,
             address->port);
}

static int look_up(const struct address *address, struct sockaddr_storage *number, socklen_t *size,
                   struct error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found;
    int status = getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        return error_set(error, ERROR_FAILED, "cannot find the host '%s': %s", address->host,
                         gai_strerror(status));
    const struct addrinfo *best = found;
    while (best->ai_family != AF_INET && best->ai_next)
        best = best->ai_next;
    memcpy(number, best->ai_addr, best->ai_addrlen);
    *size = best->ai_addrlen;
    freeaddrinfo(found);
    return 0;
}

static void format_number(const void *number, socklen_t size, char host[ADDRESS_HOST_BYTES])
{
    getnameinfo(number, size, host, ADDRESS_HOST_BYTES, NULL, 0, NI_NUMERICHOST);
}

int address_resolve(struct address *address, struct error *error)
{
    struct sockaddr_storage number;
    socklen_t size;
    if (look_up(address, &number, &size, error) != 0)
        return ERROR_FAILED;
    format_number(&number, size, address->host);
    return 0;
}

int address_listen(struct address *address)
{
    union {
        struct sockaddr_storage storage;
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } number;
    socklen_t size;
    if (look_up(address, &number.storage, &size, NULL) != 0) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    int descriptor = socket(number.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(descriptor, &number.any, size) != 0 || listen(descriptor, SOMAXCONN) != 0 ||
        getsockname(descriptor, &number.any, &size) != 0) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return -1;
    }
    address->port = ntohs(number.any.sa_family == AF_INET6 ? number.ipv6.sin6_port : number.ipv4.sin_port);
    return descriptor;
}

int address_connect(const struct address *address, int *descriptor, struct error *error)
{
    struct sockaddr_storage number;
    socklen_t size;
    if (look_up(address, &number, &size, error) != 0)
        return ERROR_FAILED;
    *descriptor = socket(number.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*descriptor >= 0 &&
        (connect(*descriptor, (struct sockaddr *)&number, size) == 0 || errno == EINPROGRESS))
        return 0;
    int status = error_set(error, ERROR_FAILED, "%s", strerror(errno));
    if (*descriptor >= 0)
        close(*descriptor);
    return status;
}

int address_local_toward(const struct address *peer, char host[ADDRESS_HOST_BYTES], struct error *error)
{
    struct sockaddr_storage number;
    socklen_t size;
    if (look_up(peer, &number, &size, error) != 0)
        return ERROR_FAILED;
    /* Connecting a datagram socket only consults the routing table. */
    int probe = socket(number.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int status = 0;
    if (probe < 0 || connect(probe, (struct sockaddr *)&number, size) != 0 ||
        getsockname(probe, (struct sockaddr *)&number, &size) != 0)
        status = error_from_errno(error, "cannot find a route to %s", peer->host);
    else
        format_number(&number, size, host);
    if (probe >= 0)
        close(probe);
    return status;
}

void address_of_machine(char host[ADDRESS_HOST_BYTES])
{
    snprintf(host, ADDRESS_HOST_BYTES, "127.0.0.1");
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return;
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET && (at->ifa_flags & IFF_RUNNING) &&
            !(at->ifa_flags & IFF_LOOPBACK)) {
            format_number(at->ifa_addr, sizeof(struct sockaddr_in), host);
            break;
        }
    }
    freeifaddrs(interfaces);
}
