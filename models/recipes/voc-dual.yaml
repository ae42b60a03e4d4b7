# The second run behind dualnet-300-voc, with --init from the first. Most of its photos are at full size.
inherit: false
steps: 1000
anchors: keep
batch_size: 16
optimiser: muon
learning_rate: 0.0012
backbone_rate_scale: 0.4
weight_decay: 0.03
warmup_steps: 60
average_span: 0.2
balance: 0.35
freeze: ["backbone.[1-7]"]
augmentation: {zoom: [0.7, 1.5], stretch: 1.2, colour: 0.25, mosaic: 0.2, calm_end: 0.15}
