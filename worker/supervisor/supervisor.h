/* A worker's runners: it carries out the coordinator's orders, and reports what they do. */
#ifndef WORKER_SUPERVISOR_SUPERVISOR_H
#define WORKER_SUPERVISOR_SUPERVISOR_H

#include <spate.h>
#include <uv.h>

#include "engine/checkpoint/sealing.h"
#include "worker/node/node.h"
#include "worker/supervisor/hosts.h"
#include "worker/supervisor/reach.h"
#include "worker/supervisor/runner_ids.h"

/* The owner fills in the first part, which is borrowed, and zeroes the rest. */
struct supervisor {
    uv_loop_t *loop;
    const char *name;
    const struct hosts *hosts;                                /* NULL for threads */
    const struct reach *reach;                                /* likewise */
    const char *key_path, *snapshot_key_path, *worker_folder; /* real paths that launchers hide, or NULL */
    const struct snapshot_key *snapshot_key;                  /* or NULL */
    const char *folder; /* where libraries are unpacked, which is the supervisor's alone; NULL for threads */
    const char *copy_root;   /* where runners keep local copies of checkpoints; NULL to keep none */
    const char *stream_root; /* or NULL */
    const struct node *node; /* or NULL */
    const spate_operator *const *builtins; /* set if runners are threads */
    void *context;
    void (*report)(void *context, const Spate__FromWorker *message);
    void (*on_empty)(void *context); /* supervisor_is_empty has become true */

    struct ward **wards;
    size_t ward_count;
    struct survey **surveys; /* all but the last are abandoned */
    size_t survey_count;
    uint64_t started_count;
    bool pauses_output;
    bool pauses_messages;
};

/* Whether it has no runner, not even one that tries a launcher. */
bool supervisor_is_empty(const struct supervisor *supervisor);

/* It must be empty. */
void supervisor_fini(struct supervisor *supervisor);

/* May change the order. */
void supervisor_obey(struct supervisor *supervisor, Spate__ToWorker *order);

/* Back-pressure: what is paused is not read from the runners. */
void supervisor_pause(struct supervisor *supervisor, bool pauses_output, bool pauses_messages);

/* Adds the runners that are still reported on. */
void supervisor_list_runners(const struct supervisor *supervisor, struct runner_ids *ids);

/* Kills, without a report, the runners that the coordinator does not want, and drops the copies of topologies
 * that have ended. */
void supervisor_follow_welcome(struct supervisor *supervisor, const Spate__Welcome *welcome);

/* Kills every runner, and reports this cause for each. For NULL nothing more is reported about them. */
void supervisor_kill_all(struct supervisor *supervisor, const char *cause);

#endif
