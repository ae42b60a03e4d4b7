# Fine-tuning the edgedet family from ImageNet or shipped weights. Layers are frozen only if their weights were loaded.
size: auto
crops: true
epochs: 60
steps: 1000
batch_size: 16
optimiser: muon
learning_rate: 0.012
backbone_rate_scale: 0.5
warmup_steps: 20
balance: 0.5
freeze: ["backbone.[1-7]"]
augmentation: {zoom: [0.8, 1.3], stretch: 1.15, colour: 0.2, mosaic: 0.6, stronger_from_epoch: 35, calm_end: 0.2}
