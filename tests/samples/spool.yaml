# Its sample has a request that waits in the checkpoint, and lines that only the spool has.
name: spool
checkpoint: 50ms
operators:
  lines:
    use: tcp-read
    with:
      listen: ${env:SAMPLE_PORT}
      line_size: 1KiB
      fields: {id: int}
      metadata: {from: peer, at: received}
  out: {use: http-write, from: lines, with: {url: "${env:SAMPLE_URL}"}}
