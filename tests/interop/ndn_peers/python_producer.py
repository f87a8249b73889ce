"""python_producer.py FILE: serves the JSON values of {name: value} with python-ndn, and prints its port and
then each name that it is asked for. It computes nothing, has no manifest, and is silent about other names."""
import asyncio
import json
import sys
from pathlib import Path

from ndn.app import NDNApp
from ndn.encoding import Name
from ndn.security import KeychainDigest
from ndn.transport.stream_face import TcpFace

VALUES = json.loads(Path(sys.argv[1]).read_text())


class AcceptedFace(TcpFace):
    """The library's faces dial a forwarder, and here the forwarder dials."""

    def __init__(self, reader, writer):
        super().__init__()
        self.reader, self.writer = reader, writer

    async def open(self):
        self.running = True


async def serve(reader, writer):
    def answer(name, *_):
        print(uri := Name.to_str(name), flush=True)
        if uri in VALUES:
            app.put_data(name, json.dumps(VALUES[uri]).encode(), freshness_period=60_000)

    app = NDNApp(AcceptedFace(reader, writer), KeychainDigest())
    app.set_interest_filter("/outside", answer)
    await app.main_loop()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
