/* Work that is due. It is done in slices, between which the faces get their turn. */
#include "worker/node/internal.h"

#define SLICE_NS (5 * MILLISECOND_NS)

void chore_init(struct chore *chore, void (*run)(struct station *station, struct chore *chore))
{
    ring_init(&chore->link);
    chore->run = run;
}

static void run_slice(uv_idle_t *runner)
{
    struct station *station = CONTAINER_OF(runner, struct station, agenda_runner);
    int64_t end_ns = clock_steady_ns() + SLICE_NS;
    for (struct ring *link; (link = ring_take(&station->agenda));) {
        struct chore *chore = CONTAINER_OF(link, struct chore, link);
        chore->run(station, chore);
        if (clock_steady_ns() >= end_ns)
            return;
    }
    uv_idle_stop(runner);
}

void agenda_add(struct station *station, struct chore *chore)
{
    if (!ring_is_empty(&chore->link) || uv_is_closing((uv_handle_t *)&station->agenda_runner))
        return;
    ring_append(&station->agenda, &chore->link);
    uv_idle_start(&station->agenda_runner, run_slice);
}
