# The second run behind the VOC weights, from the weights of voc-n, in two processes.
inherit: false
epochs: 40
batch_size: 8
learning_rate: 0.002
backbone_rate_scale: 0.3
warmup_steps: 150
average_span: 0.15
freeze: ["backbone.[1-7]"]
augmentation: {zoom: [0.55, 1.7], colour: 0.4, mosaic: 0.6, mixup: 0.2, calm_end: 0.1}
teacher: {layers: {backbone.14: 1, backbone.19: 4, upward.0: 2}}
seed: 2
