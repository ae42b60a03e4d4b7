# The first run behind edgedet-n-coco, from ImageNet weights. It is sized for one CPU core.
inherit: false
steps: 2600
size: 320x288
batch_size: 32
optimiser: muon
learning_rate: 0.008
backbone_rate_scale: 0.15
weight_decay: 0.02
warmup_steps: 60
balance: 0.4
small_start: 0.7
freeze: ["backbone.[1-6]"]
augmentation: {zoom: [0.8, 1.55], stretch: 1.2, colour: 0.2, mosaic: 0.1, calm_end: 0.15}
