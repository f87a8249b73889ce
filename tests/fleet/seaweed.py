"""SeaweedFS as an S3 server that checks every signature, and a client that shares no code with Spate's."""
import datetime
import hashlib
import http.client
import json
from urllib.parse import quote
from xml.etree import ElementTree

from tests.e2e.s3 import BUCKET, KEY_ID, REGION, SECRET, authorization
from tests.e2e.support import ROOT, Process

WEED = ROOT / "build/fleet/seaweed/bin/weed"
PORT = 8333

# Its parts talk through sockets with fixed names in /tmp, where two servers would find each other's.
# The program is opened first, as it may lie there itself.
WITH_OWN_TMP = ["unshare", "--mount", "sh", "-c",
                'exec 9<"$0" && mount --bind . /tmp && cd /tmp && exec /proc/self/fd/9 "$@"']


class Seaweed:
    """A server with one bucket. It takes its usual ports, so it needs a network of the test's own.

        store = Seaweed(spate, hosts.addresses["store"], hosts.network.on("store")).wait()
        hosts.start_spate("c1", "coordinator", "--storage", store.place, ..., env=store.environment)

    Workers need that environment too. The server ends with the test.
    """

    def __init__(self, spate, address="127.0.0.1", prefix=()):
        assert WEED.exists(), "SeaweedFS is missing; `make test-fleet` installs it"
        self.address = address
        self.place = f"s3://{BUCKET}/spate"
        self.environment = {"AWS_ENDPOINT_URL": f"http://{address}:{PORT}", "AWS_REGION": REGION,
                            "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        identity = {"name": "spate", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
                    "actions": ["Admin", "Read", "Write", "List"]}
        folder = spate.write("seaweed/s3.json", json.dumps({"identities": [identity]})).parent
        words = [*prefix, *WITH_OWN_TMP, WEED, "-logtostderr", "server", "-dir=.", f"-ip={address}",
                 "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256",
                 "-volume.max=32", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
                 "-filer", "-s3", f"-s3.port={PORT}", "-s3.config=s3.json", "-s3.port.iceberg=0"]
        # It would make seven volumes for a bucket, and wait before the second.
        environment = {**spate.environment, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        self.process = Process(list(map(str, words)), folder / "weed", cwd=folder, env=environment)
        self.process.end = self.process.crash  # an orderly end takes many seconds
        spate.processes.append(self.process)

    def wait(self):
        """Until it stores objects."""
        def is_ready():
            try:
                return self.request("PUT", "")[0] in (200, 409) and \
                    self.request("PUT", "ready", body=b"x" * 4096)[0] == 200
            except OSError:
                return False
        self.process.wait_for(is_ready, "it stored an object")
        return self

    def request(self, method, key, query=None, body=b""):
        """Returns the status and the body of the answer."""
        path = quote(f"/{BUCKET}/{key}".rstrip("/"))
        query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted((query or {}).items()))
        headers = {"host": f"{self.address}:{PORT}", "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
                   "x-amz-date": datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%dT%H%M%SZ")}
        headers["authorization"] = authorization(method, path, query, headers)
        connection = http.client.HTTPConnection(self.address, PORT, timeout=30)
        try:
            connection.request(method, f"{path}?{query}" if query else path, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read()
        finally:
            connection.close()

    def keys(self, prefix="spate/"):
        """The first 1,000 that begin with the prefix."""
        status, body = self.request("GET", "", {"list-type": "2", "prefix": prefix})
        assert status == 200, body
        return [key.text for key in ElementTree.fromstring(body).findall(".//{*}Key")]
