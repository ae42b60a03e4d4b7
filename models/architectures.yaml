# Each architecture in its paper's headline setting. `family` names its builder in edgedet/nets, `recipe` its default
# file in recipes/, and `spec` is the description that travels with the weights. An option's first value is its default.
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

  ssd: &ssd
    classes: *voc
    input_wh: [300, 300]
    candidates: 1000
    nms_iou: 0.5
    anchors:  # SSD's: sizes from 0.2 to 0.95, in shapes 1, 2, 1/2, 3 and 1/3, and a square between sizes
      - [[0.1, 0.1], [0.283, 0.141], [0.141, 0.283]]
      - [[0.35, 0.35], [0.495, 0.247], [0.247, 0.495], [0.606, 0.202], [0.202, 0.606], [0.418, 0.418]]
      - [[0.5, 0.5], [0.707, 0.354], [0.354, 0.707], [0.866, 0.289], [0.289, 0.866], [0.57, 0.57]]
      - [[0.65, 0.65], [0.919, 0.46], [0.46, 0.919], [1.126, 0.375], [0.375, 1.126], [0.721, 0.721]]
      - [[0.8, 0.8], [1.131, 0.566], [0.566, 1.131], [1.386, 0.462], [0.462, 1.386], [0.872, 0.872]]
      - [[0.95, 0.95], [1.344, 0.672], [0.672, 1.344], [1.645, 0.548], [0.548, 1.645], [0.975, 0.975]]
  kitti: &kitti
    classes: [Car, Pedestrian, Cyclist]
    input_wh: [1242, 375]
    offset_steps: [1, 1]  # Equation 4
    candidates: 64
    nms_iou: 0.4
    anchors:  # 36x37, 366x174, 115x59, 162x87, 38x90, 258x173, 224x108, 78x170 and 72x43 px of 1242x375
      - [[0.02899, 0.09867], [0.29469, 0.464], [0.09259, 0.15733], [0.13043, 0.232], [0.0306, 0.24], [0.20773, 0.46133], [0.18035, 0.288], [0.0628, 0.45333], [0.05797, 0.11467]]
  reuse_options: &reuse_options
    bypass: ["on", "off"]
    concatenation: ["on", "off"]
    equation: ["3", "2"]
  dual_options: &dual_options
    fusion: [early, late, detection]
    method: [sum, concat]
    auxiliary: [random, pretrained, shared]

architectures:
  edgedet-n:
    summary: edgedet's own, for speed
    family: edgedet
    recipe: default-n
    options: {backbone: [mobilenetv4_conv_small, mobilenetv2_100], width: ["64", "96", "128"]}
    unstated: {backbone: mobilenetv2_100, width: "96"}  # what a file with no options holds
    spec: &pyramid {classes: *voc, input_wh: [320, 288], anchors: [], candidates: 400, nms_iou: 0.5}
  edgedet-s:
    summary: edgedet's own, for accuracy
    family: edgedet
    recipe: default-n
    options: {backbone: [mobilenetv2_100, mobilenetv4_conv_small], width: ["96", "64", "128"]}
    spec: {<<: *pyramid, input_wh: [416, 352]}
  fire-frd:
    summary: FRD-CNN's fire modules with feature reuse
    family: fire
    recipe: default-fire
    options: *reuse_options
    spec: *kitti
  mobile-frd:
    summary: FRD-CNN's MobileNet-SSD with feature reuse
    family: mobilenet-ssd
    recipe: default
    options: *reuse_options
    spec: *ssd
  dualnet-300:
    summary: A 300 px path and a shallow 600 px path
    family: dualnet
    recipe: default
    options: *dual_options
    input_scale: 2
    spec: {<<: *ssdlite, input_wh: [600, 600]}
  dualnet-512:
    summary: A 512 px path and a shallow 600 px path
    family: dualnet
    recipe: default
    options: *dual_options
    input_scale: 1.171875  # 600 / 512
    spec: {<<: *ssdlite, input_wh: [600, 600]}
  squeezedet:
    summary: A baseline of fire-frd
    family: fire
    recipe: default-fire
    spec: {<<: *kitti, input_wh: [1248, 384]}
  squeezedet-plus:
    summary: A baseline of fire-frd
    family: fire
    recipe: default-fire
    spec: *kitti
  mobilenet-ssd:
    summary: The baseline of mobile-frd
    family: mobilenet-ssd
    recipe: default
    spec: *ssd
  mobilenetv2-ssd-300:
    summary: The baseline of dualnet-300
    family: mobilenetv2-ssd
    recipe: default
    spec: {<<: *ssdlite, input_wh: [300, 300]}
  mobilenetv2-ssd-512:
    summary: The baseline of dualnet-512
    family: mobilenetv2-ssd
    recipe: default
    spec: {<<: *ssdlite, input_wh: [512, 512]}
