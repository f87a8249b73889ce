"""The man page, and completion in real shells."""
import os
import pty
import re
import subprocess

import pytest

from support import BUILD, Process, wait_until

SHARE = BUILD / "share"
SET_UP = {
    "bash": f"source '{SHARE}/bash-completion/completions/spate'",
    "zsh": f"fpath=('{SHARE}/zsh/site-functions' $fpath); autoload compinit; compinit -u -D",
}

# What is typed before Tab, and the last word after it.
COMPLETIONS = {
    "subm": "submit",
    "help savep": "savepoint",
    "manu": "manu",
    "worker --drain-t": "--drain-timeout",
    "status --drain-t": "--drain-t",
    "run to": "topology.yaml",
    "run -D a=b to": "topology.yaml",
    "status to": "to",
    "status --cluster to": "topology.yaml",
    "status --cluster=to": "--cluster=topology.yaml",
    "worker --dir st": "state",
    "worker --slots to": "to",
    "invite vi": "viewer",
    "invite -o x vi": "viewer",
    "invite admin vi": "vi",
    "function publish /fn/x to": "topology.yaml",
}


@pytest.fixture(autouse=True)
def files(spate):
    spate.write("topology.yaml", "")
    spate.write("state/file", "")


def last_word(line):
    return line.split()[-1].rstrip("/=")


def test_the_man_page_has_every_command_with_its_help(spate):
    page = subprocess.run(["man", "--warnings=w", "--local-file", SHARE / "man/man1/spate.1"], text=True,
                          env={**spate.environment, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"},
                          capture_output=True, check=True)
    assert page.stderr == ""
    _, *parts = re.split(r"^   spate (\w+)", page.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2]))
    assert list(sections) == re.findall(r"^  (\w+)", spate("--help").stdout, re.MULTILINE)
    for command, section in sections.items():
        explained = spate(command, "--help").stdout.partition("\n")[2].rpartition("-h, --help")[0]
        assert set(explained.split()) - set(section.split()) == {"Options:"}, command


@pytest.mark.parametrize("shell, flags", [("bash", ["--norc"]), ("zsh", ["--no-rcs"])])
def test_tab_completes(spate, shell, flags):
    keyboard, terminal = pty.openpty()
    process = Process([shell, *flags, "-i"], spate.folder / shell, cwd=spate.folder, stdin=terminal,
                      env={**spate.environment, "TERM": "vt100"})
    os.set_blocking(keyboard, False)

    def enter(line):
        def is_recorded():
            try:
                os.read(keyboard, 65536)  # or the shell may block
            except BlockingIOError:
                pass
            return spate.read("record").endswith("\n")
        spate.write("record", "")
        os.write(keyboard, f"{line}\n".encode())
        wait_until(is_recorded, line)
        return last_word(spate.read("record"))

    try:
        enter(f'{SET_UP[shell]}; spate() {{ echo "$@" >>record; }}; spate ready')
        assert {typed: enter(f"spate {typed}\t") for typed in COMPLETIONS} == COMPLETIONS
    finally:
        process.crash()
        os.close(keyboard)
        os.close(terminal)


def test_fish_completes(spate):
    script = f"source '{SHARE}/fish/vendor_completions.d/spate.fish'; function spate; end; " \
             "for typed in $argv; complete --do-complete \"spate $typed\"; echo ====; end"
    result = subprocess.run(["fish", "--no-config", "-c", script, *COMPLETIONS], cwd=spate.folder, text=True,
                            env=spate.environment, capture_output=True, check=True)
    assert result.stderr == ""
    offers = [[last_word(line.partition("\t")[0]) for line in block.splitlines()] or [last_word(typed)]
              for typed, block in zip(COMPLETIONS, result.stdout.split("====\n"))]
    assert dict(zip(COMPLETIONS, offers)) == {typed: [word] for typed, word in COMPLETIONS.items()}


def test_an_unknown_form_is_refused(spate):
    assert "expected man, bash, zsh or fish" in spate("manual", "csh", status=2).stderr
