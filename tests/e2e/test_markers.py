"""Marker values are planted in a provider's rows, and looked for wherever untrusted parties can look."""
import contextlib
import csv
import os
import re
import struct
from pathlib import Path

import pytest

from api import Api
from support import PATIENCE_S, Cluster, wait_until

MARKERS = {"name": "Zebulon-Quackenbush", "ward": "Xanthic-Isolation-Ward", "pulse": 0x5A17C3E9D1B24F68,
           "steps": 0x2B7E151628AE, "remark": "Whispered-To-The-Doctor", "scrawl": "Illegible-Yet-Private"}
SHIPPED = {"name", "ward", "pulse", "steps"}  # the rest stay with the provider even in the clear
LARGEST_MAPPING_BYTES = 256 << 20  # only a sanitizer's shadow is larger

INFRA = """
link_configs: {encrypted: {}, plain: {offers: {encryption: plain}}}
nodes:
  clinic: {cores: 16, offers: {trust: trusted}}
  cloud: {cores: 16}
"""
TOPOLOGY = """
name: vitals
checkpoint: 100ms
operators:
  vitals:
    use: read
    with:
      path: vitals.csv
      rate: 1000
      fields: {name: string, ward: string, pulse: int, steps: int, remark: string}
    place: {pin: clinic}
  remarks:
    use: aggregate
    from: vitals
    key: ward
    with: {emit: end, compute: {remark: last(remark), pulse: max(pulse)}}
    place: {pin: clinic}
  faulty: {use: filter, from: vitals, with: {where: "cast(name as int) > 0"}}
  shipped: {use: map, from: vitals, with: {keep: [name, ward, pulse, steps]}}
  seal: {from: shipped, SEAL}
  nearby: {use: dedup, from: seal, key: ward, with: {within: forever}, place: {pin: clinic}}
  work:
    use: map
    from: seal
    with: {keep: [name, ward, pulse, steps]}
    link: {encryption: plain}
    place: {pin: cloud}
  totals:
    use: aggregate
    from: work
    key: ward
    with: {compute: {name: last(name), pulse: max(pulse), steps: last(steps), total: sum(steps)}}
    place: {pin: cloud}
  open: {from: totals, OPEN, link: {encryption: plain}, place: {pin: clinic}}
  out: {use: write, from: open, with: {path: out.csv}}
"""
ENCRYPTED = TOPOLOGY.replace(
    "OPEN", "use: decrypt, with: {key: doctor.key, providers: [clinic.key.pub]}").replace(
    "SEAL", "use: encrypt, with: {key: clinic.key, authority: authority.pub, policy: doctor, "
            "fields: {name: rnd, ward: det, pulse: ope, steps: hom}}")
CLEAR = re.sub("OPEN|SEAL", "use: map, with: {keep: [name, ward, pulse, steps]}", TOPOLOGY)


def markers_in(pieces):
    """A number counts as text and as eight bytes in either order."""
    forms = {field: [str(value).encode()] for field, value in MARKERS.items()}
    for field in ("pulse", "steps"):
        forms[field] += [struct.pack(order, MARKERS[field]) for order in ("<q", ">q")]
    return {field for piece in pieces for field in forms if any(form in piece for form in forms[field])}


def memory_of(pid):
    """Each writable mapping that is in use."""
    mappings = re.findall(r"^(\w+)-(\w+) rw.*?^Rss: +(\d+).*?^Swap: +(\d+)",
                          Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE | re.DOTALL)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, resident, swapped in mappings:
            size = int(end, 16) - int(start, 16)
            if int(resident) + int(swapped) > 0 and size <= LARGEST_MAPPING_BYTES:
                with contextlib.suppress(OSError):  # it may have been unmapped since
                    yield os.pread(memory.fileno(), size, int(start, 16))


def files_in(folder):
    for path in folder.rglob("*"):
        with contextlib.suppress(IsADirectoryError, FileNotFoundError):  # old segments go at any time
            yield path.read_bytes()


def history_of(cluster):
    """Up to a frame from after this call. In the folder they are compressed."""
    api, job = Api(cluster), "topologies/vitals"
    now_ms = api.get(f"{job}/frame")["time_ms"]
    points = wait_until(lambda: (found := api.get(f"{job}/history"))["last_ms"] > now_ms and found["points"],
                        "a frame")
    return [api.raw("GET", f"{job}/frame?at={point['time_ms']}").body for point in points]


def plant_markers(spate):
    row = "{name},{ward},{pulse},{steps},{remark}\n".format(**MARKERS)
    bad_row = "{name},{ward},{scrawl},{steps},\n".format(**MARKERS)
    spate.write("vitals.csv", "name,ward,pulse,steps,remark\n" + bad_row + ",,,,\n" + row * 100_000)


def start_cluster(spate, relay):
    spate("keys", "authority", "-o", ".")
    spate("keys", "provider", "clinic", "-o", "clinic.key")
    spate("keys", "consumer", "--authority", ".", "--attributes", "doctor", "-o", "doctor.key")
    cluster = Cluster(spate, flags=("--infra", spate.write("infra.yaml", INFRA)))
    relay.add_workers(cluster, ["clinic"])
    relay.add_workers(cluster, ["cloud"], snapshot_key=False)
    return cluster


def samples_of(cluster):
    asked = [["vitals"], ["shipped"], ["seal"], ["open"], ["out"], ["vitals", "--rejected"],
             ["faulty", "--rejected"]]
    taps = [cluster.start("tap", "vitals", *words, "-n", 1) for words in asked]
    for tap in taps:
        tap.wait(PATIENCE_S)
    return [tap.output().encode() for tap in taps]


def search_everywhere(spate, relay, topology):
    plant_markers(spate)
    cluster = start_cluster(spate, relay)
    cluster.submit(topology)
    status = cluster.wait_for_status("vitals", lambda now: now["operators"]["remarks"]["hot_keys"],
                                     "a hot key")
    wait_until(lambda: MARKERS["name"] in spate.read("out.csv"), "a result")
    cluster.wait_for_checkpoint("vitals")
    found = {"memory": markers_in(memory_of(cluster.runner_of("vitals", "totals"))),
             "hot keys": markers_in([str(status).encode()]),
             "samples": markers_in(samples_of(cluster)),
             "coordinator's memory": markers_in(memory_of(cluster.coordinator.pid))}
    cluster("pause", "vitals")
    found["history"] = markers_in(history_of(cluster))
    found["untrusted worker's folder"] = markers_in(files_in(cluster.folder / "cloud"))
    cluster("savepoint", "vitals")
    assert cluster.json("stop", "vitals")["restarts"] == 0

    last = list(csv.DictReader(spate.read("out.csv").splitlines()))[-1]
    assert {field: last[field] for field in SHIPPED} == {field: str(MARKERS[field]) for field in SHIPPED}
    traffic = [link.sent for link in relay.links]
    assert sum(b"PLAIN" in sent[:64] and len(sent) > 5000 for sent in traffic) == 2  # one each way
    logs = [cluster(command, "vitals").stdout for command in ("logs", "events")]
    logs += [process.output() + process.messages()
             for process in (cluster.coordinator, *cluster.workers.values())]
    own = cluster.admin_key.parent
    return {**found,
            "traffic": markers_in(traffic),
            "checkpoints": markers_in(files_in(own / "checkpoints")),
            "savepoints": markers_in(files_in(own / "savepoints")),
            "logs": markers_in(log.encode() for log in logs),
            "coordinator's folder": markers_in(files_in(own)),
            "private log": markers_in([spate.read("cluster/clinic/protected.log").encode()])}


@pytest.mark.parametrize("topology, expected", [
    (ENCRYPTED, {"private log": set(MARKERS)}),
    (CLEAR, {"memory": SHIPPED, "traffic": SHIPPED, "untrusted worker's folder": SHIPPED,
             "hot keys": {"ward"}, "history": {"ward"},
             "samples": set(MARKERS), "coordinator's memory": set(MARKERS),
             "checkpoints": SHIPPED | {"remark"}, "savepoints": SHIPPED | {"remark"},
             "logs": set(MARKERS), "coordinator's folder": set(MARKERS)}),
], ids=["encrypted", "clear"])
def test_markers_leave_the_trusted_worker_only_without_encryption(spate, relay, topology, expected):
    found = search_everywhere(spate, relay, topology)
    assert {place: markers for place, markers in found.items() if markers} == expected
