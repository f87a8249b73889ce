"""`top`, the progress bar, and users' text, as they show on a terminal."""
import re
import subprocess

from support import table_of
from terminals import Terminal

HOSTILE = r"""
name: hostile
operators:
  source: {use: generate, with: {rate: 20, fields: {"na\e[2Jme": "'a\e]0;title\a\x9b2J\rb'"}}}
  out: {use: write, from: source, with: {path: "-", format: text}}
"""
SHOWN = re.escape(r"a\x1b]0;title\x07\u009b2J\x0db")
SLOW_FILE = """
name: slow
operators:
  lines: {use: read, with: {path: lines.csv, rate: 100, fields: {n: int}}}
  out: {use: write, from: lines, with: {path: out.csv}}
"""
BAR = r"^\[(#*)-*\] +(\d+)%  ([\d,]+) rows  "


def test_top_is_live_on_a_terminal_and_a_snapshot_elsewhere(coordinator):
    cluster = coordinator.add_workers(1)
    top = Terminal(cluster.start, "top", "--interval", "100ms")
    top.wait_for(r"^TOPOLOGY +STATE")
    cluster.submit("""
name: counts
operators:
  source: {use: generate, with: {rate: 300}}
  work: {use: delay, from: source, key: n, parallelism: 2, with: {per_row: 10us}}
  out: {use: discard, from: work}
""")
    top.wait_for(r"^counts +running +3 +[23]\d\d +[23]\d\d +0 ")
    cluster.coordinator.crash()
    cluster.start_coordinator()
    cluster("scale", "counts", "work", 3)
    top.wait_for(r"^work +\d+ +\d+ +3 +\d+% +\d+% +[\d.]+ms .*\n\+ out +\d+ +- ")

    assert [status["name"] for status in cluster.json("top")] == ["counts"]
    rows = table_of(cluster("top", "counts").stdout)
    assert [row[0] for row in rows] == ["TOPOLOGY", "counts", "", "counts:", "OPERATOR", "source", "work",
                                        "+ out"]
    assert "did you mean 'counts'" in cluster("top", "count", status=2).stderr
    assert "+ out" in Terminal(cluster.start, "top", term="dumb").finish()

    top.resize(6, 30)
    top.wait_for(r"^Lines 1-4 of 9")
    top.type("jjj\x1b[B\x1b[Bj")
    top.wait_for(r"^\+ out.*\nLines 6-9 of 9")
    assert len(top.lines()) == 6 and max(map(len, top.lines())) < 30
    top.type("q")
    assert top.finish() == ""

    interrupted = Terminal(cluster.start, "top")
    interrupted.wait_for(r"^\+ out")
    interrupted.type("\x03")
    assert interrupted.finish() == ""
    cluster("stop", "counts")
    assert cluster.json("top") == []


def test_users_text_does_not_drive_the_terminal(coordinator, spate):
    cluster = coordinator.add_workers(1)
    submit = Terminal(cluster.start, "submit", spate.write("hostile.yaml", HOSTILE), "--wait")
    submit.wait_for(f"^{SHOWN}$")
    logs = Terminal(cluster.start, "logs", "hostile", "--follow")
    tap = Terminal(cluster.start, "tap", "hostile", "source")
    as_json = Terminal(cluster.start, "tap", "hostile", "source", "--json", "-n", 1)
    tap.wait_for(rf"^\d\d:\d\d:\d\d\.\d{{3}}  task 0  na\\x1b\[2Jme={SHOWN}$")
    tap.type("\x03")
    assert re.search(r"Showed \d+ rows? and left out none\.", tap.finish())
    assert r"\u009b2J" in as_json.finish()

    seen = len(logs.wait_for(f"^{SHOWN}$").string.splitlines())
    logs.wait_for(f"(^{SHOWN}\n){{{seen + 1}}}")
    cluster("stop", "hostile")
    assert logs.finish().count("title") == submit.finish().count("title")
    assert "\x1b]0;title" in cluster("logs", "hostile").stdout


def test_run_shows_a_bar_that_gives_way_to_messages(spate):
    numbers = ["oops" if n % 20 == 19 else "1234" for n in range(2000)]
    spate.write("lines.csv", "n\n" + "\n".join(numbers) + "\n")
    run = Terminal(spate.start, "run", spate.write("slow.yaml", SLOW_FILE), size=(24, 60))
    bar = run.wait_for(r"only counted.*\n\[#+-+\] +(\d+)%  ([\d,]+) rows  .* left\Z")
    assert abs(int(bar[1]) - int(bar[2].replace(",", "")) / 20) < 3 and len(run.lines()[-1]) < 60
    run.type("\x03")
    screen = run.finish()
    assert screen.startswith("lines: rejected") and "slow stopped" in screen and "%" not in screen


def test_no_bar_is_drawn_where_it_would_mislead_or_mix_with_rows(spate):
    spate.write("rows.yaml", "operators:\n  n: {use: generate, with: {count: 10000, rate: 50}}\n"
                             "  out: {use: write, from: n, with: {path: '-'}}\n")
    spate.write("piped.yaml", SLOW_FILE.replace("path: lines.csv", "path: '-', format: csv"))
    from_pipe = Terminal(spate.start, "run", "piped.yaml", stdin=subprocess.PIPE)
    from_pipe.process.stdin.write(b"n\n" + b"1\n" * 5000)
    from_pipe.process.stdin.flush()
    without_bars = [from_pipe, Terminal(spate.start, "run", "rows.yaml"),
                    Terminal(spate.start, "run", "rows.yaml", stdout=subprocess.PIPE),
                    Terminal(spate.start, "run", "rows.yaml", stdout=subprocess.DEVNULL, term="dumb")]
    redirected = spate.start("run", "rows.yaml")
    with_bar = Terminal(spate.start, "run", "rows.yaml", stdout=subprocess.DEVNULL)
    with_bar.wait_for(r"% +([4-9]\d|\d{3,}) rows")
    assert ["%" in terminal.sent() for terminal in without_bars] == [False] * 4
    assert redirected.messages() == ""


def test_submit_and_wait_show_a_bar(coordinator, spate):
    cluster = coordinator.add_workers(1)
    spate.write("lines.csv", "n\n" + "1234\n" * 100_000)
    submit = Terminal(cluster.start, "submit", spate.write("slow.yaml", SLOW_FILE), "--wait")
    submit.wait_for(BAR + r"\d+/s  [\d.]+m left$")
    wait = Terminal(cluster.start, "wait", "slow")
    cluster("pause", "slow")
    rows = int(wait.wait_for(BAR + "paused$")[3].replace(",", ""))
    assert 0 < rows < 100_000 and abs(sum(cluster.status("slow")["progress"].values()) - 100_000) < 10_000
    cluster("set", "slow", "lines", "rate=1000000")
    cluster("resume", "slow")
    for terminal in (submit, wait):
        assert terminal.finish().startswith("slow finished")
