"""spate function, and how a cluster shows its nodes."""
import hashlib
import signal

from api import Api
from support import table_of, wait_until
from topologies import NUMBERS

CODE = "return function() return 42 end\n"
FACE = ("--drain-timeout", 0, "--ndn", "127.0.0.1:0")
LINE = """
nodes: {edge: {site: a}, fog: {site: b}, cloud: {site: c}}
links: [{between: [a, b], delay: 2ms}, {between: [b, c], delay: 20ms}]
"""
IDS = """
name: ids
operators:
  source: {use: generate, place: {pin: edge}, with: {count: 5, fields: {id: n}}}
  out: {use: publish, from: source, place: {pin: edge}, with: {name: /ids}}
"""


def publish(cluster, name, *words, code=CODE, **options):
    path = cluster.spate.folder / "code.lua"
    path.write_bytes(code.encode() if isinstance(code, str) else code)
    return cluster("function", "publish", name, "code.lua", *words, **options)


def listed(cluster):
    return {function["name"]: function for function in cluster.json("function", "list")}


def add_nodes(cluster, count):
    cluster.add_workers(count, flags=FACE)
    wait_until(lambda: all("node" in worker for worker in cluster.json("workers")), "every face")
    return cluster


def test_functions_are_replaced_removed_and_kept_in_a_backup(spate, coordinator):
    coordinator.invite("worker", "w1")
    body = b"/usr/bin/lua\r\nreturn function()\r\n  return 1\r\nend\r\n"
    from_windows, signed = b"\xef\xbb\xbf#!" + body, b"--" + body
    publish(coordinator, "/fn/%61/")
    publish(coordinator, "/fn/gone")
    assert "Published /fn/a, pinned to w1" in publish(coordinator, "/fn/a", "--pin", "w1",
                                                      code=from_windows).stderr
    coordinator("function", "remove", "/fn/gone")
    functions, digest = listed(coordinator), hashlib.sha256(signed).hexdigest()
    assert [(name, entry["hash"]) for name, entry in functions.items()] == [("/fn/a", digest)]
    assert table_of(coordinator("function", "list").stdout)[1][:5] == \
        ["/fn/a", digest[:16], str(len(signed)), "w1", "admin"]

    cluster_key = (coordinator.admin_key.parent / "cluster.pub").read_text()
    coordinator("backup", spate.folder / "copy")
    coordinator.coordinator.crash()
    coordinator.start_coordinator(spate.folder / "copy")
    assert listed(coordinator) == functions
    assert spate.read("copy/cluster.pub") == cluster_key


def test_bad_names_files_and_pins_are_refused(coordinator):
    for words, code, part in [
        (["/other/a"], CODE, "is /fn/NAME"),
        (["fn/a"], CODE, "must begin with /"),
        (["/fn/a", "--pin", "nobody"], CODE, "no worker is named 'nobody'"),
        (["/fn/a", "--json"], CODE, "usage: spate function publish"),
        (["/fn/a"], "", "code.lua is empty"),
        (["/fn/a"], b"\x1bLuaT", "code.lua is not text"),
        (["/fn/a"], CODE.encode("utf-16"), "code.lua is not text"),
        (["/fn/a"], CODE.ljust((256 << 10) + 1), "code.lua is larger than"),
        (["/fn/a"], "#!lua\nreturn function(", "code.lua:2:"),
        (["/fn/a"], "return 42", "it returns number"),
    ]:
        assert part in publish(coordinator, *words, code=code, status=2).stderr
    assert "missing.lua" in coordinator("function", "publish", "/fn/a", "missing.lua", status=2).stderr
    assert "usage: spate function remove" in coordinator("function", "remove", status=2).stderr
    assert "'list'" in coordinator("function", "lisst", status=2).stderr
    assert listed(coordinator) == {}


def test_each_admin_signs_with_a_key_that_revoking_withdraws(coordinator):
    ana, vera = coordinator.invite("admin", "ana"), coordinator.invite("viewer", "vera")
    publish(coordinator, "/fn/a", key=ana)
    publish(coordinator, "/fn/b", key=ana)
    publish(coordinator, "/fn/c")
    assert "permission denied" in publish(coordinator, "/fn/d", key=vera, status=1).stderr
    a, b, c = coordinator.json("function", "list", key=vera)
    assert a["signer"] == b["signer"] != c["signer"]
    coordinator("revoke", "ana")
    assert list(listed(coordinator)) == ["/fn/c"]


def test_publishing_waits_for_every_node(spate, coordinator):
    cluster = add_nodes(coordinator, 2)
    cluster.workers["w2"].send_signal(signal.SIGSTOP)
    command = cluster.start("function", "publish", "/fn/a", spate.write("code.lua", CODE))
    wait_until(lambda: listed(cluster), "the function")
    assert command.poll() is None
    cluster.workers["w2"].send_signal(signal.SIGCONT)
    command.finish()


def test_commands_the_api_and_metrics_show_the_nodes(coordinator):
    cluster = add_nodes(coordinator, 1).add_workers(1)
    cluster.submit(NUMBERS, "--wait")
    api = Api(cluster)
    with_face, without = api.get("workers")
    assert "node" not in without
    assert ["w1", with_face["node"]["address"], "0", "0", "0", "0", "0", "-"] in \
        table_of(cluster("workers").stdout)
    assert list(api.get("topologies/numbers")["nodes"]) == ["w1"]
    assert table_of(cluster("status", "numbers").stdout)[-1] == ["w1", "0", "0", "0", "0", "-"]

    lines = api.raw("GET", "/metrics").body.decode().splitlines()
    families = [line.split()[2] for line in lines if line.startswith("# TYPE spate_node_")]
    assert len(families) == 16
    assert [line.split()[0] for line in lines if line.startswith("spate_node_")] == \
        [f'{family}{{worker="w1"}}' for family in families]


def start_up(spate):
    up = spate.start("up", "--infra", spate.write("line.yaml", LINE), "--ndn")
    up.wait_for(lambda: "`spate workers` shows the addresses" in up.messages(), "it was ready")
    return up


def nodes_of(spate):
    return {worker["name"]: worker["node"] for worker in spate.json("workers")}


def test_up_routes_along_a_line_and_keeps_its_streams_and_functions(spate):
    def call():
        return spate("call", "/fn/a(/ids)", "--ndn", nodes_of(spate)["cloud"]["address"]).stdout

    up = start_up(spate)
    spate("submit", spate.write("ids.yaml", IDS), "--wait")
    for answer in (1, 2):
        spate("function", "publish", "/fn/a", spate.write("a.lua", f"return function() return {answer} end"))
        assert call() == f"{answer}\n"
    wait_until(lambda: nodes_of(spate)["fog"]["interests_out"], "requests through the middle")
    up.terminate()
    up.finish()

    start_up(spate)
    assert nodes_of(spate)["edge"]["streams"] == [{"name": "/ids", "next": 5, "open": False}]
    assert list(listed(spate)) == ["/fn/a"]
