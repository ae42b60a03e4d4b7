# The second run behind edgedet-n-coco, from the weights of coco-n, in two processes.
inherit: false
steps: 2800
size: 320x288
batch_size: 32
optimiser: muon
learning_rate: 0.005
backbone_rate_scale: 0.2
weight_decay: 0.02
warmup_steps: 20
balance: 0.4
small_start: 0.7
freeze: ["backbone.[1-6]"]
augmentation: {zoom: [0.8, 1.55], stretch: 1.2, colour: 0.2, mosaic: 0.1, calm_end: 0.15}
seed: 2
