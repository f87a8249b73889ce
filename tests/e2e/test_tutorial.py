"""Follows docs/tutorial.md: saves its files, types its commands, and expects the output that it shows."""
import re

from support import ROOT, SPATE, Process


def test_the_tutorial_prints_what_it_shows(spate):
    page = (ROOT / "docs/tutorial.md").read_text()
    files = re.findall(r"`([\w.]+)`:\n\n```(?:csv|yaml)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    for name, content in files:
        spate.write(name, content)
    lines = "".join(re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL)).splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    script = "\n".join(["trap 'jobs -p | xargs -r kill' ERR", *commands, "wait"])
    environment = {**spate.environment, "PATH": f"{SPATE.parent}:{spate.environment['PATH']}"}
    shell = Process(["bash", "-ec", script], spate.folder / "shell", cwd=spate.folder, env=environment)
    spate.processes.append(shell)
    shell.finish()
    shown = [line for line in lines if not line.startswith("$ ")]
    assert shown and shell.output().splitlines() == shown
