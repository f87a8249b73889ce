"""Pictures the dashboard, for looking at and for the README. `make screenshots` runs this."""
from importlib import import_module

from PIL import Image
from selenium.webdriver import Keys

from support import BUILD, ROOT, SPATE, Cluster

FOLDER = BUILD / "screenshots"
FITNESS = ROOT / "conf/fitness"


def picture(page, name, width=1440, height=900, scheme="light"):
    FOLDER.mkdir(exist_ok=True)
    page.prefer(scheme)
    page.resize(width, height)
    page.run("scrollTo(0, 0); document.activeElement.blur()")
    page.wait_for_refresh()
    page.driver.save_screenshot(str(FOLDER / f"{name}.png"))
    return FOLDER / f"{name}.png"


def watch_for(page, seconds):
    for _ in range(seconds):
        page.wait_for_refresh()


def test_a_surge(page, cluster):
    cluster("submit", ROOT / "conf/shop.yaml")
    page.open(cluster, topology="shop")
    watch_for(page, 6)
    cluster("set", "shop", "orders", "rate=1300")
    page.wait_for(".edge-label[data-level=high]")
    picture(page, "back-pressure")
    page.wait_for("#history .events", "scale-out")
    watch_for(page, 12)
    cluster("set", "shop", "orders", "rate=450")
    page.wait_for("#history .events", "scale-in")
    watch_for(page, 8)
    picture(page, "light")
    page.click(".node", "score")
    with Image.open(picture(page, "operator", 1360, 900)) as whole:
        small = whole.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        small.save(FOLDER / "dashboard.png", optimize=True)
    page.press(Keys.ESCAPE)
    picture(page, "narrow", 400, 1900)
    page.click(".node", "score")
    page.click("aside a", "Policies")
    picture(page, "dark", scheme="dark")
    page.click("#history [data-kind=scale-out] button")
    page.click("[aria-label=Slow]")
    picture(page, "playback")
    page.click("button", "Live")
    page.click("#topology a", "Workers")
    page.click(".task", "sales")
    page.click("aside a", "Overview")
    picture(page, "workers")
    cluster("stop", "shop")


def test_thirty_operators(page, cluster):
    cluster("submit", ROOT / "tests/browser/thirty.yaml")
    page.open(cluster, topology="thirty")
    watch_for(page, 6)
    picture(page, "thirty", 1440, 1200)
    picture(page, "thirty-wide", 2200, 1200, "dark")
    cluster("stop", "thirty")


def test_confidential_streams(page, spate, cluster, monkeypatch):
    cluster.coordinator.end()  # the browser reaches only its port
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import_module("demo_confidential").make_keys(SPATE, spate.folder)
    fitness = Cluster(spate, "fitness", flags=("--infra", FITNESS / "infra.yaml", "--http", page.dashboard,
                                               "--config", FITNESS / "coordinator.yaml"))
    names = "phone practice lab insurer city private public1 public2 public3".split()
    for name in names:
        fitness.start_worker(name)
    page.wait_until(lambda: list(fitness.worker_states().values()) == ["inactive"] * len(names), "workers")
    fitness("submit", FITNESS / "topology.yaml", "-D", f"dir={spate.folder}")
    page.open(fitness, topology="fitness", operator="racing", tab="samples")
    page.wait_for(".value[data-scheme=ope]")
    watch_for(page, 4)
    picture(page, "confidential", 1440, 1100)
    page.click(".node", "physician: ")
    page.click("aside a", "Policies")
    page.click("#topology a", "Workers")
    picture(page, "confidential-workers", 1440, 1100, "dark")
