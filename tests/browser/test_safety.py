"""What users' text, viewers and other sites cannot do."""
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from selenium.webdriver import Keys

MARKUP = "<img class=planted src=x onerror=alert(1)>"
FIELD = "<b class=planted>who</b>"


def test_markup_is_shown_as_text(page, cluster, spate):
    rows = spate.write("rows.csv", f"{FIELD},n\nbad,{MARKUP}\n" + f"{MARKUP},1\n" * 50000)
    cluster.submit(json.dumps({"name": "markup", "operators": {
        "rows": {"use": "read",
                 "with": {"path": str(rows), "rate": 200, "fields": {FIELD: "string", "n": "int"}}},
        "once": {"use": "dedup", "from": "rows", "key": [FIELD], "with": {"within": "1d"}},
        "out": {"use": "write", "from": "once", "with": {"path": "-", "format": "csv"}}}}))
    page.open(cluster, topology="markup")

    def shows(selector, text, **selection):
        page.run("location.hash = new URLSearchParams(arguments[0])", {"topology": "markup", **selection})
        page.wait_for(selector, text)
        assert page.texts(".planted") == []

    shows(".log li", MARKUP, tab="log")
    shows(".log li", MARKUP, tab="output")
    shows(".samples [data-kind=rejected]", MARKUP, operator="rows", tab="rejected")
    shows(".value", f"{FIELD} {MARKUP}", operator="rows", tab="samples")
    shows("td code", FIELD, operator="once")
    shows("td code", MARKUP, operator="once")  # the hot key
    shows("h2", f"There is no topology named {MARKUP}", topology=MARKUP)
    cluster("stop", "markup")


def test_sealed_values_show_their_schemes_and_opened_ones_stay_hidden(page, cluster, spate):
    spate("keys", "authority", "-o", ".")
    spate("keys", "provider", "clinic", "-o", "clinic.key")
    spate("keys", "consumer", "--authority", ".", "--attributes", "doctor", "-o", "doctor.key")
    cluster.submit("""\
name: sealed
operators:
  source:
    use: generate
    with: {rate: 50, fields: {who: "concat('patient', n)", ward: n % 3, pulse: 60 + n % 50}}
  seal:
    use: encrypt
    from: source
    with:
      key: clinic.key
      authority: authority.pub
      policy: doctor
      fields: {who: rnd, ward: det, pulse: ope}
  racing: {use: filter, from: seal, with: {where: pulse > 70}, place: {pin: w3}}
  open: {use: decrypt, from: racing, with: {key: doctor.key, providers: [clinic.key.pub]}}
  out: {use: discard, from: open}
""")
    page.open(cluster, topology="sealed", operator="racing", tab="samples")
    colours = {page.wait_for(f".value[data-scheme={scheme}]", f"{name} {scheme}").value_of_css_property(
        "background-color") for name, scheme in (("who", "rnd"), ("ward", "det"), ("pulse", "ope"))}
    assert len(colours) == 3
    cluster("set", "sealed", "seal", "policy=doctor or nurse", "--key", "clinic.key")
    page.wait_for(".samples [data-kind=punctuation]")
    page.click(".node", "open: ")
    page.wait_for(".withheld")
    assert "patient" not in page.texts("body")[0]

    page.click("aside a", "Policies")
    page.fill("[name=accept]", "provider = 'lab'" + Keys.ENTER)
    cluster.wait_for_status("sealed", lambda now: now["operators"]["open-access"]["metrics"].get("declined"),
                            "declined rows")
    page.click(".node", "seal: ")
    page.wait_for(".policy", "doctor or nurse")
    page.fill("[name=signed]", '{"secret": "a key"}' + Keys.ENTER)
    page.wait_for(".notice", "it was not sent")
    signed = cluster("set", "sealed", "seal", "policy=nurse", "--key", "clinic.key", "--sign-only").stdout
    page.fill("[name=signed]", "")
    page.driver.execute_cdp_cmd("Input.insertText", {"text": signed})  # as pasting does
    page.press(Keys.ENTER)
    page.wait_until(lambda: page.texts(".policy code") == ["nurse"], "the new policy")
    cluster("stop", "sealed")


def test_a_viewer_has_no_controls(page, cluster, steady):
    places = [{"view": "workers"}, {"operator": "source"}, {"operator": "counts", "tab": "policies"}]
    for key in (None, cluster.invite("viewer", "ana")):
        for place in places:
            page.open(cluster, key, topology=steady, **place)
            page.wait_for(".who", "ana (viewer)" if key else "admin")
            assert bool(page.texts("#topology button, aside button, aside input")) == (key is None)
    assert page.fact("Tasks") == "2 to 3"
    cluster("revoke", "ana")
    page.wait_for(".sign-in .trouble")
    assert page.texts(".node") == [] and page.run("return sessionStorage.length") == 0


def test_without_a_token_it_asks_for_one(page, cluster, steady):
    page.driver.get(f"http://{page.dashboard}/#topology={steady}")
    page.fill("[name=token]", "wrong" + Keys.ENTER)
    page.wait_for(".sign-in .trouble", "token")
    page.fill("[name=token]", cluster.json("dashboard")["token"] + Keys.ENTER)
    page.wait_for("#subject", steady)
    page.driver.refresh()
    page.wait_for("#subject", steady)
    page.click("button", "Sign out")
    page.wait_for(".sign-in")
    assert page.run("return sessionStorage.length") == 0


class EmptyPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!DOCTYPE html><body>Another site")


@pytest.fixture
def other_site(page):
    host, port = page.other_site.split(":")
    with ThreadingHTTPServer((host, int(port)), EmptyPage) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{page.other_site}/"
        server.shutdown()


def test_another_origin_cannot_use_the_logged_in_browser(page, cluster, steady, other_site):
    page.open(cluster, topology=steady)
    token = page.run("return sessionStorage.getItem('spate-token')")
    assert token not in page.driver.current_url
    assert page.run("return [document.cookie, localStorage.length]") == ["", 0]
    home = f"http://{page.dashboard}/"
    status = f"{home}api/v1/topologies/{steady}"

    def fetch(address, **options):
        return page.run("return fetch(...arguments).then(answer => answer.type, () => 'refused')", address,
                        {"credentials": "include", **options})

    page.driver.get(other_site)
    assert fetch(status) == "refused"
    assert fetch(f"{status}/stop", method="POST", headers={"Authorization": f"Bearer {token}"}) == "refused"
    fetch(f"{status}/stop", method="POST", mode="no-cors", body="{}")
    page.run("""const frame = document.body.appendChild(document.createElement('iframe'));
                frame.src = arguments[0];
                return new Promise(resolve => { frame.onload = () => resolve(); })""", home)
    assert any("frame-ancestors" in line["message"] for line in page.console())
    page.run("""const form = document.body.appendChild(document.createElement('form'));
                Object.assign(form, {method: 'POST', action: arguments[0]}).submit()""", f"{status}/stop")
    page.wait_for("body", '"error"')
    assert cluster.status(steady)["state"] == "running"

    page.driver.get(home)
    page.wait_for("#subject")  # it was logged in throughout
    page.console()
