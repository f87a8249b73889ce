/* Workers come and go while topologies scale and move. What the runners are told must stay lawful, by rules
 * that are written out here from the names alone. */
#include <stdio.h>

#include "coordinator/job/seat.h"
#include "engine/base/random.h"
#include "tests/support/placing.h"

enum {
    SEEDS = 12,
    EVENTS = 80,
    CORES = 3
};

/* Those whose names begin with t are trusted, and the link between the sites is never plain. */
static const char *const workers[] = {"t1", "t2", "t3", "u1", "u2", "u3"};
static const char infrastructure[] =
    "node_configs:\n"
    "  process: {offers: {isolation: process, tenancy: shared}}\n"
    "  box: {offers: {isolation: container, tenancy: shared}, launcher: [box]}\n"
    "  whole: {offers: {isolation: process, tenancy: dedicated}, exclusive: true}\n"
    "link_configs: {plain: {offers: {encryption: plain}}, safe: {overhead: 1.1}, safe6: {offers: {ip: v6}}}\n"
    "nodes:\n"
    "  t1: {site: t, cores: 3, price: 3, offers: {trust: high}}\n"
    "  t2: {site: t, cores: 3, price: 4, offers: {trust: high}}\n"
    "  t3: {site: t, cores: 3, price: 5, offers: {trust: high}}\n"
    "  u1: {site: u, cores: 3, price: 1}\n"
    "  u2: {site: u, cores: 3, price: 1}\n"
    "  u3: {site: u, cores: 3, price: 2}\n"
    "links: [{between: [t, u], delay: 2ms, configs: [safe, safe6]}]\n";

/* They are submitted in this order, so a topology's id is its position plus one. */
enum {
    SECRET,
    LONELY,
    UNSTATED,
    TOPOLOGIES
};
static const char *const names[] = {"secret", "lonely", "unstated"};
static const char *const files[] = {
    "placement: {objective: satisfaction}\noperators:\n"
    "  s: {use: source, place: {cores: 1, pin: [u1, u2, t1]}}\n"
    "  p: {use: pass, from: s, link: {encryption: {plain: 1, encrypted: 0.5}},\n"
    "      place: {cores: 1, require: {trust: high, isolation: container}}}\n",
    "placement: {objective: cost}\noperators:\n"
    "  s: {use: source, place: {require: {tenancy: dedicated}}}\n"
    "  p: {use: pass, from: s, link: {ip: v6}}\n",
    "operators:\n  s: {use: source}\n  p: {use: pass, from: s, parallelism: 1}\n",
};

static uint64_t seed;
static uint32_t layouts_checked;

#define CHECK(condition) ASSERT_THAT(condition, "seed %d: %s", (int)seed, #condition)

static void check_task(uint64_t topology, const Spate__TaskPlace *task)
{
    const struct rig_peer *worker = placing_worker(seat_worker(task->worker).text);
    const char *config = seat_config(task->worker);
    if (topology == SECRET && task->stage == 0)
        CHECK(strstr("u1 u2 t1", worker->name));
    if (topology == SECRET && task->stage == 1)
        CHECK(*worker->name == 't' && strcmp(config, "box") == 0);
    if (topology == LONELY && task->stage == 0)
        CHECK(strcmp(config, "whole") == 0);
}

static const Spate__Route *find_route(const Spate__Layout *layout, const char *from, const char *to)
{
    for (size_t i = 0; i < layout->n_routes; i++) {
        if (strcmp(layout->routes[i]->from_worker, from) == 0 &&
            strcmp(layout->routes[i]->to_worker, to) == 0)
            return layout->routes[i];
    }
    return NULL;
}

static bool has_peer(const Spate__Layout *layout, const char *seat)
{
    for (size_t i = 0; i < layout->n_peers; i++) {
        if (strcmp(layout->peers[i]->worker, seat) == 0)
            return true;
    }
    return false;
}

static void check_layout(const struct rig_runner *runner, const Spate__Layout *layout)
{
    uint64_t topology = runner->id.topology - 1;
    CHECK(!runner->worker->launcher_problem || strcmp(runner->id.config, "box") != 0);
    for (size_t i = 0; i < layout->n_tasks; i++) {
        check_task(topology, layout->tasks[i]);
        for (size_t j = 0; j < layout->n_tasks && layout->tasks[i]->stage == 0; j++) {
            const char *from = layout->tasks[i]->worker, *to = layout->tasks[j]->worker;
            const Spate__Route *route = find_route(layout, from, to);
            if (layout->tasks[j]->stage != 1)
                continue;
            CHECK(route && (!route->is_plain || (topology == SECRET && *from == *to)));
            CHECK(topology != LONELY || route->family == SPATE__ROUTE__FAMILY__V6);
            CHECK(route->family != SPATE__ROUTE__FAMILY__V6 || !runner->worker->lacks_ipv6 ||
                  (strcmp(from, runner->seat) != 0 && strcmp(to, runner->seat) != 0));
        }
    }
    for (size_t i = 0; runner->layout && i < runner->layout->n_routes; i++) {
        const Spate__Route *old = runner->layout->routes[i],
                           *now = find_route(layout, old->from_worker, old->to_worker);
        if (has_peer(runner->layout, old->from_worker) && has_peer(runner->layout, old->to_worker) &&
            has_peer(layout, old->from_worker) && has_peer(layout, old->to_worker))
            CHECK(now && strcmp(now->config, old->config) == 0);
    }
    layouts_checked++;
}

static void check_worker(const struct rig_peer *worker)
{
    size_t tasks = 0, cores = 0;
    bool is_taken_whole = false;
    for (const struct rig_runner *runner = worker->runners; runner < worker->runners + RIG_MAX_RUNNERS;
         runner++) {
        if (!runner->id.topology || runner->task_count == 0)
            continue;
        tasks += runner->task_count;
        cores += runner->id.topology - 1 == SECRET ? runner->task_count : 0;
        is_taken_whole |= strcmp(runner->id.config, "whole") == 0;
    }
    CHECK(cores <= CORES);
    CHECK(!is_taken_whole || tasks == 1);
}

static void bring_back(const char *name, bool lacks_launcher, bool lacks_ipv6)
{
    struct rig_peer *worker = placing_connect(name);
    worker->launcher_problem = lacks_launcher ? "it is broken" : NULL;
    worker->lacks_ipv6 = lacks_ipv6;
    rig_join(worker);
}

static void do_something(uint64_t *random)
{
    const char *worker = workers[random_below(random, COUNT_OF(workers))];
    const char *name = names[random_below(random, TOPOLOGIES)],
               *operator_name = random_below(random, 2) ? "s" : "p";
    uint32_t kind = random_below(random, 16), detail = random_below(random, 12);
    if (placing_worker(worker)->is_disconnected)
        bring_back(worker, detail == 0, detail == 1);
    else if (kind < 2)
        placing_kill(worker);
    else if (kind < 6)
        placing_scale(name, operator_name, 1 + detail % 3);
    else if (kind < 9)
        placing_move(name, operator_name, worker);
    else if (kind < 12)
        placing_drain(worker, detail % 3);
    else if (kind == 12 && detail < 4)
        placing_restart(infrastructure);
    else
        rig_pass_seconds(1);
    /* So that the cluster changes while the solver works. */
    while (rig.order && random_below(random, 3))
        rig_solve();
}

/* With a sound cluster that has room, none may be left waiting. */
static void check_that_all_go_on(void)
{
    rig.holds_orders = false;
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        const struct rig_peer *worker = placing_worker(workers[i]);
        if (!worker->is_disconnected && (worker->launcher_problem || worker->lacks_ipv6))
            placing_kill(workers[i]);
        if (worker->is_disconnected)
            bring_back(workers[i], false, false);
        rig_pass_seconds(3);
        placing_drain(workers[i], true);
    }
    for (size_t i = TOPOLOGIES; i-- > 0;) {
        rig_pass_seconds(1);
        if (i != SECRET)
            placing_stop(names[i]);
    }
    ASSERT_THAT(strcmp(placing_text(names[SECRET], "state"), "running") == 0, "seed %d: it waits for '%s'",
                (int)seed, placing_text(names[SECRET], "waiting_for"));
}

START_TEST(no_event_puts_a_task_or_a_stream_where_it_may_not_be)
{
    for (seed = 1; seed <= SEEDS; seed++) {
        uint64_t random = seed;
        placing_start(infrastructure, "t1 t2 t3 u1 u2 u3");
        rig.on_layout = check_layout;
        for (size_t i = 0; i < TOPOLOGIES; i++)
            rig_expect_success(placing_submit(names[i], files[i])->reply);
        rig.holds_orders = true;
        for (int event = 0; event < EVENTS; event++) {
            do_something(&random);
            for (size_t i = 0; i < COUNT_OF(workers); i++)
                check_worker(placing_worker(workers[i]));
        }
        check_that_all_go_on();
        placing_end();
    }
    ck_assert_uint_gt(layouts_checked, SEEDS * EVENTS);
}
END_TEST

TEST_SUITE("churn", no_event_puts_a_task_or_a_stream_where_it_may_not_be)
