"""Named streams on a cluster: where calls run, published functions, and what survives a failure."""
import json
import os
import signal

import pytest
from containers import CONTAINER, container_environment
from named import (STEP_METRES, Face, Node, Producer, call_name, interest, name_of, refusal_of, start_line,
                   start_node, topology_of, track)
from support import Cluster, descendants, wait_until

SPAN = """\
return function(stream, from, to)
  return fetch(stream, to).pulse - fetch(stream, from).pulse
end
"""


def publish_function(cluster, name, code, *words):
    cluster("function", "publish", f"/fn/{name}", cluster.spate.write(f"{name}.lua", code), *words)


def changes(nodes, action):
    """Returns the action's result, and for each counter how much it rose on each node."""
    before = [node.counters() for node in nodes]
    result = action()
    after = [node.counters() for node in nodes]
    return result, {name: [now[name] - then[name] for then, now in zip(before, after)]
                    for name in after[0] if name != "worker"}


def test_a_call_runs_beside_the_data_and_only_its_result_travels(spate):
    cluster, *nodes = start_line(spate)
    edge, fog, cloud = nodes
    cluster.submit(topology_of(track("ana", "/runner/ana", 1000, worker="edge")), "--wait")
    cloud.wait_for_element("/runner/ana", 999)

    def ask_at_once_and_then_again():
        name = call_name("/runner/ana", "distance(_,0,900)")
        with Face(cloud.address) as face:
            face.send(b"".join(interest(name, token=bytes([token + 1])) for token in range(50)))
            return [face.receive().content for _ in range(50)] + [face.ask(name).content for _ in range(50)]
    answers, rose = changes(nodes, ask_at_once_and_then_again)
    assert list(map(float, answers)) == pytest.approx([900 * STEP_METRES] * 100)
    assert rose["computations"] == [1, 0, 0] and rose["elements_read"] == [901, 0, 0]
    assert rose["interests_out"] == [0, 1, 1] and rose["data_in"] == [0, 1, 1]
    assert rose["bytes_out"][0] < 1000 and rose["hits"][2] >= 50

    metres, rose = changes(nodes, lambda: cloud.call("distance(/runner/ana, 0, 901)"))
    assert metres == pytest.approx(901 * STEP_METRES)
    assert rose["elements_read"] == [1, 0, 0]
    cloud.call("distance(origin(/runner/ana), 0, 900)")
    _, rose = changes(nodes, lambda: cloud.call("distance(origin(/runner/ana), 0, 901)"))
    assert rose["elements_read"] == [1, 0, 0]

    def is_shown():
        shown, computations = cluster.status("tracks")["nodes"], edge.counters()["computations"]
        return shown["cloud"]["hits"] >= 50 and shown["edge"]["computations"] == computations
    wait_until(is_shown, "the counters in the status")
    element = "/runner/ana/seq=7"
    assert cloud.get(element, "--trust", "cluster/coordinator/cluster.pub")[0]["pulse"] == 107
    assert "not signed by a trusted" in cloud.refusal("get", element, "--trust", "cluster/fog/node.pub")


def test_the_data_comes_to_a_pinned_function_and_past_a_busy_node(spate):
    cluster, *nodes = start_line(spate, edge_flags=("--ndn-computations", 0))
    edge, fog, cloud = nodes
    cluster.submit(topology_of(track("ana", "/runner/ana", 1000, worker="edge")), "--wait")
    cloud.wait_for_element("/runner/ana", 999)
    metres, rose = changes(nodes, lambda: cloud.call("distance(/runner/ana, 0, 499)"))
    assert metres == pytest.approx(499 * STEP_METRES)
    assert rose["computations"] == [0, 1, 0] and rose["data_in"] == [0, 1 + 500, 1]

    publish_function(cluster, "span", SPAN, "--pin", "cloud")
    for asked, to in ((edge, 600), (cloud, 700)):
        span, rose = changes(nodes, lambda: asked.call(f"/fn/span(/runner/ana, 500, {to})"))
        assert (span, rose["computations"]) == (to - 500, [0, 0, 1])
    cluster.workers["cloud"].end()
    wait_until(lambda: "pinned to the worker cloud" in fog.refusal("call", "/fn/span(/runner/ana, 1, 2)"),
               "the news")


def test_published_functions_nest_and_their_hash_names_results(spate):
    cluster, *nodes = start_line(spate)
    cloud = nodes[-1]
    cluster.submit(topology_of(track("ana", "/runner/ana", 10, worker="edge")), "--wait")
    cloud.wait_for_element("/runner/ana", 9)
    publish_function(cluster, "span", SPAN)
    publish_function(cluster, "twice", "return function(x) return 2 * x end")
    publish_function(cluster, "east",
                     "return function(s, n) local p = fetch(s, n) p.lon = p.lon + 1 return p end")
    span, rose = changes(nodes, lambda: cloud.call("/fn/twice(/fn/span(/runner/ana, 2, 9))"))
    assert (span, rose["computations"]) == (14, [2, 0, 0])
    assert cloud.call("distance(/fn/east(/runner/ana), 0, /fn/twice(2))") == pytest.approx(4 * STEP_METRES)
    assert [point["lon"] for point in cloud.get("/fn/east(/runner/ana)")] == [15] * 10
    assert cloud.get("/fn/span(/runner/ana, *, 9)", "-n", 3) == [9, 8, 7]

    name = call_name("/runner/ana", "/fn/span(_,2,9)")
    with Face(cloud.address) as face:
        first = face.ask(name, prefix=True)
        publish_function(cluster, "span", "return function() return 'new' end")
        second = face.ask(name, prefix=True)
        assert (first.content, second.content) == (b"7", b'"new"') and first.name != second.name
        assert refusal_of(face.ask(first.name)) == "no-code"

        publish_function(cluster, "outer", "return function() return fetch('/fn/twice(1)') end")
        first = face.ask(call_name("/fn/outer", "_()"), prefix=True)
        publish_function(cluster, "twice", "return function(x) return x end")
        assert (first.content, refusal_of(face.ask(first.name))) == (b"2", "no-code")


def test_bad_code_fails_for_its_caller_while_others_are_served(spate, coordinator):
    unsigned = b"return function() return 1 end"
    with Producer({name_of("/fn/unsigned"): unsigned, name_of("/fn/unsigned", 0): unsigned}) as outsider:
        node = start_node(coordinator, "w1", f"--ndn-route=/fn={outsider.address}")
        coordinator.submit(topology_of(track("ana", "/runner/ana", 10)), "--wait")
        assert "no code for /fn/unsigned that a member of the cluster has signed" in node.refusal(
            "call", "/fn/unsigned()")
    publish_function(coordinator, "span", SPAN)
    publish_function(coordinator, "bad", """\
return function(kind)
  if kind == "loop" then while true do pcall(error) end end
  if kind == "memory" then local text = "x" while true do text = text .. text end end
  if kind == "file" then return io.open("/etc/passwd"):read() end
  if kind == "fetches" then while true do fetch("/runner/ana", 0) end end
  return fetch("/fn/bad(itself)")
end
""")
    with Face(node.address) as face:
        face.send(interest(call_name("/fn/bad", "_(loop)")))
        first = face.ask(call_name("/runner/ana", "distance(_,1,1)"))
        assert first.content == b"0", "it came before the loop's end"
        assert node.call("/fn/span(/runner/ana, 0, 9)") == 9
        assert "CPU" in json.loads(face.receive().content)["error"]
    messages = {"memory": "memory", "file": "io", "fetches": "limit", "itself": "its own result"}
    for kind, message in messages.items():
        assert message in node.refusal("call", f"/fn/bad({kind})")
    assert node.call("/fn/span(/runner/ana, 0, 8)") == 8


def test_only_a_pinned_function_on_a_listed_node_reads_a_private_stream(spate):
    cluster, edge, fog, cloud = start_line(spate)
    spate("keys", "identity", "-o", "coach.key")
    coach = ("--identity", "coach.key")
    readers = ", readers: [coach.key.pub, cluster/fog/node.pub], public: [/fn/open]"
    cluster.submit(
        topology_of(track("ana", "/ana", 10, more=readers, worker="edge"),
                    track("ben", "/ben", 10, more=", readers: [coach.key.pub]", worker="fog")), "--wait")
    cloud.wait_for_element("/ana", 9).wait_for_element("/ben", 9)
    for name, pin in (("open", "fog"), ("closed", "fog"), ("unlisted", "cloud"), ("mobile", None)):
        publish_function(cluster, name, SPAN, *(("--pin", pin) if pin else ()))

    assert cloud.call("/fn/open(/ana, 0, 9)") == 9
    assert cloud.call("/fn/closed(/ana, 0, 9)", *coach) == 9
    assert "only for its readers" in cloud.refusal("call", "/fn/closed(/ana, 0, 9)")
    assert "the node of cloud is not among its readers" in cloud.refusal("call", "/fn/unlisted(/ana, 0, 9)",
                                                                         *coach)
    assert "only if it is pinned" in cloud.refusal("call", "/fn/mobile(/ana, 0, 9)", *coach)
    # The edge has no key for Ben, so the fog, which has both, takes over.
    together, rose = changes((edge, fog), lambda: cloud.call("together(/ana, /ben, 5, 1)", *coach))
    assert (together, rose["computations"]) == (True, [0, 1])


def test_every_node_follows_a_tighter_policy(spate):
    cluster, edge, fog, cloud = start_line(spate)
    spate("keys", "identity", "-o", "coach.key")
    publish_function(cluster, "span", SPAN, "--pin", "fog")

    def publish(ana, ben):
        cluster.submit(topology_of(track("ana", "/ana", 5, more=ana, worker="edge"),
                                   track("ben", "/ben", 5, more=ben, worker="edge")), "--wait")
    publish(", readers: [cluster/fog/node.pub], public: [average, /fn/span]", "")
    cloud.wait_for_element("/ana", 4).wait_for_element("/ben", 4)
    requests = ("get", "/ben/seq=3"), ("call", "average(/ana, lat, 1, 3)"), ("call", "/fn/span(/ana, 1, 2)")
    for request in requests:
        cloud(*request)
    publish(", readers: [coach.key.pub]", ", readers: [coach.key.pub]")
    for request in requests:
        wait_until(lambda: "is private" in cloud(*request, status=None).stderr, f"{request} to be refused")
    assert "is private" in cloud.refusal("call", "/fn/span(/ana, 2, 1)")


def test_a_distance_outlasts_its_first_elements_and_a_new_function(spate, coordinator):
    node = start_node(coordinator, "w1")
    for to in (4, 9):
        coordinator.submit(topology_of(track("t", "/t", 5, more=", retain: 5")), "--wait")
        publish_function(coordinator, f"other{to}", SPAN)
        metres = node.wait_for_element("/t", to).call(f"distance(/t, 0, {to})")
    assert metres == pytest.approx(12 * STEP_METRES)


COUNTED = """\
name: counted
checkpoint: 100ms
operators:
  numbers: {use: generate, with: {rate: 500, fields: {n: n, at: now()}}}
  out: {use: publish, from: numbers, with: {name: /numbers}}
"""


def latest_of(node, stream="/numbers"):
    return node.get(f"{stream}/32=metadata")[0]["latest"] or 0


def test_no_name_changes_its_content_through_recovery(spate, coordinator):
    coordinator.add_workers(1)
    assert "start it with --ndn" in coordinator.submit(COUNTED, status=3).stderr
    node = start_node(coordinator, "w2", "--ndn-store", 0)
    coordinator.submit(COUNTED)
    coordinator.submit(f"""\
name: copy
checkpoint: 100ms
operators:
  numbers: {{use: subscribe, with: {{name: /numbers, fields: {{n: int}}, metadata: {{seq: seq}}}}}}
  out: {{use: write, from: numbers, with: {{path: {spate.folder}/copy.csv}}}}
""")
    follower = spate.start("get", "/numbers", "--follow", "--ndn", node.address)
    for restarts in (1, 2):
        latest = latest_of(node.wait_for_element("/numbers", 0))
        node.wait_for_element("/numbers", latest + 100)
        for runner in descendants(node.process.pid):
            os.kill(runner, signal.SIGKILL)
        coordinator.wait_for_restart("counted", restarts)
        coordinator.wait_for_restart("copy", restarts)
    node.wait_for_element("/numbers", latest_of(node) + 100)
    coordinator("stop", "counted")
    rows = node.get("/numbers")
    assert [row["n"] for row in rows] == list(range(len(rows)))
    follower.wait_for(lambda: follower.output().count("\n") >= len(rows), "every element")
    assert list(map(json.loads, follower.output().splitlines()))[:len(rows)] == rows
    copied = "n,seq\n" + "".join(f"{n},{n}\n" for n in range(len(rows)))
    wait_until(lambda: spate.read("copy.csv").startswith(copied), "the copy")


def test_a_name_stays_with_its_worker_and_never_reuses_a_number(spate, coordinator):
    first = start_node(coordinator, "w2")
    coordinator.submit(topology_of(track("t", "/t", 5)), "--wait")
    second = start_node(coordinator, "w1").wait_for_element("/t", 4)
    coordinator.submit(topology_of(track("t", "/t", 5)), "--wait")
    assert coordinator.worker_of("tracks", "t_out") == "w2"
    second.wait_for_element("/t", 9)
    first.process.end()
    wait_until(lambda: "w2 is not connected" in second.refusal("get", "/t/seq=10"), "the news")
    coordinator.submit(topology_of(track("t", "/t", 5)), "--wait")
    wait_until(lambda: second("get", "/t/32=metadata", status=None).returncode == 0, "the new owner")
    [manifest] = second.get("/t/32=metadata")
    assert manifest["oldest"] >= 10
    second.wait_for_element("/t", manifest["oldest"] + 4)
    returned = start_node(coordinator, "w2")
    wait_until(lambda: latest_of(returned, "/t") == manifest["oldest"] + 4, "the old worker to give way")


def test_a_publisher_moves_only_when_its_loss_is_accepted(spate, coordinator):
    first = start_node(coordinator, "w1")
    coordinator.submit(COUNTED)
    second = start_node(coordinator, "w2").wait_for_element("/numbers", 10)
    coordinator.wait_for_checkpoint("counted")
    first.process.end()
    coordinator.wait_for_status("counted", lambda now: now["state"] == "recovering", "the loss")
    wait_until(lambda: "w1 is not connected" in second.refusal("get", "/numbers/32=metadata"), "the news")
    coordinator("resume", "counted", "--accept-loss")
    coordinator.wait_for_rows("counted", "out", 1)
    wait_until(lambda: second("get", "/numbers/32=metadata", status=None).returncode == 0, "the new owner")
    assert second.get("/numbers/32=metadata")[0]["oldest"] > 10


def test_a_runner_in_a_container_publishes(spate):
    infrastructure = spate.write("infra.yaml", "nodes: {w1: {}}\nnode_configs:\n"
                                 f"  only: {{offers: {{isolation: container}}, launcher: [{CONTAINER}]}}\n")
    environment = container_environment()
    cluster = Cluster(spate, flags=("--infra", infrastructure))
    node = Node(spate,
                cluster.start_worker("w1", ("--drain-timeout", 0, "--ndn", "127.0.0.1:0"), env=environment))
    wait_until(lambda: any(worker.get("configs") for worker in cluster.json("workers")), "its configuration")
    cluster.submit(topology_of(track("t", "/t", 5)), "--wait")
    assert len(node.wait_for_element("/t", 4).get("/t")) == 5
