/* A worker's runners: it carries out the coordinator's orders, and reports what they do. */
#ifndef WORKER_SUPERVISOR_SUPERVISOR_H
#define WORKER_SUPERVISOR_SUPERVISOR_H

#include <spate.h>
#include <uv.h>

#include "proto/control.pb-c.h"

/* The owner fills in the first part, which is borrowed, and zeroes the rest. */
struct supervisor {
    uv_loop_t *loop;
    const char *name;
    const char *host;   /* may be NULL */
    const char *folder; /* where libraries are unpacked, which is the supervisor's alone; NULL for threads */
    const spate_operator *const *builtins; /* set if runners are threads */
    void *context;
    void (*report)(void *context, const Spate__FromWorker *message);
    void (*on_empty)(void *context); /* the last runner has gone */

    struct ward **wards;
    size_t ward_count;
    uint64_t started_count;
    bool pauses_output;
    bool pauses_messages;
};

/* It must have no runners. */
void supervisor_fini(struct supervisor *supervisor);

/* May change the order. */
void supervisor_obey(struct supervisor *supervisor, Spate__ToWorker *order);

/* Back-pressure: says how many bytes of reports have not been acknowledged. */
void supervisor_set_backlog(struct supervisor *supervisor, size_t bytes);

/* Kills every runner, and reports this cause for each. For NULL nothing more is reported about them. */
void supervisor_kill_all(struct supervisor *supervisor, const char *cause);

#endif
