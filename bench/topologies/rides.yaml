# What is timed: every field of a CSV or JSON Lines file, read into typed columns.
name: rides
params: {input: }
operators:
  rides:
    use: read
    with:
      path: ${input}
      fields: {id: int, pickup_at: time, dropoff_at: time, passengers: int, miles: float,
               pickup_zone: string, dropoff_zone: string, latitude: float, longitude: float,
               payment: string, fare: float, tip: float, shared: bool, note: string}
  out:
    use: discard
    from: rides
