"""These tests use the support of the end-to-end tests. They all share a cluster and a browser."""
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
pytest.register_assert_rewrite("browser", "support")

from browser import Browser  # noqa: E402 (these must follow the calls above)
from support import Cluster, Spate  # noqa: E402


@pytest.fixture(scope="session")
def spate(tmp_path_factory):
    program = Spate(tmp_path_factory.mktemp("browser"))
    yield program
    program.close()


@pytest.fixture(scope="session")
def chromium(spate):
    browser = Browser(spate)
    yield browser
    browser.driver.quit()


@pytest.fixture(scope="session")
def cluster(spate, chromium):
    """The workers w1 and w2 at the site `edge`, and w3 and w4 at `cloud`. Only w1 is trusted."""
    spate.write("infra.yaml", """\
nodes:
  w1: {site: edge, offers: {trust: trusted}}
  w2: {site: edge}
  w3: {site: cloud}
  w4: {site: cloud}
links: [{between: [edge, cloud], delay: 1ms}]
""")
    return Cluster(spate, flags=("--infra", "infra.yaml", "--http", chromium.dashboard)).add_workers(4)


@pytest.fixture(scope="session")
def steady(cluster):
    """The name of a topology that runs throughout, and that tests leave as they found it."""
    cluster.submit("""\
name: steady
operators:
  source: {use: generate, with: {rate: 200, fields: {id: n, bucket: n % 4, at: due}}, time: {field: at}}
  counts:
    use: aggregate
    from: source
    key: bucket
    parallelism: 2
    scale: {min: 2, max: 3}
    with: {compute: {seen: count()}}
  out: {use: discard, from: counts}
""")
    return "steady"


@pytest.fixture
def page(chromium):
    """A new tab, which has no token. The test fails if a script throws or the CSP blocks anything."""
    chromium.new_tab()
    yield chromium
    assert [line for line in chromium.console() if line["source"] != "network"] == []
