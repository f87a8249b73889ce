# A track that goes north by a millionth of a degree for each point.
name: track
params: {count: 1000}
operators:
  points:
    use: generate
    with:
      count: ${count}
      fields:
        id: n
        lat: 47 + n * 0.000001
        lon: 7.59
        time: time '2024-05-04T09:00:00Z' + n * 1s
  out: {use: publish, from: points, with: {name: /track, retain: "${count}"}}
