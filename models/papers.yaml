# Figures as the papers print them. None was measured by edgedet.
papers:
  dualnet:
    name: DualNet
    citation: Pan et al., "Dual-Resolution Dual-Path Convolutional Neural Networks for Fast Object Detection", 2019
    hardware: GTX 1080 Ti
    note: The paper names this GPU for training, and does not say what its times include.

speed:
  dualnet-300: {paper: dualnet, table: 4, ms: 10.7, dataset: Pascal VOC}
  mobilenetv2-ssd-300: {paper: dualnet, table: 4, ms: 6.18, dataset: Pascal VOC}
