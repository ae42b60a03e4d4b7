# The second run behind the VOC weights' backbone: dualnet-300, with --init from the first.
inherit: false
epochs: 2
steps: 400
anchors: keep
learning_rate: 0.0002
backbone_rate_scale: 0.25
warmup_steps: 30
freeze: ["backbone.[1-7]"]
augmentation: {zoom: [0.7, 1.4], mosaic: 0.15, calm_end: 0.5}
