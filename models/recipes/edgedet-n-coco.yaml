# edgedet-n on COCO, from ImageNet weights. NOT YET RUN: these settings are adapted from the VOC run's, for four GPUs.
#   torchrun --nproc-per-node 4 -m edgedet train edgedet-n --recipe edgedet-n-coco --data COCO --out runs/coco
inherit: false
size: 416x416
epochs: 200
batch_size: 32
learning_rate: 0.002
backbone_rate_scale: 0.5
warmup_steps: 1000
candidates: 1000
augmentation: {zoom: [0.5, 1.6], mosaic: 0.5, calm_end: 0.05}
