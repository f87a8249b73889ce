/* How a worker's runners and the others get at each other, besides the hosts that they listen on. */
#ifndef WORKER_SUPERVISOR_REACH_H
#define WORKER_SUPERVISOR_REACH_H

#include "engine/net/address.h"
#include "proto/runner.pb-c.h"

/* What users set. */
struct reach_settings {
    const char *advertised_host; /* or NULL */
    const char *ports;           /* FROM-TO, or NULL */
    bool dials_only, wants_compression;
};

struct reach {
    char advertised_host[ADDRESS_HOST_BYTES]; /* or empty; a name is left for the others to resolve */
    uint32_t first_port, last_port;           /* 0 without a range */
    bool dials_only, wants_compression;
};

int reach_init(struct reach *reach, const struct reach_settings *settings, struct error *error) MUST_CHECK;

/* The boot message borrows from it. */
void reach_describe(const struct reach *reach, Spate__Boot *boot);

#endif
