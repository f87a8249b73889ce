"""python_client.py PORT: asks with python-ndn. test_ndn.py describes the requests and the replies."""
import asyncio
import json
import sys
from pathlib import Path

from ndn.app import NDNApp
from ndn.app_support.security_v2 import parse_certificate
from ndn.app_support.segment_fetcher import segment_fetcher
from ndn.encoding import Name
from ndn.security import KeychainDigest
from ndn.security.validator.known_key_validator import Ed25519Checker
from ndn.transport.stream_face import TcpFace
from ndn.types import InterestTimeout, ValidationFailure

PATIENCE_MS = 60_000

app = NDNApp(TcpFace("127.0.0.1", int(sys.argv[1])), KeychainDigest())


def key_validator(path):
    return Ed25519Checker.from_key("/spate/KEY", Path(path).read_bytes())


def certificate_validator(anchor):
    """The library's own CascadeChecker knows no Ed25519."""
    async def validate(name, signature):
        key_name = signature.signature_info.key_locator.name
        *_, packet = await app.express_interest(key_name, validator=anchor, can_be_prefix=True,
                                                lifetime=PATIENCE_MS, need_raw_packet=True)
        certificate = parse_certificate(packet)
        checker = Ed25519Checker.from_key(certificate.name[:-2], bytes(certificate.content))
        return await checker(name, signature)
    return validate


async def fetch(name, validator, prefix=False, lifetime=PATIENCE_MS):
    name, meta, content = await app.express_interest(name, validator=validator, can_be_prefix=prefix,
                                                     lifetime=lifetime)
    return {"name": Name.to_str(name), "type": meta.content_type or 0, "content": bytes(content).decode()}


async def manifest(name, validator):
    """The library has no RDR client."""
    *_, content = await app.express_interest(f"{name}/32=metadata", validator=validator, can_be_prefix=True,
                                             must_be_fresh=True, lifetime=PATIENCE_MS)
    return {"latest": Name.to_str(Name.from_bytes(content))}


async def segments(name, validator):
    parts = [part async for part in segment_fetcher(app, name, timeout=PATIENCE_MS, validator=validator)]
    return {"content": b"".join(parts).decode(), "count": len(parts)}


ACTIONS = {"fetch": fetch, "manifest": manifest, "segments": segments}


async def perform(action, name, key=None, anchor=None, **options):
    validator = certificate_validator(key_validator(anchor)) if anchor else key_validator(key)
    try:
        return await ACTIONS[action](name, validator, **options)
    except ValidationFailure:
        return {"failure": "signature"}
    except InterestTimeout:
        return {"failure": "timeout"}


async def serve():
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(await perform(**json.loads(line))), flush=True)
    app.shutdown()


app.run_forever(serve())
