# The first run of edgedet-s, with --init from the weights of voc-n-distil. It is sized for one CPU core.
inherit: false
steps: 540
size: 416x352
batch_size: 8
learning_rate: 0.0009
backbone_rate_scale: 0.3
weight_decay: 0.03
warmup_steps: 60
average_span: 0.15
freeze: ["backbone.[1-9]", "backbone.1[01]"]
augmentation: {zoom: [0.7, 1.4], stretch: 1.2, colour: 0.25, mosaic: 0.15, calm_end: 0.2}
seed: 3
