#include "coordinator/scheduler/sdp/menu.h"

enum {
    MAX_KNOWN_ROUTES = 1 << 16
};

struct known_route {
    uint32_t key; /* 0 if it is empty */
    struct route route;
};

static bool is_no_greater(const double *a, const double *b, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (a[i] > b[i])
            return false;
    return true;
}

static bool choice_is_no_worse(const struct choice *a, const struct choice *b, uint32_t bound_count)
{
    return a->is_exclusive <= b->is_exclusive && a->penalty <= b->penalty && a->response_s <= b->response_s &&
           a->cost <= b->cost && is_no_greater(a->bound_penalties, b->bound_penalties, bound_count);
}

static bool carriage_is_no_worse(const struct carriage *a, const struct carriage *b, uint32_t bound_count)
{
    return a->penalty <= b->penalty && a->delay_s <= b->delay_s && a->traffic <= b->traffic &&
           is_no_greater(a->bound_penalties, b->bound_penalties, bound_count);
}

/* Of equal choices the first stays. */
static bool is_beaten(const struct problem_stage *stage, uint32_t index, uint32_t first, uint32_t end)
{
    const struct choice *choice = &stage->choices[index];
    for (uint32_t i = first; i < end; i++)
        if (i != index && choice_is_no_worse(&stage->choices[i], choice, stage->bound_count) &&
            (i < index || !choice_is_no_worse(choice, &stage->choices[i], stage->bound_count)))
            return true;
    return false;
}

static void list_choices(struct menu *menu, const struct problem_stage *stage, struct stage_menu *list)
{
    uint32_t node_count = menu->problem->node_count, end = 0;
    list->choices = arena_new(&menu->arena, stage->choice_count, sizeof *list->choices);
    list->starts = arena_new(&menu->arena, node_count + 1, sizeof *list->starts);
    for (uint32_t node = 0; node < node_count; node++) {
        uint32_t first = end;
        while (end < stage->choice_count && stage->choices[end].node == node)
            end++;
        for (uint32_t i = first; i < end; i++)
            if (!is_beaten(stage, i, first, end))
                list->choices[list->choice_count++] = &stage->choices[i];
        list->node_count += end > first;
        list->starts[node + 1] = list->choice_count;
    }
}

static uint64_t *list_betters(struct menu *menu, const struct problem_stream *stream)
{
    uint32_t count = menu->problem->request->infrastructure->link_config_count;
    uint64_t *betters = arena_new(&menu->arena, count, sizeof *betters);
    for (uint32_t config = 0; config < count; config++)
        for (uint32_t other = 0; other < count; other++) {
            if (other == config || !(stream->configs >> config & stream->configs >> other & 1))
                continue;
            const struct carriage *mine = &stream->carriages[config], *theirs = &stream->carriages[other];
            if (carriage_is_no_worse(theirs, mine, stream->bound_count) &&
                (other < config || !carriage_is_no_worse(mine, theirs, stream->bound_count)))
                betters[config] |= UINT64_C(1) << other;
        }
    return betters;
}

static void list_sites(struct menu *menu)
{
    const struct infrastructure *infrastructure = menu->problem->request->infrastructure;
    menu->sites = arena_new(&menu->arena, infrastructure->site_count, sizeof *menu->sites);
    menu->site_of = arena_new(&menu->arena, infrastructure->node_count, sizeof *menu->site_of);
    for (uint32_t node = 0; node < infrastructure->node_count; node++) {
        menu->site_of[node] = infrastructure->nodes[node].site;
        menu->sites[menu->site_of[node]].node_count++;
    }
    for (uint32_t i = 0; i < infrastructure->site_count; i++) {
        menu->sites[i].nodes = arena_new(&menu->arena, menu->sites[i].node_count, sizeof(uint32_t));
        menu->sites[i].node_count = 0;
    }
    for (uint32_t node = 0; node < infrastructure->node_count; node++) {
        struct site_menu *site = &menu->sites[menu->site_of[node]];
        site->nodes[site->node_count++] = node;
    }
}

void menu_init(struct menu *menu, const struct problem *problem)
{
    *menu = (struct menu){.problem = problem};
    menu->stages = arena_new(&menu->arena, problem->stage_count, sizeof *menu->stages);
    for (uint32_t i = 0; i < problem->stage_count; i++)
        if (problem->stages[i].free_count)
            list_choices(menu, &problem->stages[i], &menu->stages[i]);
    menu->betters = arena_new(&menu->arena, problem->stream_count, sizeof *menu->betters);
    for (uint32_t i = 0; i < problem->stream_count; i++)
        menu->betters[i] = list_betters(menu, &problem->streams[i]);
    list_sites(menu);

    menu->free_tasks = arena_new(&menu->arena, problem->free_count, sizeof *menu->free_tasks);
    for (uint32_t task = 0, count = 0; task < problem->task_count; task++)
        if (!problem->tasks[task].held)
            menu->free_tasks[count++] = task;

    uint32_t size = 1;
    while (size < MAX_KNOWN_ROUTES && size < problem->node_count * problem->node_count)
        size *= 2;
    menu->routes = arena_new(&menu->arena, size, sizeof *menu->routes);
    menu->route_mask = size - 1;
}

void menu_fini(struct menu *menu)
{
    arena_fini(&menu->arena);
}

const struct route *menu_route(struct menu *menu, uint32_t from_node, uint32_t to_node)
{
    uint32_t key = from_node * menu->problem->node_count + to_node + 1;
    struct known_route *known = &menu->routes[key & menu->route_mask];
    if (known->key != key)
        *known = (struct known_route){key, problem_route(menu->problem, from_node, to_node)};
    return &known->route;
}

uint64_t menu_link_configs(const struct menu *menu, uint32_t stream, const struct route *route)
{
    uint64_t lawful = menu->problem->streams[stream].configs & route->configs, worthy = lawful;
    for (uint64_t rest = lawful; rest; rest &= rest - 1)
        if (menu->betters[stream][__builtin_ctzll(rest)] & lawful)
            worthy &= ~(rest & -rest);
    return worthy;
}
