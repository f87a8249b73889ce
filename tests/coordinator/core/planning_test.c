/* Security-aware placement on a cluster: submit, scaling, moving and recovery. */
#include "tests/support/placing.h"

#define CONFIGS                                                                      \
    "node_configs:\n"                                                                \
    "  process: {offers: {isolation: process, tenancy: shared}}\n"                   \
    "  box: {offers: {isolation: container, tenancy: shared}, launcher: [box]}\n"    \
    "  whole: {offers: {isolation: process, tenancy: dedicated}, exclusive: true}\n" \
    "link_configs:\n"                                                                \
    "  plain: {offers: {encryption: plain, ip: v4}}\n"                               \
    "  safe: {offers: {ip: v4}, overhead: 1.1}\n"                                    \
    "  safe6: {offers: {ip: v6}, overhead: 1.2}\n"

/* The cheapest is the one that is not trusted. */
#define NODES(T1_OFFERS)                                    \
    "nodes:\n"                                              \
    "  open: {cores: 4, price: 1}\n"                        \
    "  t1: {cores: 2, price: 2, offers: {" T1_OFFERS "}}\n" \
    "  t2: {cores: 2, price: 3, offers: {trust: high}}\n"

static const char three_nodes[] = CONFIGS NODES("trust: high");

/* `s` is pinned to `open`, and `p` reads it. */
#define PAIR(GOAL, P)                                    \
    "placement: {objective: cost" GOAL "}\noperators:\n" \
    "  s: {use: source, place: {pin: open}}\n"           \
    "  p: {use: pass, from: s, " P "}\n"
#define TRUSTED "place: {cores: 1, require: {trust: high, isolation: process, tenancy: shared}}"
#define ALONE(PLACE) "placement: {objective: cost}\noperators: {s: {use: source, place: " PLACE "}}\n"
#define UNSTATED(TASKS) "operators: {s: {use: source, parallelism: " #TASKS "}}\n"

#define SUCCEEDS(asker) rig_expect_success((asker)->reply)
#define HAS_NO_PLACE(asker, part) rig_expect_failure((asker)->reply, ERROR_NO_PLACEMENT, part)

static const char *link_config(size_t stream)
{
    return json_string_value(
        json_object_get(json_array_get(json_object_get(placing_status("job"), "streams"), stream), "config"));
}

START_TEST(a_submission_runs_as_planned)
{
    placing_start(three_nodes, "open t1 t2");
    SUCCEEDS(placing_submit("job", PAIR("", "link: {encryption: plain}, place: {cores: 1, require: {trust: "
                                            "high, isolation: {container: 0.5}}}")));
    ck_assert_str_eq(placing_seats("job", "p"), "t1/box");
    ck_assert_str_eq(rig_workers(), "open:active:1 t1:active:1 t2:inactive:0 ");
    ck_assert_str_eq(link_config(0), "plain");
    const char *status;
    double cost, satisfaction;
    ck_assert_int_eq(json_unpack(placing_status("job"), "{s{ss sF sF}}", "placement", "status", &status,
                                 "cost", &cost, "satisfaction", &satisfaction),
                     0);
    ck_assert_str_eq(status, "optimal");
    ck_assert(cost == 2 && satisfaction == 0.5);
    const Spate__Layout *layout = placing_worker("t1")->runners[0].layout;
    ck_assert_uint_eq(layout->n_routes, 1);
    ck_assert(layout->routes[0]->is_plain && layout->routes[0]->family == SPATE__ROUTE__FAMILY__V4);
    ck_assert_str_eq(layout->routes[0]->to_worker, "t1/box");
    placing_end();
}
END_TEST

START_TEST(what_has_no_place_is_refused_with_the_reason)
{
    placing_start(three_nodes, "open t1");
    HAS_NO_PLACE(placing_submit("job", PAIR(", budget: 1", TRUSTED)), "budget");
    HAS_NO_PLACE(placing_submit("job", ALONE("{pin: t2}")), "t2 has not joined");
    HAS_NO_PLACE(placing_submit("job", ALONE("{require: {isolation: vm}}")), "isolation");
    SUCCEEDS(placing_submit("job", PAIR(", budget: 5", TRUSTED)));
    HAS_NO_PLACE(placing_move("job", "p", "open"), "'p' may not run on open");
    HAS_NO_PLACE(placing_drain("t1", false), "t1 is draining; t2 has not joined");
    SUCCEEDS(placing_drain("t1", true));
    rig_join(placing_connect("t2"));
    HAS_NO_PLACE(placing_scale("job", "p", 3), "budget");
    ASSERT_CONTAINS(rig_events("job"), "scale-refused");
    ck_assert_str_eq(placing_seats("job", "p"), "t1/process t1/process");
    placing_end();
}
END_TEST

START_TEST(a_worker_can_only_take_offers_away)
{
    placing_start(CONFIGS "nodes: {a: {}, b: {price: 1}}", "stranger");
    HAS_NO_PLACE(placing_submit("job", UNSTATED(1)), "stranger is not in the infrastructure file");
    struct rig_peer *a = placing_connect("a");
    a->launcher_problem = "no bwrap";
    a->lacks_ipv6 = true;
    rig_join(a);
    HAS_NO_PLACE(placing_submit("job", ALONE("{require: {isolation: container}}")),
                 "a cannot provide 'box': no bwrap");
    const char *listed =
        rig_expect_success(rig_ask(rig.peers[0], RIG_REQUEST(WORKERS, .workers = RIG_EMPTY)));
    ASSERT_CONTAINS(listed,
                    "\"configs\":[\"process\",\"whole\"],\"withheld\":{\"box\":\"no bwrap\",\"safe6\":");
    rig_join(placing_connect("b"));
    SUCCEEDS(placing_submit(
        "job", "placement: {objective: cost}\noperators:\n  s: {use: source, place: {cores: 0.5}}\n"
               "  p: {use: pass, from: s, link: {ip: v6}}\n"));
    ASSERT_CONTAINS(placing_seats("job", "s"), "b/");
    ck_assert_str_eq(link_config(0), "safe6");
    placing_end();
}
END_TEST

START_TEST(isolation_needs_a_launcher_or_a_node_that_has_it)
{
    placing_start("node_configs: {vm: {offers: {isolation: vm}}}\nnodes: {a: {}, b: {price: 1, offers: "
                  "{isolation: vm}}}",
                  "a");
    HAS_NO_PLACE(placing_submit("job", ALONE("{cores: 1}")), "no `launcher`");
    rig_join(placing_connect("b"));
    SUCCEEDS(placing_submit("job", ALONE("{cores: 1}")));
    ck_assert_str_eq(placing_seats("job", "s"), "b/vm");
    placing_end();
}
END_TEST

START_TEST(recovery_goes_only_to_a_lawful_worker_and_else_waits)
{
    placing_start(three_nodes, "open t1 t2");
    SUCCEEDS(placing_submit("job", PAIR("", TRUSTED)));
    placing_kill("t1");
    ck_assert_str_eq(placing_seats("job", "p"), "t2/process");
    ck_assert_str_eq(placing_text("job", "state"), "running");
    placing_kill("t2");
    ck_assert_str_eq(placing_text("job", "waiting_for"),
                     "no worker that 'p' may run on can take it: t1 is lost; t2 is lost");
    HAS_NO_PLACE(placing_accept_loss("job"), "t2 is lost");
    rig_join(placing_connect("t1"));
    ck_assert_str_eq(placing_text("job", "state"), "running"); /* without a tick */
    ck_assert_str_eq(placing_seats("job", "p"), "t1/process");
    placing_end();
}
END_TEST

START_TEST(recovery_keeps_the_budget_and_does_not_ask_in_vain)
{
    placing_start(three_nodes, "open t1 t2");
    SUCCEEDS(placing_submit("job", PAIR(", budget: 2", TRUSTED)));
    placing_kill("t1");
    ASSERT_CONTAINS(placing_text("job", "waiting_for"), "budget");
    uint32_t before = rig.solved_orders;
    rig_pass_seconds(5);
    ck_assert_uint_eq(rig.solved_orders, before);
    placing_end();
}
END_TEST

START_TEST(recovery_moves_a_survivor_if_that_is_the_only_way)
{
    placing_start("nodes: {a: {price: 1}, b: {price: 2}, c: {price: 3}}", "a b c");
    SUCCEEDS(placing_submit(
        "job",
        "placement: {objective: cost}\noperators:\n  s: {use: source, place: {cores: 1, pin: [a, c]}}\n"
        "  p: {use: pass, from: s, place: {cores: 1, pin: [a, b]}}\n"));
    ck_assert_str_eq(placing_seats("job", "s"), "a/process");
    placing_kill("b");
    ck_assert_str_eq(placing_seats("job", "s"), "c/process");
    ck_assert_str_eq(placing_seats("job", "p"), "a/process");
    placing_end();
}
END_TEST

START_TEST(recovery_leaves_a_task_on_a_drained_worker_if_it_has_no_other)
{
    placing_start(three_nodes, "open t1 t2");
    SUCCEEDS(placing_submit("job", PAIR("", TRUSTED)));
    HAS_NO_PLACE(placing_drain("open", false), "open is draining");
    placing_kill("t1");
    ck_assert_str_eq(placing_text("job", "state"), "running");
    ck_assert_str_eq(placing_seats("job", "s"), "open/process");
    ck_assert_str_eq(placing_seats("job", "p"), "t2/process");
    placing_kill("t2");
    ASSERT_CONTAINS(placing_text("job", "waiting_for"), "t2 is lost");
    placing_end();
}
END_TEST

START_TEST(files_are_left_behind_only_when_told_and_only_lawfully)
{
    placing_start(three_nodes, "open t1 t2");
    SUCCEEDS(placing_submit(
        "job",
        "placement: {objective: cost}\noperators: {s: {use: source, with: {path: /data}, " TRUSTED "}}\n"));
    placing_kill("t1");
    ASSERT_CONTAINS(placing_text("job", "waiting_for"), "'s' needs worker 't1', which has /data");
    rig.holds_orders = true;
    struct rig_peer *asker = placing_accept_loss("job");
    ck_assert_ptr_null(asker->reply);
    rig_solve();
    SUCCEEDS(asker);
    ck_assert_str_eq(placing_seats("job", "s"), "t2/process");
    placing_end();
}
END_TEST

START_TEST(measured_rates_steer_recovery_but_do_not_stop_it)
{
    placing_start("nodes: {a: {price: 1}, slow: {price: 2}, fast: {price: 3, speed: 10}}", "a slow fast");
    SUCCEEDS(placing_submit("job", ALONE("{cores: 1, rate: 10, capacity: 100}")));
    placing_worker("a")->rows_per_second = placing_worker("fast")->rows_per_second = 500;
    rig_pass_seconds(10);
    placing_kill("a");
    ck_assert_str_eq(placing_seats("job", "s"), "fast/process");
    ck_assert_ptr_null(strstr(rig_events("job"), "measured"));
    rig_pass_seconds(10);
    placing_kill("fast");
    ck_assert_str_eq(placing_seats("job", "s"), "slow/process");
    ASSERT_CONTAINS(rig_events("job"), "measured");
    placing_end();
}
END_TEST

START_TEST(an_exclusive_node_excludes_other_topologies_both_ways)
{
    placing_start(three_nodes, "open t1 t2");
    SUCCEEDS(placing_submit("job", ALONE("{require: {tenancy: dedicated}, pin: t1}")));
    SUCCEEDS(placing_submit("other", UNSTATED(3)));
    ck_assert_str_eq(placing_seats("other", "s"), "open/process t2/process open/process");
    HAS_NO_PLACE(placing_move("other", "s", "t1"), "t1 is held exclusively");
    HAS_NO_PLACE(placing_submit("third", ALONE("{pin: t1}")), "t1 is held exclusively by 'job'");
    HAS_NO_PLACE(placing_submit("third", ALONE("{require: {tenancy: dedicated}}")), "'s'");
    placing_stop("job");
    SUCCEEDS(placing_move("other", "s", "t1"));
    placing_end();
}
END_TEST

START_TEST(cores_and_bandwidth_of_other_topologies_are_taken_off)
{
    placing_start(
        "nodes: {open: {site: x}, t1: {site: y, cores: 3}}\nlinks: [{between: [x, y], bandwidth: 1500}]",
        "open t1");
    SUCCEEDS(placing_submit("first", ALONE("{cores: 2}")));
    HAS_NO_PLACE(placing_submit("second", ALONE("{cores: 2}")), "cores");
    const char *sender = "operators:\n  s: {use: source, place: {pin: open, rate: 10, row_bytes: 100}}\n"
                         "  p: {use: pass, from: s, place: {pin: t1}}\n";
    SUCCEEDS(placing_submit("job", sender));
    HAS_NO_PLACE(placing_submit("second", sender), "bandwidth");
    placing_end();
}
END_TEST

START_TEST(an_answer_that_has_gone_stale_is_worked_out_again)
{
    placing_start(three_nodes, "t1 t2");
    rig.holds_orders = true;
    struct rig_peer *asker = placing_submit("job", ALONE("{require: {tenancy: dedicated}}"));
    SUCCEEDS(placing_submit("other", UNSTATED(1))); /* it need not wait for the solver */
    ck_assert_str_eq(placing_seats("other", "s"), "t1/process");
    rig_solve();
    ck_assert_ptr_null(asker->reply);
    rig_solve();
    SUCCEEDS(asker);
    ck_assert_str_eq(placing_seats("job", "s"), "t2/whole");
    placing_end();
}
END_TEST

START_TEST(a_submission_can_be_stopped_while_it_is_solved)
{
    placing_start(three_nodes, "t1");
    rig.holds_orders = true;
    struct rig_peer *first = placing_submit("job", ALONE("{cores: 2}")),
                    *second = placing_submit("other", ALONE("{cores: 2}"));
    placing_stop("job");
    rig_expect_failure(first->reply, ERROR_FAILED, "stopped before it started");
    rig_solve();
    rig_solve();
    SUCCEEDS(second);
    placing_end();
}
END_TEST

START_TEST(a_topology_that_states_nothing_keeps_to_the_links_that_there_are)
{
    placing_start("nodes: {a: {site: x}, b: {site: y}}", "a b");
    SUCCEEDS(
        placing_submit("job", "operators:\n  s: {use: source}\n  p: {use: pass, from: s, parallelism: 2}\n"));
    ASSERT_CONTAINS(rig_workers(), ":active:3");
    placing_end();
}
END_TEST

START_TEST(a_restart_with_another_file_moves_what_has_become_unlawful)
{
    placing_start(three_nodes, "open t1 t2");
    SUCCEEDS(placing_submit("job", PAIR("", TRUSTED)));
    placing_restart(CONFIGS NODES("trust: low"));
    ASSERT_CONTAINS(placing_text("job", "restart_cause"),
                    "the infrastructure has changed: 'p' may not run on t1");
    rig_pass_seconds(3);
    ck_assert_str_eq(placing_seats("job", "p"), "t2/process");
    placing_restart(NULL);
    rig_pass_seconds(3);
    ASSERT_CONTAINS(placing_text("job", "waiting_for"), "trust");
    placing_end();
}
END_TEST

START_TEST(without_a_file_pins_and_cores_hold_and_nothing_is_trusted)
{
    placing_start(NULL, "w1 w2");
    HAS_NO_PLACE(placing_submit("job", ALONE("{require: {isolation: container}}")), "isolation");
    HAS_NO_PLACE(placing_submit("job", ALONE("{require: {trust: high}}")), "trust");
    HAS_NO_PLACE(placing_submit("job", ALONE("{cores: 3}")), "cores");
    SUCCEEDS(placing_submit("job", ALONE("{pin: [w2, w3], cores: 2}")));
    ck_assert_str_eq(placing_seats("job", "s"), "w2");
    HAS_NO_PLACE(placing_scale("job", "s", 2), "'s'");
    rig_join(placing_connect("w3"));
    SUCCEEDS(placing_scale("job", "s", 2));
    ck_assert_str_eq(placing_seats("job", "s"), "w2 w3");
    placing_end();
}
END_TEST

START_TEST(without_a_file_measured_delays_count)
{
    placing_start(NULL, "a b c");
    SUCCEEDS(placing_submit("first", ALONE("{pin: a}")));
    rig_report_delay(placing_worker("a"), "b", 80 * 1000 * 1000);
    rig_report_delay(placing_worker("a"), "c", 6 * 1000 * 1000);
    SUCCEEDS(placing_submit("job", "operators:\n  s: {use: source, place: {pin: a}}\n  p: {use: pass, from: "
                                   "s, place: {pin: [b, c]}}\n"));
    ck_assert_str_eq(placing_seats("job", "p"), "c");
    ck_assert(json_number_value(
                  json_object_get(json_object_get(placing_status("job"), "placement"), "latency_ms")) == 3);
    placing_end();
}
END_TEST

START_TEST(a_task_that_reserves_nothing_scales_out_past_a_crowded_worker)
{
    placing_start("nodes: {open: {site: x}, far: {site: y}}\nlinks: [{between: [x, y], delay: 5ms}]",
                  "open far");
    SUCCEEDS(placing_submit("job", PAIR("", "parallelism: 1")));
    ASSERT_CONTAINS(rig_workers(), "open:active:2");
    placing_worker("open")->cores_per_task = 1;
    rig_pass_seconds(5);
    SUCCEEDS(placing_scale("job", "p", 2));
    ck_assert_str_eq(placing_seats("job", "p"), "open/process far/process");
    placing_end();
}
END_TEST

TEST_SUITE("planning", a_submission_runs_as_planned, what_has_no_place_is_refused_with_the_reason,
           a_worker_can_only_take_offers_away, isolation_needs_a_launcher_or_a_node_that_has_it,
           recovery_goes_only_to_a_lawful_worker_and_else_waits,
           recovery_keeps_the_budget_and_does_not_ask_in_vain,
           recovery_moves_a_survivor_if_that_is_the_only_way,
           recovery_leaves_a_task_on_a_drained_worker_if_it_has_no_other,
           files_are_left_behind_only_when_told_and_only_lawfully,
           measured_rates_steer_recovery_but_do_not_stop_it,
           an_exclusive_node_excludes_other_topologies_both_ways,
           cores_and_bandwidth_of_other_topologies_are_taken_off,
           an_answer_that_has_gone_stale_is_worked_out_again, a_submission_can_be_stopped_while_it_is_solved,
           a_topology_that_states_nothing_keeps_to_the_links_that_there_are,
           a_restart_with_another_file_moves_what_has_become_unlawful,
           without_a_file_pins_and_cores_hold_and_nothing_is_trusted, without_a_file_measured_delays_count,
           a_task_that_reserves_nothing_scales_out_past_a_crowded_worker)
