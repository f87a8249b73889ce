"""The script's side of the multilang protocol, kept bare so that a test can also break it."""
import json
import os
import sys
from collections import deque

commands = deque()


def read():
    lines = []
    while (line := sys.stdin.readline()) != "end\n":
        if not line:
            sys.exit()
        lines.append(line)
    return json.loads("".join(lines))


def write(text):
    sys.stdout.write(f"{text}\nend\n")
    sys.stdout.flush()


def send(command, **members):
    write(json.dumps({"command": command, **members}))


def emit(*values, **members):
    """Waits for the task ids, as Storm's own adapters do."""
    send("emit", tuple=values, **members)
    if "task" not in members and members.get("need_task_ids", True):
        while not isinstance(message := read(), list):
            commands.append(message)


def receive():
    message = commands.popleft() if commands else read()
    assert isinstance(message, dict), "these task ids were not asked for"
    return message


def tuples():
    """Yields (id, values, message), and answers heartbeats."""
    while message := receive():
        if message["stream"] == "__heartbeat":
            assert message["task"] == -1 and message["comp"]
            send("sync")
        else:
            yield message["id"], message["tuple"], message


def orders():
    """Yields a spout's (command, id), and syncs after each."""
    while message := receive():
        yield message["command"], message.get("id")
        send("sync")


def note(line):
    """Appends to a file that the test reads."""
    with open(conf["notes"], "a") as file:
        print(line, file=file)


def first_time(name):
    """True once for each name, across processes."""
    try:
        os.mkdir(f"{conf['notes']}.{name}")
    except FileExistsError:
        return False
    return True


setup = read()
conf, context = setup["conf"], setup["context"]
write(json.dumps({"pid": os.getpid()}))
open(f"{setup['pidDir']}/{os.getpid()}", "w").close()
