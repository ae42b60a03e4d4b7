# The edgedet family's first run on VOC, with --init from voc-auxiliary's result for the backbone. It is sized for a CPU.
inherit: false
epochs: 28
learning_rate: 0.003
backbone_rate_scale: 0.15
warmup_steps: 150
freeze: ["backbone.[1-7]"]
augmentation: {zoom: [0.6, 1.6], mosaic: 0.5, calm_end: 0.1}
