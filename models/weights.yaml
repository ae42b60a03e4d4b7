# What `edgedet models` says about each set of shipped weights. Each card in weights/ gives the method of its score, and
# docs/benchmarking.md that of its time.
edgedet-n-voc:
  {million_macs: 636, frame_ms: 7.0, score: 0.715, metric: VOC07, summary: "People, vehicles and animals. Start here."}
edgedet-s-voc:
  {million_macs: 1010, frame_ms: 9.6, score: 0.721, metric: VOC07, summary: "The same classes. A little more accurate, and slower."}
edgedet-n-coco:
  {million_macs: 347, frame_ms: 4.4, score: 0.115, metric: COCO, summary: "The fastest. Fine-tune it: as it is, it misses many objects."}
edgedet-s-coco:
  {million_macs: 1027, frame_ms: 9.7, score: 0.133, metric: COCO, summary: "The same classes. Better on small objects, and slower."}
dualnet-300-voc:
  {million_macs: 1283, frame_ms: 11.4, score: 0.636, metric: VOC07, summary: "The DualNet paper's model, for comparison."}
