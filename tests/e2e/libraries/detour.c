/* Preloaded into a worker, it sends connections for 127.0.0.2:PORT and [::1]:PORT to the relay at
 * 127.0.0.1:$RELAY_PORT. They come from the address 127.N.0.0 + PORT, where N is twice $RELAY_TAG, plus one
 * for IPv6. That tells the relay whose they are and where they were going. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RELAYED_HOST = 0x7f000002,
    LOOPBACK_NETWORK = 0x7f000000,
};

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* An IPv6 socket reaches IPv4 by a mapped address. */
static union address address_of(bool is_ipv6, uint32_t host, uint16_t port)
{
    if (!is_ipv6)
        return (union address){.ipv4 = {AF_INET, htons(port), {htonl(host)}, {0}}};
    union address mapped = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    mapped.ipv6.sin6_addr.s6_addr32[2] = htonl(UINT16_MAX);
    mapped.ipv6.sin6_addr.s6_addr32[3] = htonl(host);
    return mapped;
}

static int detour(int descriptor, const struct sockaddr *address, socklen_t size)
{
    const char *relay_port = getenv("RELAY_PORT"), *tag = getenv("RELAY_TAG");
    union address to = {.ipv6 = {0}};
    if (size <= sizeof to)
        memcpy(&to, address, size);
    bool is_ipv6 = to.any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&to.ipv6.sin6_addr);
    bool is_ipv4 = to.any.sa_family == AF_INET && ntohl(to.ipv4.sin_addr.s_addr) == RELAYED_HOST;
    if (!relay_port || !tag || !(is_ipv4 || is_ipv6))
        return (int)syscall(SYS_connect, descriptor, address, size);

    uint32_t network = (2 * (uint32_t)strtol(tag, NULL, 10) + is_ipv6) << 16;
    uint16_t port = ntohs(is_ipv6 ? to.ipv6.sin6_port : to.ipv4.sin_port);
    union address from = address_of(is_ipv6, LOOPBACK_NETWORK + network + port, 0);
    to = address_of(is_ipv6, INADDR_LOOPBACK, (uint16_t)strtol(relay_port, NULL, 10));
    if (bind(descriptor, &from.any, size) != 0)
        return -1;
    return (int)syscall(SYS_connect, descriptor, &to, size);
}

__typeof__(connect) connect __attribute__((alias("detour")));
