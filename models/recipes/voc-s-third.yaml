# The third run of edgedet-s, in two processes. It is at 320x288 because most of its photos are no larger.
inherit: false
steps: 5000
size: 320x288
batch_size: 24
optimiser: muon
learning_rate: 0.004
backbone_rate_scale: 0.3
weight_decay: 0.03
warmup_steps: 100
balance: 0.35
freeze: ["backbone.[1-7]"]
augmentation: {zoom: [0.75, 1.55], stretch: 1.2, colour: 0.25, mosaic: 0.3, calm_end: 0.05}
teacher: {layers: {backbone.14: 1, backbone.19: 3, upward.0: 1}, patches: [16, 12]}
seed: 5
