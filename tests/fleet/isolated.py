"""pytest, in namespaces of its own: python3 -m tests.fleet.isolated tests/fleet -k NAME"""
import os
import sys

import pytest

from tests.chaos.network import isolate

if __name__ == "__main__":
    isolate()
    os.environ["FLEET_ISOLATED"] = "1"
    sys.exit(pytest.main(sys.argv[1:]))
