// ndnts_client.mjs PORT: asks with NDNts. test_ndn.py describes the requests and the replies.
import { createPublicKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { consume } from "@ndn/endpoint";
import { Certificate, createVerifier, Ed25519 } from "@ndn/keychain";
import { AltUri } from "@ndn/naming-convention2";
import { TcpTransport } from "@ndn/node-transport";
import { Interest } from "@ndn/packet";
import { retrieveMetadata } from "@ndn/rdr";
import { fetch as fetchSegments } from "@ndn/segmented-object";

const PATIENCE_MS = 60000;

async function keyVerifier(path) {
  const der = createPublicKey(readFileSync(path)).export({ type: "spki", format: "der" });
  const publicKey = await crypto.subtle.importKey("spki", der, "Ed25519", true, ["verify"]);
  return createVerifier(Ed25519, { publicKey, spki: der, info: {} });
}

function certificateVerifier(anchor) {
  return {
    async verify(data) {
      const interest = new Interest(data.sigInfo.keyLocator.name, Interest.CanBePrefix, Interest.Lifetime(PATIENCE_MS));
      const certificate = Certificate.fromData(await consume(interest, { verifier: anchor }));
      const verifier = await createVerifier(certificate, { algoList: [Ed25519] });
      await verifier.verify(data);
    },
  };
}

const actions = {
  async fetch(name, verifier, { prefix = false, lifetime = PATIENCE_MS }) {
    const interest = new Interest(name, Interest.Lifetime(lifetime));
    interest.canBePrefix = prefix;
    const data = await consume(interest, { verifier });
    return { name: AltUri.ofName(data.name), type: data.contentType, content: Buffer.from(data.content).toString() };
  },

  async manifest(name, verifier) {
    const metadata = await retrieveMetadata(name, { verifier, retx: 15 });
    return { latest: AltUri.ofName(metadata.name) };
  },

  async segments(name, verifier) {
    const fetching = fetchSegments(name, { verifier });
    return { content: Buffer.from(await fetching).toString(), count: fetching.count };
  },
};

async function perform(request) {
  const key = await keyVerifier(request.key || request.anchor);
  try {
    const verifier = request.anchor ? certificateVerifier(key) : key;
    return await actions[request.action](AltUri.parseName(request.name), verifier, request);
  } catch (error) {
    if (/bad signature/.test(error.message)) {
      return { failure: "signature" };
    }
    return { failure: /expire/.test(error.message) ? "timeout" : error.stack };
  }
}

async function main() {
  const face = await TcpTransport.createFace({}, "127.0.0.1", Number(process.argv[2]));
  for await (const line of createInterface({ input: process.stdin })) {
    process.stdout.write(`${JSON.stringify(await perform(JSON.parse(line)))}\n`);
  }
  face.close();
}

main();
