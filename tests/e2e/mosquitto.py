"""Debian's Mosquitto on loopback, and a client that is not Spate's."""
import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import paho.mqtt.client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from support import Process, wait_until

PROGRAM = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
ESTABLISHED = "01"  # in /proc/net/tcp

# As root it would otherwise become a user who cannot read the test's folder.
SETTINGS = """
user root
log_type all
per_listener_settings true
set_tcp_nodelay true
max_queued_messages 100000
{general}
listener {port} 127.0.0.1
allow_anonymous true
{listener}
"""


class Mosquitto:
    """It keeps nothing on disk, so a new start has no sessions."""

    def __init__(self, spate):
        self.spate = spate
        self.port = spate.reserve_port()
        self.address = f"127.0.0.1:{self.port}"
        self.starts = []

    def start(self, general="", listener=""):
        """`listener` has settings for its port, and perhaps further listeners."""
        path = self.spate.write("mosquitto.conf",
                                SETTINGS.format(port=self.port, general=general, listener=listener))
        self.process = Process([PROGRAM, "-c", path], self.spate.folder / f"mosquitto{len(self.starts)}",
                               cwd=self.spate.folder)
        self.starts.append(self.process)
        self.process.wait_for(lambda: " running" in self.process.messages(), "it was ready")
        return self

    def crash(self):
        for process in self.starts:
            process.crash()

    def set_password(self, user, password):
        """In the file `passwords`."""
        subprocess.run(["mosquitto_passwd", "-b", "-c", self.spate.folder / "passwords", user, password],
                       check=True)

    def logged(self, pattern):
        """What matches in the logs of all its starts."""
        return re.findall(pattern, "".join(process.messages() for process in self.starts))

    def has_unread_bytes(self):
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        return any(local.endswith(f":{self.port:04X}") and state == ESTABLISHED and int(queues[-8:], 16)
                   for _, local, _, state, queues, *_ in sockets)

    def wait_for_subscriptions(self, count):
        wait_until(lambda: len(self.logged("Sending SUBACK")) >= count, f"{count} subscriptions")

    @contextlib.contextmanager
    def client(self, name="", session_s=0):
        """It starts a new session, which lasts this long after it has left."""
        client = paho.Client(name, protocol=paho.MQTTv5)
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = session_s
        client.max_inflight_messages_set(0)
        client.connect("127.0.0.1", self.port, clean_start=True, properties=properties)
        serve(client, client.is_connected)
        yield client
        client.disconnect()

    def publish(self, topic, payloads, retain=False):
        """Returns once it has them all."""
        with self.client() as client:
            for payload in payloads:
                serve(client, client.publish(topic, payload, qos=1, retain=retain).is_published)

    def retained(self, topic, count):
        """By topic."""
        found = {}
        with self.client() as client:
            client.on_message = lambda _, __, message: found.update({message.topic: message.payload})
            client.subscribe(topic)
            serve(client, lambda: len(found) >= count)
        return found


def serve(client, condition):
    def has_come_true():
        for _ in range(100):
            if condition():
                return True
            assert client.loop(0.01) == paho.MQTT_ERR_SUCCESS or condition()
    wait_until(has_come_true, "the broker's answer")
