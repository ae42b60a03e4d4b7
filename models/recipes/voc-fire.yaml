# A short run of fire-frd on one GPU, to compare it with and without feature reuse.
inherit: false
steps: 2000
size: 300x300
candidates: 256
batch_size: 48
optimiser: muon
learning_rate: 0.003
warmup_steps: 100
clip_norm: 1
balance: 0.35
augmentation: {zoom: [0.7, 1.4], stretch: 1.2, colour: 0.25, mosaic: 0}
gpu_images: true
