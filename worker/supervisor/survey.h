/* Finds out which node configurations a worker can provide, by starting a runner through each launcher. */
#ifndef WORKER_SUPERVISOR_SURVEY_H
#define WORKER_SUPERVISOR_SURVEY_H

#include <uv.h>

#include "proto/control.pb-c.h"
#include "worker/supervisor/hosts.h"

struct survey;

/* The strings and the hosts are borrowed. */
struct survey_config {
    uv_loop_t *loop;
    const struct hosts *hosts; /* NULL where runners are threads */
    const char *key_path, *worker_folder;
    uint64_t limit_ms;
    void *context;
    /* Called once, from the loop, when its processes have gone. The survey must not be used again. `answer`
     * is NULL if it was abandoned. */
    void (*on_done)(void *context, struct survey *survey, const Spate__FromWorker__Surveyed *answer);
};

struct survey *survey_start(const struct survey_config *config, const Spate__ToWorker__Survey *order);
void survey_abandon(struct survey *survey);

#endif
