# Figures as the papers print them. None was measured by edgedet.
papers:
  frd:
    name: FRD-CNN
    citation: 'Li et al., "FRD-CNN: Object detection based on small-scale convolutional neural networks and feature reuse", 2019'
    hardware: GTX 1080 Ti
    note: The paper ran TensorFlow with cuDNN, and does not say what its times include.
  dualnet:
    name: DualNet
    citation: Pan et al., "Dual-Resolution Dual-Path Convolutional Neural Networks for Fast Object Detection", 2019
    hardware: GTX 1080 Ti
    note: The paper names this GPU for training, and does not say what its times include.

# `model` is how edgedet names what the paper measured. An architecture's first row is its headline.
speed:
  - {model: fire-frd, paper: frd, where: 'Results, "Speed"', setting: KITTI at 1242x375, fps: 34.5}
  - {model: "fire-frd:size=300x300,classes=20", paper: frd, where: Table 5, setting: VOC at 300x300, fps: 37}
  - {model: dualnet-300, paper: dualnet, where: Table 4, setting: VOC at 300 and 600 px, ms: 10.7}
  - {model: mobilenetv2-ssd-300, paper: dualnet, where: Table 4, setting: VOC at 300 px, ms: 6.18}

size:  # millions of parameters
  - {model: fire-frd, paper: frd, where: Tables 2 and 3, millions: 14}
  - {model: squeezedet, paper: frd, where: Table 3, millions: 2}
  - {model: squeezedet-plus, paper: frd, where: Table 3, millions: 6.7}
  - {model: "mobile-frd:classes=90", paper: frd, where: Table 8, millions: 8.4}
  - {model: "mobilenet-ssd:classes=90", paper: frd, where: Table 8, millions: 6.8}

cost:  # millions of Multiply-Adds, estimated by the paper's Equation 4
  - {model: "mobilenetv2-ssd-300:classes=80", paper: dualnet, where: Section 3.2, millions: 854}
  - {model: "mobilenetv2-ssd-300:classes=80,size=600x600", paper: dualnet, where: Section 3.2, millions: 3416}
  - {model: dualnet-300, part: auxiliary, paper: dualnet, where: Section 3.2, millions: 688}

accuracy:  # percent
  - {model: fire-frd, paper: frd, where: Table 3, data: "KITTI, the authors' split", metric: kitti,
     car: [93.1, 88.4, 79.7], pedestrian: [84.2, 76.8, 69.2], cyclist: [87.9, 83.6, 79.6], recall_top64: 83.6}
  - {model: squeezedet, paper: frd, where: Table 3, data: KITTI, metric: kitti,
     car: [90.2, 84.7, 73.9], pedestrian: [77.1, 68.3, 65.8], cyclist: [82.9, 75.4, 72.1]}
  - {model: squeezedet-plus, paper: frd, where: Table 3, data: KITTI, metric: kitti,
     car: [90.4, 87.1, 78.9], pedestrian: [81.4, 71.3, 68.5], cyclist: [87.6, 80.3, 78.1]}
  - {model: "fire-frd:size=300x300,classes=20", paper: frd, where: Table 5, data: VOC 07+12, metric: voc07, map: 77.95}
  - {model: "fire-frd:size=300x300,classes=20", paper: frd, where: Table 7, data: VOC 07+12 and COCO, metric: voc07, map: 83.8}
  - {model: mobile-frd, paper: frd, where: Table 8, data: VOC 07+12 and COCO, metric: voc07, map: 74.9}
  - {model: mobilenet-ssd, paper: frd, where: Table 8, data: VOC 07+12 and COCO, metric: voc07, map: 72.7}
  - {model: dualnet-300, paper: dualnet, where: Table 4, data: VOC 07+12, metric: voc, map: 67.01, medium: 12.45, large: 49.09}
  - {model: mobilenetv2-ssd-300, paper: dualnet, where: Table 4, data: VOC 07+12, metric: voc, map: 66.48, medium: 12.16, large: 48.91}
  - {model: "dualnet-300:classes=80", paper: dualnet, where: Table 5, data: COCO, metric: coco, map: 14.1, medium: 10.8, large: 28.4}
  - {model: "mobilenetv2-ssd-300:classes=80", paper: dualnet, where: Table 5, data: COCO, metric: coco, map: 13.7, medium: 10.5, large: 27.0}
  - {model: "dualnet-512:classes=80", paper: dualnet, where: Table 5, data: COCO, metric: coco, map: 15.6, medium: 12.5, large: 29.5}
  - {model: "mobilenetv2-ssd-512:classes=80", paper: dualnet, where: Table 5, data: COCO, metric: coco, map: 15.2, medium: 12.1, large: 28.4}

ablations:  # DualNet's give VOC mAP after 50,000 steps; FRD-CNN prints no figure for its own
  - {model: dualnet-300, paper: dualnet, where: Tables 2 and 3, map: 64.39}
  - {model: "dualnet-300:auxiliary=pretrained", paper: dualnet, where: Table 2, map: 63.43}
  - {model: "dualnet-300:auxiliary=shared", paper: dualnet, where: Table 2, map: 50.07}
  - {model: "dualnet-300:fusion=late", paper: dualnet, where: Table 3, map: 61.45}
  - {model: "dualnet-300:fusion=detection", paper: dualnet, where: Table 3, map: 59.39}
  - {model: "dualnet-300:fusion=detection,method=concat", paper: dualnet, where: Table 3, map: 58.51}
  - {model: fire-frd, paper: frd, where: Equation 3}
  - {model: "fire-frd:equation=2", paper: frd, where: Equation 2}
  - {model: "fire-frd:bypass=off", paper: frd, where: Equation 1}
  - {model: "fire-frd:concatenation=off", paper: frd, where: Equation 3}
