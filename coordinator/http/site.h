/* Where the HTTP API is, and whether a request was meant for it. */
#ifndef COORDINATOR_HTTP_SITE_H
#define COORDINATOR_HTTP_SITE_H

#include "coordinator/http/settings.h"
#include "engine/net/address.h"

struct site {
    const struct http_settings *settings;
    struct address address, advertised; /* the first with its host as it was given */
    bool is_loopback;
    char url[sizeof "https://" + ADDRESS_TEXT_BYTES];
};

/* Gives a listening socket. `advertised` is the HOST:PORT of key files, and `folder` keeps a port that was
 * free to choose. */
int site_open(struct site *site, const struct http_settings *settings, const char *advertised,
              const char *folder, int *descriptor, struct error *error) MUST_CHECK;

/* Takes the headers Host and Origin, or NULL. It refuses a name that someone else could have pointed at this
 * machine, and what another site's page sends. */
int site_admit(const struct site *site, const char *host, const char *origin, struct error *error) MUST_CHECK;

#endif
