# The second run of edgedet-s, from the weights of voc-s.
inherit: false
steps: 560
size: 416x352
batch_size: 8
learning_rate: 0.0007
backbone_rate_scale: 0.3
weight_decay: 0.03
warmup_steps: 60
average_span: 0.15
freeze: ["backbone.[1-9]", "backbone.1[01]"]
augmentation: {zoom: [0.7, 1.4], stretch: 1.2, colour: 0.25, mosaic: 0.15, calm_end: 0.2}
seed: 4
