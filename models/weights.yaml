# What `edgedet models` says about each set of shipped weights. Each card in weights/ gives the method of its score, and
# docs/benchmarking.md that of its time.
edgedet-n-voc:
  {million_macs: 636, frame_ms: 7.7, score: 0.715, metric: VOC07, summary: "People, vehicles and animals. Start here."}
edgedet-s-voc:
  {million_macs: 1010, frame_ms: 11.2, score: 0.721, metric: VOC07, summary: "The same classes. A little more accurate, and slower."}
edgedet-n-coco:
  {million_macs: 347, frame_ms: 4.2, score: 0.098, metric: COCO, summary: "The fastest. Fine-tune it: as it is, it misses many objects."}
dualnet-300-voc:
  {million_macs: 1283, frame_ms: 13.9, score: 0.636, metric: VOC07, summary: "The DualNet paper's model, for comparison."}
