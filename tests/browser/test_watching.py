"""Watching a job, steering it and playing it back."""
from itertools import combinations

from selenium.webdriver import Keys

from support import ROOT, wait_until

# One task of `work` handles under 200 rows a second. It never scales in by itself.
ELASTIC = """\
name: elastic
operators:
  source: {use: generate, with: {rate: 50, fields: {id: n}}}
  work:
    use: delay
    from: source
    key: id
    with: {per_row: 5ms}
    scale: {min: 1, max: 2, out: {busy: 0.8}, in: {rate: 1}, for: 2s, cooldown: 1h}
  out: {use: discard, from: work}
"""


def wait_for_tasks(page, count):
    page.wait_for(".node", f"work: delay, {count} task")


def test_a_scale_out_a_forced_scale_in_and_their_playback(page, cluster):
    cluster.submit(ELASTIC)
    page.open(cluster, topology="elastic")
    wait_for_tasks(page, 1)
    page.fill("[name='with.rate']", "280" + Keys.ENTER)
    page.wait_for(".notice", "rate 50 → 280")
    page.wait_for(".edge-label[data-level=high]", "source → work")
    page.wait_for(".node[data-level=high]", "work")
    wait_for_tasks(page, 2)
    # The new task shows when the handoff begins, and the event when it has ended.
    [event] = wait_until(lambda: [each for each in cluster.events("elastic") if each["kind"] == "scale-out"],
                         "the scale-out's event")
    page.wait_for("#history .events", f"scale-out work 1 → 2 {event['reason']}")
    assert len(page.texts(".chart .marker[data-kind=scale-out]")) == len(page.texts(".chart")) == 4
    page.wait_for(".chart figcaption", "work2")
    cluster.wait_for_more_rows("elastic", "out", 750)  # so that there is enough of this to rewind into

    page.click(".node", "work")
    page.click("button", "Scale in")
    page.wait_for(".notice", "Scale work to 1: done")
    wait_for_tasks(page, 1)
    assert cluster.status("elastic")["operators"]["work"]["parallelism"] == 1

    page.click("#history .events [data-kind=scale-in] button")
    wait_for_tasks(page, 2)
    page.wait_for(".readout", "paused")
    assert len(page.texts("aside a[href*='task=']")) == 2
    page.click("button", "Scale in")
    page.wait_for(".notice", "Go back to live")
    paused_at = page.texts(".readout b")
    cluster.wait_for_more_rows("elastic", "out", 250)
    assert page.texts(".readout b") == paused_at

    page.click("[aria-label=Reverse]")
    page.wait_for(".readout", "−1×")
    page.click("[aria-label=Reverse]")
    wait_for_tasks(page, 1)
    page.wait_for(".readout", "paused")  # at the start
    assert page.wait_for(".scrubber input").get_property("value") == "0"
    page.click("[aria-label=Slow]")
    page.wait_for(".readout", "0.5×")
    page.click("[aria-label=Fast-forward]")
    page.wait_for(".transport[data-live]")
    wait_for_tasks(page, 1)
    assert [(each["kind"], each["to"]) for each in cluster.events("elastic")
            if each["kind"] in ("scale-out", "scale-in")] == [("scale-out", 2), ("scale-in", 1)]

    cluster("stop", "elastic")
    page.wait_for(".top .badge", "stopped")
    assert page.texts("aside .control") == []
    page.click("[aria-label=Play]")
    page.wait_for(".top .badge", "running")


def test_drilling_down_from_a_worker_to_a_task(page, cluster, steady):
    page.open(cluster, topology=steady, view="workers")
    task = cluster.status(steady)["operators"]["counts"]["tasks"][0]
    assert [title.split()[1] for title in page.texts(".site h3")] == ["cloud", "edge"]
    assert page.texts(".worker h4") == ["w3", "w4", "w1", "w2"]
    assert f"#{task['id']}" in page.wait_for(".worker:has(.task)", f"{task['worker']}active").text
    page.click(".task", f"#{task['id']}")
    page.wait_for("#subject", f"steady › counts › task {task['id']}")
    assert page.fact("Worker") == task["worker"] and page.fact("Key groups") == "128"
    page.wait_until(lambda: "0" not in [page.fact(name).split()[0] for name in ("p99", "State", "barriers")],
                    "the task's figures")
    page.wait_for("aside section", "Hot keys")

    page.click("aside a", "Samples")
    page.wait_for(".samples [data-kind=row] .value[data-scheme=plain]", "bucket")
    page.click("aside button", "Watermarks")
    page.wait_for(".samples .kind", "watermark")
    assert set(page.texts(".samples .kind")) == {"watermark"} and page.texts(".value") == []
    assert all(f"task {task['id']}" in origin for origin in page.texts(".samples small"))
    page.driver.back()
    page.wait_for("aside section", "Hot keys")


def test_by_keyboard_alone(page, cluster, steady):
    def tab_to(is_wanted):
        for _ in range(30):
            page.press(Keys.TAB)
            if is_wanted():
                return
        raise AssertionError("Tab does not lead there")

    page.open(cluster, topology=steady)
    tab_to(lambda: page.focused().startswith("source: "))
    page.press(Keys.ARROW_RIGHT, Keys.ENTER)
    page.wait_for("#subject", "steady › counts")
    page.wait_for_refresh()
    assert page.focused().startswith("counts: ")

    tab_to(lambda: page.focused() == "Policies")
    page.press(Keys.ENTER)
    page.wait_for("form.scale")
    tab_to(lambda: page.focused("name") == "scale.cooldown")
    page.press("4")
    cluster("set", steady, "counts", "cooldown=20s", "max=4")
    page.wait_until(lambda: page.wait_for("[name='scale.max']").get_property("value") == "4", "the new max")
    page.press("2k", Keys.ENTER)  # not the shortcut for pausing
    page.wait_for(".notice[data-kind=failed]", "42k")
    page.press(Keys.BACKSPACE, "s", Keys.ENTER)
    page.wait_for(".notice", "cooldown 20s → 42s")
    assert cluster.status(steady)["operators"]["counts"]["scale"]["max"] == 4
    cluster("set", steady, "counts", "cooldown=default", "max=3")

    tab_to(lambda: page.focused() == "Apply")
    page.press("k")
    page.wait_for(".readout", "paused")
    tab_to(lambda: page.focused("type") == "range")
    page.press(Keys.HOME, Keys.ARROW_RIGHT)
    page.wait_for(".readout", " back")
    assert page.focused("value") == "1"
    page.press("n", Keys.ESCAPE, "w")
    page.wait_for(".transport[data-live]")
    page.wait_for(".sites")
    assert page.texts("#subject") == [steady]
    page.press("g")
    page.wait_until(lambda: page.focused().startswith("counts: "), "the focus in the graph")
    page.press("?")
    page.wait_for("dialog[open]", "Pause or play")


def test_draining_a_worker(page, cluster, steady):
    worker = cluster.worker_of(steady, "counts")
    page.open(cluster, topology=steady, view="workers")
    page.wait_for(".worker", f"{worker}active").find_element("tag name", "button").click()
    page.driver.switch_to.alert.accept()
    page.wait_for(".notice", f"Drain {worker}: done")
    page.wait_for(".worker:not(:has(.task))", f"{worker}draining")
    page.click(".worker button", "Undo")
    page.wait_for(".worker[data-state=inactive]", worker)
    assert cluster.worker_states()[worker] == "inactive"


def test_a_failure_is_explained(page, cluster, spate):
    spate.write("bad.csv", "n\nmany\n")
    cluster.submit("""\
name: broken
restart: {limit: 0}
operators:
  rows: {use: read, with: {path: bad.csv, fields: {n: int}}, on_reject: fail}
  out: {use: discard, from: rows}
""", "--wait", status=1)
    page.open(cluster, topology="broken")
    page.wait_for(".banner", cluster.status("broken")["error"])
    assert len(page.texts(".node")) == 2


def overlap(a, b):
    return all(a[low] < b[high] and b[low] < a[high] for low, high in (("left", "right"), ("top", "bottom")))


def test_thirty_operators_stay_readable(page, cluster):
    cluster("submit", ROOT / "tests/browser/thirty.yaml")
    page.open(cluster, topology="thirty")
    page.wait_for(".edge-label", "web → visits")
    for width in (1440, 400):
        page.resize(width, 900)
        page.wait_for_refresh()
        assert page.run("return document.documentElement.scrollWidth") <= width
        nodes = page.boxes(".node .box")
        assert len(nodes) == 30 and min(node["width"] for node in nodes) >= 100
        assert not [pair for pair in combinations(nodes + page.boxes(".edge-label > text:not(.note)"), 2)
                    if overlap(*pair)]
    cluster("stop", "thirty")


def test_it_follows_the_colour_scheme(page, cluster, steady):
    page.open(cluster, topology=steady)
    for scheme, is_light in (("dark", False), ("light", True)):
        page.prefer(scheme)
        colour = page.run("return getComputedStyle(document.body).backgroundColor.match(/\\d+/g)")
        assert all((int(part) > 128) == is_light for part in colour)


def test_a_hidden_page_asks_for_nothing(page, cluster, steady):
    page.open(cluster, topology=steady)
    page.run("window.turns = []; document.onvisibilitychange = (event) => turns.push(event.timeStamp)")
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    page.open(cluster, topology=steady)
    for _ in range(3):
        page.wait_for_refresh()
    page.driver.switch_to.window(first)
    page.wait_until(lambda: page.run("return turns.length") == 2, "the page to show again")
    hidden, shown = page.run("return turns")
    page.wait_until(lambda: page.request_times("/frame")[-1] > shown, "a new request")
    meanwhile = [time for time in page.request_times("/frame") if hidden < time < shown]
    assert len(meanwhile) <= 1  # that of a round which was under way


def test_it_outlasts_a_restart_of_the_coordinator(page, cluster, steady):
    page.open(cluster, topology=steady)
    cluster.coordinator.crash()
    page.wait_for(".problem", "The coordinator does not answer")
    assert len(page.texts(".node")) == 3
    cluster.start_coordinator()
    page.wait_until(lambda: not page.texts(".problem"), "the banner to go")
    page.wait_for_refresh()
    page.wait_until(lambda: "lost" not in cluster.worker_states().values(), "the workers")
