/* The fake clock and network: a queue of what will happen. */
#include "engine/base/pool.h"
#include "tests/support/simulation/internal.h"

enum {
    SLOW_MESSAGE_ODDS = 20,
    SLOW_LINK_ODDS = 8,
    SLOW_MESSAGE_FACTOR = 10
};

struct appointment {
    int64_t time_ns;
    uint64_t sequence;
    struct event *event;
};

static bool is_earlier(const struct appointment *a, const struct appointment *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->sequence < b->sequence;
}

static void push(struct simulation *simulation, struct appointment appointment)
{
    size_t at = simulation->event_count++;
    if (at == simulation->agenda_capacity) {
        simulation->agenda_capacity = 2 * at + 64;
        simulation->agenda =
            memory_resize(simulation->agenda, simulation->agenda_capacity, sizeof appointment);
    }
    for (; at > 0 && is_earlier(&appointment, &simulation->agenda[(at - 1) / 2]); at = (at - 1) / 2)
        simulation->agenda[at] = simulation->agenda[(at - 1) / 2];
    simulation->agenda[at] = appointment;
}

static struct appointment pop_first(struct simulation *simulation)
{
    struct appointment *agenda = simulation->agenda, first = agenda[0],
                       last = agenda[--simulation->event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < simulation->event_count; at = child) {
        child += child + 1 < simulation->event_count && is_earlier(&agenda[child + 1], &agenda[child]);
        if (!is_earlier(&agenda[child], &last))
            break;
        agenda[at] = agenda[child];
    }
    agenda[at] = last;
    return first;
}

int64_t random_duration(struct simulation *simulation, int64_t most_ns)
{
    return (int64_t)(random_next(&simulation->random) % (uint64_t)(most_ns + 1));
}

void event_schedule(struct simulation *simulation, int64_t delay_ns, struct event event)
{
    struct event *copy = pool_take(sizeof *copy);
    *copy = event;
    push(simulation, (struct appointment){simulation->now_ns + delay_ns, simulation->event_sequence++, copy});
}

void event_transmit(struct simulation *simulation, uint64_t link, int64_t max_delay_ns, struct event event)
{
    int64_t delay_ns = random_duration(simulation, max_delay_ns);
    bool is_slow_link =
        simulation->config.has_slow_links && random_mix(link ^ simulation->config.seed) % SLOW_LINK_ODDS == 0;
    if (is_slow_link || random_below(&simulation->random, SLOW_MESSAGE_ODDS) == 0)
        delay_ns *= SLOW_MESSAGE_FACTOR;
    int64_t *free_at_ns = &simulation->link_free_at_ns[random_mix(link) % LINK_SLOTS];
    *free_at_ns = MAX_OF(*free_at_ns, simulation->now_ns + delay_ns);
    event_schedule(simulation, *free_at_ns - simulation->now_ns, event);
}

/* These times only rise, and an event that waits keeps its sequence number, so a link keeps its order. */
static int64_t held_until_ns(const struct event *event)
{
    const struct fake_runner *runner = event->runner;
    switch (event->route) {
    case ROUTE_WITHIN:
        return runner->frozen_until_ns;
    case ROUTE_UP:
    case ROUTE_TO_WORKER:
        return runner->worker->away_until_ns;
    case ROUTE_DOWN:
        return MAX_OF(runner->frozen_until_ns, runner->worker->away_until_ns);
    case ROUTE_PEER:
        return MAX_OF(runner->frozen_until_ns,
                      MAX_OF(runner->worker->isolated_until_ns, event->sender->worker->isolated_until_ns));
    default:
        return 0;
    }
}

static void event_free(struct event *event)
{
    message_free(event->message);
    snapshot_piece_free(event->piece);
    protobuf_free(event->control);
    pool_return(event);
}

bool event_run_next(struct simulation *simulation, int64_t until_ns)
{
    if (simulation->event_count == 0 || simulation->agenda[0].time_ns > until_ns)
        return false;
    struct appointment next = pop_first(simulation);
    simulation->now_ns = next.time_ns;
    next.time_ns = held_until_ns(next.event);
    if (next.time_ns > simulation->now_ns) {
        push(simulation, next);
        return true;
    }
    if (control_is_connected(simulation, next.event))
        next.event->happen(simulation, next.event);
    event_free(next.event);
    return true;
}

void events_fini(struct simulation *simulation)
{
    for (size_t i = 0; i < simulation->event_count; i++)
        event_free(simulation->agenda[i].event);
    free(simulation->agenda);
}
