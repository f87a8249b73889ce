/* Preloaded into a worker, it sends connections for 127.0.0.2:PORT to the relay at 127.0.0.1:$RELAY_PORT.
 * They come from the address 127.1.0.0 + PORT, which tells the relay where they were going. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RELAYED_HOST = 0x7f000002,
    SOURCE_NETWORK = 0x7f010000,
};

static int detour(int descriptor, const struct sockaddr *address, socklen_t size)
{
    const char *relay_port = getenv("RELAY_PORT");
    struct sockaddr_in to = {0};
    if (size == sizeof to)
        memcpy(&to, address, sizeof to);
    if (!relay_port || to.sin_family != AF_INET || ntohl(to.sin_addr.s_addr) != RELAYED_HOST)
        return (int)syscall(SYS_connect, descriptor, address, size);

    struct sockaddr_in from = {.sin_family = AF_INET,
                               .sin_addr = {htonl(SOURCE_NETWORK + ntohs(to.sin_port))}};
    to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    to.sin_port = htons((uint16_t)strtol(relay_port, NULL, 10));
    if (bind(descriptor, (struct sockaddr *)&from, sizeof from) != 0)
        return -1;
    return (int)syscall(SYS_connect, descriptor, &to, sizeof to);
}

__typeof__(connect) connect __attribute__((alias("detour")));
