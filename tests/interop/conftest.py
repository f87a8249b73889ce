"""These tests use the support and the fixtures of the end-to-end tests."""
import runpy
import sys
from pathlib import Path

E2E = Path(__file__).resolve().parents[1] / "e2e"
sys.path.append(str(E2E))

# By its path, since it has the name of this file.
shared = runpy.run_path(str(E2E / "conftest.py"))
spate, coordinator, cluster, keys = (shared[name] for name in ("spate", "coordinator", "cluster", "keys"))
