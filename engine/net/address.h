/* TCP addresses, written HOST:PORT, or [HOST]:PORT for IPv6. */
#ifndef ENGINE_NET_ADDRESS_H
#define ENGINE_NET_ADDRESS_H

#include "engine/base/error.h"

enum {
    ADDRESS_HOST_BYTES = 256,
    ADDRESS_TEXT_BYTES = ADDRESS_HOST_BYTES + 8
};

struct address {
    char host[ADDRESS_HOST_BYTES]; /* without brackets */
    uint16_t port;
};

/* A host of `*`, or none, becomes 0.0.0.0. */
int address_parse(const char *text, struct address *address, struct error *error) MUST_CHECK;

/* The same, but a port alone is on 127.0.0.1. */
int address_parse_listened(const char *text, struct address *address, struct error *error) MUST_CHECK;
void address_format(const struct address *address, char text[ADDRESS_TEXT_BYTES]);
bool address_is_ipv6(const struct address *address);
bool address_is_wildcard(const struct address *address);

/* Replaces a host name by its number, IPv4 if it has one. */
int address_resolve(struct address *address, struct error *error) MUST_CHECK;

/* Returns a listening socket that does not block, and fills in the real port; or -1 with errno set. */
int address_listen(struct address *address) MUST_CHECK;

/* Makes a socket that does not block, and begins to connect it. The message is only the cause. */
int address_connect(const struct address *address, int *descriptor, struct error *error) MUST_CHECK;

/* The number of the local interface that packets to `peer` leave from. Nothing is sent. */
int address_local_toward(const struct address *peer, char host[ADDRESS_HOST_BYTES],
                         struct error *error) MUST_CHECK;

/* The IPv4 number of the first interface that is up and not the loopback, else the loopback's. */
void address_of_machine(char host[ADDRESS_HOST_BYTES]);

#endif
