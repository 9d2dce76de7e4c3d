# The weights of dse/models/interval.py. Written by pipelines/interval_accuracy.py.
cpn:
  below:
    always: 0.0813
    l1: 0.0
    l2: 0.0
    idle_lanes: 0.8993
    spills: 0.2239
    other_code: 0.0
    cold: 0.0084
  above:
    always: 0.0155
    l1: 0.1362
    l2: 0.1731
    idle_lanes: 0.2918
    spills: 0.2046
    other_code: 0.1373
    cold: 0.3064
analytical:
  below:
    always: 0.0996
    l1: 0.0
    l2: 0.0
    idle_lanes: 0.9964
    spills: 0.1995
    other_code: 0.0
    cold: 0.013
  above:
    always: 0.125
    l1: 0.0241
    l2: 0.2156
    idle_lanes: 0.3182
    spills: 0.1285
    other_code: 0.149
    cold: 0.2784
