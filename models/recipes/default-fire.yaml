# The fire models, which have no pretrained weights.
epochs: 200
steps: 3000
batch_size: 4
learning_rate: 0.001
backbone_rate_scale: 1
clip_norm: 1
candidates: 256
augmentation: {zoom: [0.8, 1.25], stretch: 1.1, mosaic: 0}
