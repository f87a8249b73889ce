# Watches the pulse of 20 patients with the bolt in monitor.c, which `make` builds.
name: health
params: {library: ../../build/conf/health/monitor.so}
operators:
  # Ten minutes with a reading a second from each. Patient 7's pulse races for a while, and 13's sensor drops out.
  readings:
    use: generate
    with:
      count: 12000
      fields:
        patient: n % 20
        second: n / 20
        at: time '2024-05-01T08:00:00Z' + second * 1s
        racing: patient = 7 and second between 120 and 179
        unplugged: patient = 13 and second between 300 and 399
        pulse: if(unplugged, null, 60 + patient + if(racing, 45, 0) + normal(0, 2))
    time: {field: at}
  alerts:
    use: ${library}:monitor
    from: readings
    key: [patient]
    parallelism: 2
    with: {tolerance: 25, silence: 30s}
  out:
    use: write
    from: alerts
    with: {path: "-", format: csv}
