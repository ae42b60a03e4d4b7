# Fine-tuning edgedet-n from ImageNet or shipped weights. Layers are frozen only if their weights were loaded.
epochs: 50
steps: 1000
freeze: ["backbone.[1-7]"]
