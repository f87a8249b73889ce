# Two live GPS tracks, published as named streams. `make demo-named` makes the coach's key in `dir` and asks
# about them; docs/examples.md explains it.
name: runners
params: {dir: .}
operators:
  # Each track has a point for every second, and is played twenty times as fast. Ana runs east at 3 m/s.
  ana-phone:
    use: generate
    with:
      rate: 20
      fields:
        lat: 47.56
        lon: 7.59 + n * 0.00004
        time: time '2024-05-04T09:00:00Z' + n * 1s
    place: {pin: edge}
  ana:
    use: publish
    from: ana-phone
    with:
      name: /runner/ana
      readers: ["${dir}/coach.key.pub"]
      public: [origin]
    place: {pin: edge}

  # Ben keeps beside her for a minute, and then turns north.
  ben-phone:
    use: generate
    with:
      rate: 20
      fields:
        lat: 47.56002 + greatest(n - 60, 0) * 0.00003
        lon: 7.59 + least(n, 60) * 0.00004
        time: time '2024-05-04T09:00:00Z' + n * 1s
    place: {pin: edge}
  ben:
    use: publish
    from: ben-phone
    with: {name: /runner/ben}
    place: {pin: edge}
