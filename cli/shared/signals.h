/* Turns SIGINT and SIGTERM into a request to end, which a process can wait for like any other input. */
#ifndef CLI_SHARED_SIGNALS_H
#define CLI_SHARED_SIGNALS_H

#include <uv.h>

#include "engine/base/error.h"

/* From now on the first of these signals makes `descriptor` readable, and a second kills the process. */
int signals_catch(int *descriptor, struct error *error) MUST_CHECK;

/* Also makes the descriptor readable whenever a child ends. */
void signals_catch_children(void);

/* Empties the descriptor, and says whether the process has been asked to end. */
bool signals_take(void);

/* Waits until the descriptor is readable, which it then says, or for this long. */
bool descriptor_await(int descriptor, int timeout_ms);

/* The loop of a process that serves until it is asked to end. */
struct service {
    uv_loop_t loop;
    uv_poll_t signals;
    void (*stop)(struct service *service);
    void (*wind_down)(struct service *service);
};

/* `stop` is called at most once, on the loop, and must leave nothing that keeps it running. */
int service_init(struct service *service, void (*stop)(struct service *service),
                 struct error *error) MUST_CHECK;

/* Makes the first signal call `wind_down`. The second then calls `stop`, as does SIGNAL_HASTE at any time,
 * and the third kills the process. */
#define SIGNAL_HASTE SIGUSR1
void service_wind_down_first(struct service *service, void (*wind_down)(struct service *service));

/* Runs the loop until it has nothing left to do, and releases it. */
void service_run(struct service *service);

#endif
