# The main run behind edgedet-s-coco, from ImageNet weights, for one large GPU.
inherit: false
steps: 5800
size: 384x320
batch_size: 128
optimiser: muon
learning_rate: 0.004
backbone_rate_scale: 0.5
weight_decay: 0.05
warmup_steps: 200
balance: 0.35
augmentation: {zoom: [0.55, 1.7], stretch: 1.25, colour: 0.3, mosaic: 0.6, calm_end: 0.1}
teacher: {layers: {backbone.14: 0.7, backbone.19: 2.5, upward.0: 0.7}}
gpu_images: true
compile: true
