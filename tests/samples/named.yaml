name: named
operators:
  source: {use: generate, with: {count: 5, fields: {id: n}}}
  out: {use: publish, from: source, with: {name: /sample/ids}}
