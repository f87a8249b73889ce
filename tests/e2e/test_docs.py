"""The reference pages agree with the program."""
import json
import re
from contextlib import closing
from http.client import HTTPConnection

import pytest
from named import serve
from support import ROOT
from webhooks import Webhook


def first_example(page):
    return re.search(r"^```yaml\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)[1]


def test_the_page_of_operators_is_the_generated_one(spate):
    assert (ROOT / "docs/operators.md").read_text() == spate("operators", "--markdown").stdout, \
        "run: build/spate operators --markdown > docs/operators.md"


def test_the_page_on_files_has_every_option(spate):
    sections = re.split(r"^## ", (ROOT / "docs/files.md").read_text(), flags=re.MULTILINE)
    for name in ("read", "write"):
        table = next(section for section in sections if section.startswith(name)).split("\n\n")[1]
        options = [option["name"] for option in spate.json("operators", name)["options"]]
        assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == options


def test_the_example_of_a_topology_runs(spate):
    result = spate("run", spate.write("t.yaml", first_example("topologies.md")), "-D", "count=10")
    assert sorted(result.stdout.splitlines()) == ["0,4", "1,3", "2,3", "remainder,rows"]


def test_the_example_on_joins_runs(spate):
    spate.write("orders.csv", "id,at,total\n1,2024-05-01T12:00:00Z,5\n2,2024-05-01T12:01:00Z,7.5\n")
    spate.write("payments.csv", "order,at\n1,2024-05-01T12:10:00Z\n2,2024-05-01T12:11:01Z\n")
    result = spate("run", spate.write("t.yaml", first_example("joins.md")))
    assert result.stdout == "id,at,total,paid_at\n2,2024-05-01T12:01:00Z,7.5,\n"


def test_the_example_on_files_runs(spate):
    spate.write("rides/may.csv", "zone,at,fare\nSoHo,2024-05-01,12x\nSoHo,2024-05-02,7.5\n")
    result = spate("run", spate.write("t.yaml", first_example("files.md")))
    assert "field 'fare': '12x' is not a float" in result.stdout
    assert (spate.folder / "fares.jsonl").read_text() == \
        '{"zone":"SoHo","at":"2024-05-02T00:00:00Z","fare":7.5}\n'


def test_the_example_on_http_runs(spate):
    port = spate.reserve_port()
    with closing(Webhook(spate.reserve_port()).start()) as webhook:
        path = spate.write("t.yaml", first_example("connectors/http.md").replace("8080", str(port)))
        run = spate.start("run", path, env={"INBOX_TOKEN": "sesame", "HOOK_URL": webhook.url})
        run.wait_for(lambda: "listening on" in run.messages(), "it listened")
        with closing(HTTPConnection("127.0.0.1", port)) as client:
            client.request("POST", "/", '{"sensor": "a", "celsius": 95}', {"Authorization": "Bearer sesame"})
            assert client.getresponse().status == 200
        assert run.wait_for(webhook.rows, "the alert") == [{"sensor": "a", "celsius": 95}]


def test_the_example_on_confidential_streams_runs(spate):
    page = (ROOT / "docs/confidentiality.md").read_text()
    for command in re.findall(r"^spate (keys .*)", page, re.MULTILINE):
        spate(*command.split())
    spate("run", spate.write("t.yaml", first_example("confidentiality.md")))
    shown = re.search(r"^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
    assert sorted(spate.read("wards.csv").splitlines()) == sorted(shown.splitlines())


def test_the_example_on_named_streams_runs(spate):
    page = (ROOT / "docs/named-streams.md").read_text()
    node = serve(spate, first_example("named-streams.md"))
    shown = re.findall(r"^\$ spate (get|call) '?(.*?)'? --ndn \S+\n(.*)$", page, re.MULTILINE)
    assert len(shown) == 2
    for command, subject, output in shown:
        assert json.loads(node(command, subject).stdout) == pytest.approx(json.loads(output))
