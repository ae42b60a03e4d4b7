# Another short run on full-size photos, for edgedet-s-coco.
inherit: false
steps: 130
batch_size: 24
optimiser: muon
learning_rate: 0.0004
backbone_rate_scale: 0.4
weight_decay: 0.02
warmup_steps: 10
average_span: 0.6
balance: 0.3
size: 416x352
seed: 1
augmentation: {zoom: [0.7, 1.4], stretch: 1.2, colour: 0.2, mosaic: 0.1, calm_end: 0.3}
