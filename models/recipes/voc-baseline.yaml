# The first run behind the VOC weights' backbone: mobilenetv2-ssd-300 from ImageNet weights, sized for two CPU cores.
inherit: false
epochs: 24
anchors: keep
learning_rate: 0.002
backbone_rate_scale: 0.25
warmup_steps: 100
freeze: ["backbone.[1-7]"]
