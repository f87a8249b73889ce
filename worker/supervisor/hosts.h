/* The addresses on which a worker's runners listen, as numbers. Zero has none. */
#ifndef WORKER_SUPERVISOR_HOSTS_H
#define WORKER_SUPERVISOR_HOSTS_H

#include "engine/net/address.h"

/* Each is empty if there is none. */
struct hosts {
    char usual[ADDRESS_HOST_BYTES]; /* the first that was added; one of the other two */
    char ipv4[ADDRESS_HOST_BYTES], ipv6[ADDRESS_HOST_BYTES];
    bool is_advertised; /* others are given another address for the usual one, which may then be a wildcard */
};

/* Takes a name or a number, at most one for each family. */
int hosts_add(struct hosts *hosts, const char *host, struct error *error) MUST_CHECK;

/* Call it after the last. On the loopback, the other family's loopback serves as well. */
void hosts_complete(struct hosts *hosts);

/* Whether a runner could listen there now. */
bool host_is_usable(const char *host);

#endif
