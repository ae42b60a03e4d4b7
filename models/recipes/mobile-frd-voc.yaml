# FRD-CNN, "Experiments on mobile units". For mobile-frd and mobilenet-ssd. Not yet run in full.
inherit: false
anchors: keep
loss: multibox
optimiser: sgd
backbone_rate_scale: 1
batch_size: 24
steps: 140000
learning_rate: 0.01
drops: {40000: 0.1, 100000: 0.1, 120000: 0.1}
# The paper leaves these out.
warmup_steps: 500
weight_decay: 0.00004
augmentation: {zoom: [0.4, 2.5], stretch: 1.6, colour: 0.4, mosaic: 0, calm_end: 0}
