# The first run behind dualnet-300-voc: mobilenetv2-ssd-300, with --init edgedet-s-voc for the backbone.
inherit: false
steps: 3000
anchors: keep
batch_size: 24
optimiser: muon
learning_rate: 0.004
backbone_rate_scale: 0.1
weight_decay: 0.03
warmup_steps: 100
balance: 0.35
freeze: ["backbone.[1-9]", "backbone.1[0-4]"]
augmentation: {zoom: [0.7, 1.55], stretch: 1.2, colour: 0.25, mosaic: 0.3, calm_end: 0.05}
