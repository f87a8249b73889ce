"""A certificate authority for tests, with the certificates that it has signed."""
import subprocess
from collections import namedtuple

Identity = namedtuple("Identity", "cert key")


class Authority:
    """Its files are in `folder`, and only their owner can read the keys.

    `ca` is its own certificate. `server` is for localhost and 127.0.0.1, and `client` is named "client".
    """

    def __init__(self, folder, name="Test authority"):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.ca, self._key = self._make("ca", name, "-addext", "keyUsage=critical,keyCertSign")
        self.server = self.issue("server", "DNS:localhost,IP:127.0.0.1", common_name="localhost")
        self.client = self.issue("client")

    def issue(self, name, hosts=None, common_name=None):
        """Signs another, as in issue("other", "DNS:other.invalid") for a server of the wrong name."""
        names = ["-addext", f"subjectAltName={hosts}"] if hosts else []
        return self._make(name, common_name or name, "-CA", self.ca, "-CAkey", self._key,
                          "-addext", "basicConstraints=critical,CA:FALSE", *names)

    def _make(self, name, common_name, *arguments):
        made = Identity(self.folder / f"{name}.pem", self.folder / f"{name}.key")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                        "-nodes", "-days", "2", "-subj", f"/CN={common_name}", "-out", made.cert,
                        "-keyout", made.key, *arguments], check=True, capture_output=True)
        return made
