/* The fake clock and network: a queue of what will happen. */
#include "tests/support/simulation/internal.h"

enum {
    SLOW_MESSAGE_ODDS = 20,
    SLOW_MESSAGE_FACTOR = 10
};

static bool is_earlier(const struct event *a, const struct event *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->sequence < b->sequence;
}

void event_schedule(struct simulation *simulation, int64_t delay_ns, struct event event)
{
    event.time_ns = simulation->now_ns + delay_ns;
    event.sequence = simulation->event_sequence++;
    size_t at = simulation->event_count;
    (void)ARRAY_PUSH(simulation->events, simulation->event_count);
    for (; at > 0 && is_earlier(&event, &simulation->events[(at - 1) / 2]); at = (at - 1) / 2)
        simulation->events[at] = simulation->events[(at - 1) / 2];
    simulation->events[at] = event;
}

void event_transmit(struct simulation *simulation, uint64_t link, struct event event)
{
    int64_t delay_ns =
        (int64_t)(random_next(&simulation->random) % (uint64_t)(simulation->config.max_delay_ns + 1));
    if (random_below(&simulation->random, SLOW_MESSAGE_ODDS) == 0)
        delay_ns *= SLOW_MESSAGE_FACTOR;
    int64_t *free_at_ns = &simulation->link_free_at_ns[random_mix(link) % LINK_SLOTS];
    *free_at_ns = MAX_OF(*free_at_ns, simulation->now_ns + delay_ns);
    event_schedule(simulation, *free_at_ns - simulation->now_ns, event);
}

static struct event pop_first(struct simulation *simulation)
{
    struct event *events = simulation->events, first = events[0], last = events[--simulation->event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < simulation->event_count; at = child) {
        child += child + 1 < simulation->event_count && is_earlier(&events[child + 1], &events[child]);
        if (!is_earlier(&events[child], &last))
            break;
        events[at] = events[child];
    }
    events[at] = last;
    return first;
}

static void event_fini(struct event *event)
{
    message_free(event->message);
    buffer_fini(&event->bytes);
}

bool event_run_next(struct simulation *simulation, int64_t until_ns)
{
    if (simulation->event_count == 0 || simulation->events[0].time_ns > until_ns)
        return false;
    struct event event = pop_first(simulation);
    simulation->now_ns = event.time_ns;
    event.happen(simulation, &event);
    event_fini(&event);
    return true;
}

void events_fini(struct simulation *simulation)
{
    for (size_t i = 0; i < simulation->event_count; i++)
        event_fini(&simulation->events[i]);
    free(simulation->events);
}
