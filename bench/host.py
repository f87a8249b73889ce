"""What a virtual machine's host does to a measurement."""
import os
import time
from pathlib import Path

REPORT_INTERVAL_S = 2.3  # Linux reports free pages every two seconds, until it has reported all
MOST_WAIT_S = 20


def stolen_ms() -> float:
    """For how long, so far, a core had work and the host did not run it."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return 1000 * ticks / os.sysconf("SC_CLK_TCK")


def page_reports() -> list[str]:
    return [line for line in Path("/proc/interrupts").read_text().splitlines() if "reporting_vq" in line]


def await_returned_memory() -> None:
    """The memory of a large process goes back to the host for seconds after it ends. Where that work counts
    against the machine's quota, it stops every core for tens of milliseconds at a time."""
    reports = page_reports()
    began = changed = time.monotonic()
    while reports and time.monotonic() < min(changed + REPORT_INTERVAL_S, began + MOST_WAIT_S):
        time.sleep(0.1)
        if (latest := page_reports()) != reports:
            reports, changed = latest, time.monotonic()
