# How wrong the predicted ratio of two designs may be. dse/models/ratios.py reads it, and docs/fronts.md explains it.
resolution:
  value: 0.02
  source: >-
    Four in five predicted ratios of a kernel's time at two clocks about 10% apart are within 2.0% of those that Wang and
    Chu measured (pipelines/ratio_accuracy.py). The net's own noise reaches 1.8% (pipelines/smoothness.py).

correlation:
  value: {time_ms: 0.25, power_w: 0.75}
  source: >-
    Of two kernels' errors on one pair of designs. The lowest of 0, 0.25, 0.5, 0.75 and 1 at which the interval held four
    in five ratios of random suites of 2, 3 and 8 kernels (pipelines/ratio_accuracy.py).

# Written by pipelines/ratio_accuracy.py, from here on.
weights:
  analytical:
    time_ms: {speed: 0.039, power: 0.015, size: 0.024, bottleneck: 0.59, mapping: 0.11}
    power_w: {speed: 0.032, power: 0.484, size: 0.024, bottleneck: 0.345, mapping: 0.053}
  cpn:
    time_ms: {speed: 0.069, power: 0.0, size: 0.048, bottleneck: 0.509, mapping: 0.087}
    power_w: {speed: 0.076, power: 0.509, size: 0.048, bottleneck: 0.213, mapping: 0.042}
