# Each architecture in its paper's headline setting. `family` names its builder in edgedet/nets, `recipe` its default
# file in recipes/, and `spec` is the description that travels with the weights.
shared:
  ssdlite: &ssdlite
    classes: &voc [aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, diningtable, dog, horse,
                   motorbike, person, pottedplant, sheep, sofa, train, tvmonitor]
    candidates: 1000  # TensorRT 8.2's TopK stops at 1024
    nms_iou: 0.5
    anchors:  # three sizes times three shapes on each map
      - [[0.05, 0.09], [0.07, 0.07], [0.09, 0.05], [0.08, 0.18], [0.12, 0.12], [0.18, 0.08], [0.14, 0.29], [0.2, 0.2], [0.29, 0.14]]
      - [[0.18, 0.44], [0.28, 0.28], [0.44, 0.18], [0.26, 0.56], [0.38, 0.38], [0.56, 0.26], [0.36, 0.7], [0.5, 0.5], [0.7, 0.36]]
      - [[0.38, 0.8], [0.56, 0.56], [0.8, 0.38], [0.5, 0.85], [0.66, 0.66], [0.85, 0.5], [0.62, 0.92], [0.78, 0.78], [0.92, 0.62]]
      - [[0.5, 0.95], [0.7, 0.7], [0.95, 0.5], [0.65, 0.95], [0.8, 0.8], [0.95, 0.65], [0.8, 0.98], [0.92, 0.92], [0.98, 0.8]]
      - [[0.55, 0.9], [0.72, 0.72], [0.9, 0.55], [0.65, 0.95], [0.8, 0.8], [0.95, 0.65], [0.75, 1.0], [0.9, 0.9], [1.0, 0.75]]
      - [[0.6, 1.0], [0.8, 0.8], [1.0, 0.6], [0.72, 1.0], [0.9, 0.9], [1.0, 0.72], [0.85, 1.0], [1.0, 1.0], [1.0, 0.85]]

architectures:
  dualnet-300:
    summary: MobileNetV2-SSDLite at 300 px, plus a shallow path at 600 px
    family: dualnet
    recipe: default
    spec: {<<: *ssdlite, input_wh: [600, 600]}
  mobilenetv2-ssd-300:
    summary: DualNet-300's baseline
    family: mobilenetv2-ssd
    recipe: default
    spec: {<<: *ssdlite, input_wh: [300, 300]}
