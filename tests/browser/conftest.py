"""These tests use the support of the end-to-end tests. Those of one file share a cluster and a browser."""
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
pytest.register_assert_rewrite("browser", "support")

from browser import Browser  # noqa: E402 (these must follow the calls above)
from support import Cluster, Spate  # noqa: E402


@pytest.fixture(scope="module")
def spate(tmp_path_factory):
    program = Spate(tmp_path_factory.mktemp("browser"))
    yield program
    program.close()


@pytest.fixture(scope="module")
def chromium(spate):
    browser = Browser(spate)
    yield browser
    browser.driver.quit()


@pytest.fixture(scope="module")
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


@pytest.fixture
def page(chromium):
    """A new tab, which has no token. The test fails if a script throws or the page's policy blocks anything."""
    chromium.new_tab()
    yield chromium
    assert [line for line in chromium.console() if line["source"] != "network"] == []
