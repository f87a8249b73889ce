"""As much of the multilang protocol as this example needs. Real scripts use pystorm or Storm's storm.py."""
import json
import os
import sys
from pathlib import Path
from typing import Any


def receive() -> Any:
    text = ""
    for line in sys.stdin:
        if line == "end\n":
            return json.loads(text)
        text += line
    sys.exit()


def send(**message: Any) -> None:
    print(json.dumps(message), "end", sep="\n", flush=True)


def emit(*values: Any, **details: Any) -> None:
    send(command="emit", tuple=values, need_task_ids=False, **details)


def shake_hands() -> Any:
    """Returns the configuration."""
    setup = receive()
    Path(setup["pidDir"], str(os.getpid())).touch()
    send(pid=os.getpid())
    return setup["conf"]
