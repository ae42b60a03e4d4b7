# FRD-CNN, "Experiments on the KITTI dataset". For fire-frd, squeezedet and squeezedet-plus. Not yet run in full.
inherit: false
classes: [Car, Pedestrian, Cyclist]
anchors: keep
loss: squeezedet
optimiser: sgd
backbone_rate_scale: 1
batch_size: 14  # the paper also says 20
learning_rate: 0.001
warmup_steps: 0
drops: {40000: 0.1, 80000: 0.1}
clip_norm: 1  # from the authors' code
# The paper leaves these out.
steps: 120000
weight_decay: 0.0001
augmentation: {zoom: [0.85, 1.15], stretch: 1.1, colour: 0, mosaic: 0, calm_end: 0}
