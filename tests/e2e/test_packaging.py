"""What is installed and shipped. `make test-install` tries it in fresh systems."""
import os
import shutil
import subprocess
import tarfile

import pytest

from support import ROOT, SPATE
from test_authoring import make_spate, run


def test_the_manual_and_the_units_are_installed_where_their_readers_look(spate):
    make_spate(spate, "install", f"PREFIX={spate.folder}/prefix")
    for path, form in {"man/man1/spate.1": "man", "bash-completion/completions/spate": "bash",
                       "zsh/site-functions/_spate": "zsh",
                       "fish/vendor_completions.d/spate.fish": "fish"}.items():
        assert spate.read(f"prefix/share/{path}") == spate("manual", form).stdout
    for path in ("systemd/system/spate-coordinator.service", "systemd/system/spate-worker.service",
                 "sysusers.d/spate.conf"):
        source = ROOT / "conf/systemd" / os.path.basename(path)
        assert spate.read(f"prefix/lib/{path}") == source.read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="there is no systemd")
@pytest.mark.parametrize("name", ["spate-coordinator.service", "spate-worker.service"])
def test_systemd_accepts_the_unit(spate, name):
    unit = spate.write(name, (ROOT / "conf/systemd" / name).read_text().replace("=spate ", f'="{SPATE}" '))
    assert name not in run(spate, "systemd-analyze", "verify", "--man=no", unit)


def test_the_tarball_makes_itself_again_without_git(spate):
    run(spate, "make", "-C", ROOT, "dist", f"BUILD={spate.folder}/first")
    [first] = (spate.folder / "first").glob("spate-*.tar.gz")
    subprocess.run(["tar", "--extract", "--no-same-permissions", "--file", first], cwd=spate.folder,
                   umask=0o077, check=True)
    [source] = spate.folder.glob("spate-*")
    os.utime(source / "README.md", (0, 0))
    spate.write(f"{source.name}/build/spate", "")
    run(spate, "make", "-C", source, "dist", "BUILD=build")
    assert (source / "build" / first.name).read_bytes() == first.read_bytes()
    with tarfile.open(first) as archive:
        assert f"{source.name}/cli/main.c" in archive.getnames()
