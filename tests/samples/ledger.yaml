name: ledger
params: {rate: 200}
checkpoint: 20ms
operators:
  numbers: {use: generate, with: {count: 1000, rate: "${rate}", fields: {n: n}}}
  out: {use: publish, from: numbers, with: {name: /sample, readers: [reader.key.pub]}}
