# rides.yaml, with its rows written out to be checked.
name: rides-checked
params: {input: , output: }
operators:
  rides:
    use: read
    with:
      path: ${input}
      fields: {id: int, pickup_at: time, dropoff_at: time, passengers: int, miles: float,
               pickup_zone: string, dropoff_zone: string, latitude: float, longitude: float,
               payment: string, fare: float, tip: float, shared: bool, note: string}
  out:
    use: write
    from: rides
    with: {path: "${output}"}
