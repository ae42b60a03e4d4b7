# What `edgedet models` says about each set of shipped weights. Each card in weights/ gives the method.
edgedet-n-voc: {million_macs: 636, score: 0.639, metric: VOC07, summary: "People, vehicles and animals. Start here."}
edgedet-s-voc: {million_macs: 1010, score: 0.667, metric: VOC07, summary: "The same classes. More accurate, and slower."}
edgedet-n-coco: {million_macs: 390, score: 0.055, metric: COCO, summary: "The fastest, but barely trained. It misses most objects."}
dualnet-300-voc: {million_macs: 1283, score: 0.569, metric: VOC07, summary: "The DualNet paper's model, for comparison."}
