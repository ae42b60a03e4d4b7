# The third run behind edgedet-n-coco. Half-size photos hold no more detail than this size shows.
inherit: false
steps: 6500
size: 288x256
batch_size: 32
optimiser: muon
learning_rate: 0.004
backbone_rate_scale: 0.2
weight_decay: 0.02
warmup_steps: 30
balance: 0.4
small_start: 0.78
freeze: ["backbone.[1-6]"]
augmentation: {zoom: [0.8, 1.55], stretch: 1.2, colour: 0.2, mosaic: 0.1, calm_end: 0.15}
seed: 3
