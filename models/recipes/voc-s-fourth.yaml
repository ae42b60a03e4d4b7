# The last run of edgedet-s, in two processes. Most of its photos are at full size.
inherit: false
steps: 2300
size: 416x352
batch_size: 16
optimiser: muon
learning_rate: 0.002
backbone_rate_scale: 0.3
weight_decay: 0.03
warmup_steps: 100
average_span: 0.15
balance: 0.35
freeze: ["backbone.[1-7]"]
augmentation: {zoom: [0.6, 1.6], stretch: 1.2, colour: 0.35, mosaic: 0.5, calm_end: 0.1}
teacher: {layers: {backbone.14: 1, backbone.19: 3, upward.0: 1}, patches: [16, 12]}
seed: 6
