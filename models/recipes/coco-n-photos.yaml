# A short run that ends a stage of edgedet-n-coco, on full-size photos alone.
inherit: false
steps: 100
size: 320x256
batch_size: 32
optimiser: muon
learning_rate: 0.0012
backbone_rate_scale: 0.2
weight_decay: 0.02
warmup_steps: 10
average_span: 0.2
balance: 0.3
freeze: ["backbone.[1-6]"]
augmentation: {zoom: [0.75, 1.4], stretch: 1.2, colour: 0.2, mosaic: 0.1, calm_end: 0.3}
