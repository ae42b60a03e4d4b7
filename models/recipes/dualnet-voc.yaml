# DualNet, section 4.1 and 4.2. For the DualNets and their baselines. Not yet run in full.
inherit: false
anchors: keep
loss: multibox
optimiser: sgd
backbone_rate_scale: 1
batch_size: 24
learning_rate: 0.002
drops:
  10000: 0.7
  20000: 0.7
  30000: 0.7
  40000: 0.7
  50000: 0.7
  60000: 0.7
  70000: 0.7
  80000: 0.7
  90000: 0.7
steps: 100000
# The paper leaves these out.
warmup_steps: 500
weight_decay: 0.00004
augmentation: {zoom: [0.4, 2.5], stretch: 1.6, colour: 0.4, mosaic: 0, calm_end: 0}
