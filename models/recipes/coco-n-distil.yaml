# The last run behind edgedet-n-coco, in two processes. It has a teacher because most classes have few photos.
inherit: false
steps: 7460
size: 320x256
batch_size: 32
optimiser: muon
learning_rate: 0.005
backbone_rate_scale: 0.35
weight_decay: 0.03
warmup_steps: 100
balance: 0.35
small_start: 0.78
freeze: ["backbone.[1-6]"]
augmentation: {zoom: [0.75, 1.55], stretch: 1.2, colour: 0.25, mosaic: 0.3, calm_end: 0.1}
teacher: {layers: {backbone.11: 1, backbone.18: 3, upward.0: 1}, patches: [16, 12]}
seed: 4
