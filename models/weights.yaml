# What `edgedet models` says about each set of shipped weights. Each card in weights/ gives the method.
edgedet-n-voc: {million_macs: 636, score: 0.639, metric: VOC07, summary: "People, vehicles and animals. Start here."}
dualnet-300-voc: {million_macs: 1283, score: 0.569, metric: VOC07, summary: "The DualNet paper's model, for comparison."}
