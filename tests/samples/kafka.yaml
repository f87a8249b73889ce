name: sample
checkpoint: 100ms
operators:
  in: {use: kafka-read, with: {brokers: "${env:SOURCE}", topic: sample-in, fields: {id: int}}}
  out: {use: kafka-write, from: in, with: {brokers: "${env:TARGET}", topic: sample-out, key: id}}
