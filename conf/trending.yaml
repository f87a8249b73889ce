# A rolling top N: every 10 seconds, the three topics with the most mentions in the last 30.
name: trending
params: {n: 3}
operators:
  # A minute of mentions, in which the favourite changes every 20 seconds.
  mentions:
    use: generate
    with:
      count: 6000
      fields:
        at: time '2024-05-01T12:00:00Z' + n * 10ms
        topic: split_part('rain tides floods dams rivers boats', ' ', (zipf(6) - 1 + n / 2000) % 6 + 1)
    time: {field: at}
  counts:
    use: aggregate
    from: mentions
    key: [topic]
    parallelism: 2
    with:
      window: {slide: 30s, every: 10s}
      compute:
        mentions: count()
  # A window of `counts` ends every 10 seconds, so each window here holds the results of exactly one.
  ranked:
    use: top
    from: counts
    with: {n: "${n}", by: mentions desc, window: {tumble: 10s}}
  shown:
    use: map
    from: ranked
    with: {keep: [window_end, rank, topic, mentions]}
  out:
    use: write
    from: shown
    with: {path: "-", format: csv}
