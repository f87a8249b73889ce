"""What the tests of conf/launchers/container.sh share."""
import functools
import os
import re
import subprocess

import pytest

from support import ROOT

CONTAINER = ROOT / "conf/launchers/container.sh"


@functools.cache
def why_not_here():
    words = "bwrap --unshare-user-try --unshare-pid --ro-bind / / --proc /proc true".split()
    trial = subprocess.run(words, capture_output=True, text=True)
    return trial.stderr.strip() if trial.returncode else None


def container_environment(*paths):
    """For a worker whose containers must read these too. It skips the test where there can be none."""
    if why_not_here():
        pytest.skip(f"user namespaces are forbidden here: {why_not_here()}")
    suppressions = re.findall(r"suppressions=([^ :]+)", os.environ.get("TSAN_OPTIONS", ""))
    return {"SPATE_CONTAINER_PATHS": ":".join(map(str, (*paths, *suppressions)))}


def namespaces_of(pid):
    return {kind: os.readlink(f"/proc/{pid}/ns/{kind}") for kind in ("pid", "ipc", "uts", "mnt")}
