# DualNet, section 4.2. For the DualNets and their baselines. Not yet run in full.
inherit: false
anchors: keep
loss: multibox
optimiser: sgd
backbone_rate_scale: 1
batch_size: 24
learning_rate: 0.002
drops:
  20000: 0.7
  40000: 0.7
  60000: 0.7
  80000: 0.7
  100000: 0.7
  120000: 0.7
  140000: 0.7
  160000: 0.7
  180000: 0.7
# The paper leaves these out.
steps: 200000
warmup_steps: 500
weight_decay: 0.00004
augmentation: {zoom: [0.4, 2.5], stretch: 1.6, colour: 0.4, mosaic: 0, calm_end: 0}
