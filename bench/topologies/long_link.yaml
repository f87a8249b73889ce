# Lines of real text, from the worker `edge` to the worker `hub`.
name: long-link
params: {input: ../../build/bench/gcide.txt, per_row: 0s}
operators:
  lines:
    use: read
    place: {pin: edge}
    with: {path: "${input}", format: text}
  work:
    use: delay
    from: lines
    place: {pin: hub}
    with: {per_row: "${per_row}"}
  out:
    use: discard
    from: work
