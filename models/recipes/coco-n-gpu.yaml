# The main run behind edgedet-n-coco, from ImageNet weights, for one large GPU.
inherit: false
steps: 7800
size: 320x288
batch_size: 256
optimiser: muon
learning_rate: 0.005
backbone_rate_scale: 0.5
weight_decay: 0.05
warmup_steps: 200
balance: 0.35
augmentation: {zoom: [0.6, 1.8], stretch: 1.25, colour: 0.3, mosaic: 0.5, calm_end: 0.1}
teacher: {layers: {backbone.11: 0.5, backbone.18: 2, upward.0: 0.5}}
gpu_images: true
compile: true
