# A short run on full-size photos, for both COCO models. A longer one overfits them.
inherit: false
steps: 150
batch_size: 24
optimiser: muon
learning_rate: 0.0008
backbone_rate_scale: 0.4
weight_decay: 0.02
warmup_steps: 10
average_span: 0.2
balance: 0.3
augmentation: {zoom: [0.7, 1.4], stretch: 1.2, colour: 0.2, mosaic: 0.1, calm_end: 0.3}
