/* A task sits in a seat, which has one runner: "WORKER/CONFIG", or just "WORKER" where there is no
 * infrastructure file. A worker's name has no slash. */
#ifndef COORDINATOR_JOB_SEAT_H
#define COORDINATOR_JOB_SEAT_H

#include <stdio.h>
#include <string.h>

#include "engine/net/keyfile.h"

struct worker_name {
    char text[MEMBER_NAME_BYTES];
};

static inline struct worker_name seat_worker(const char *seat)
{
    struct worker_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(seat, "/"), seat);
    return name;
}

/* NULL if it names none. */
static inline const char *seat_config(const char *seat)
{
    const char *slash = strchr(seat, '/');
    return slash ? slash + 1 : NULL;
}

/* `worker` may also be any of that worker's seats. */
static inline bool seat_is_on(const char *seat, const char *worker)
{
    for (; *seat == *worker && *seat && *seat != '/'; seat++)
        worker++;
    return (!*seat || *seat == '/') && (!*worker || *worker == '/');
}

#endif
