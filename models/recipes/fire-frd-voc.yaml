# FRD-CNN, "Experiments on PASCAL VOC 2007, PASCAL VOC 2012, and COCO datasets". Not yet run in full.
inherit: false
size: 300x300
loss: squeezedet
optimiser: sgd
backbone_rate_scale: 1
batch_size: 20
steps: 120000
learning_rate: 0.005
warmup_steps: 500
drops: {80000: 0.02, 100000: 0.1}
clip_norm: 1  # from the authors' code
# The paper leaves these out.
anchors: fit
weight_decay: 0.0001
augmentation: {zoom: [0.4, 2.5], stretch: 1.6, colour: 0.4, mosaic: 0, calm_end: 0}
