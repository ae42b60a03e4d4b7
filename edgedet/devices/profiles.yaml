# Peaks are dense GPU rates in 10^12 operations a second, computed from cores and clocks; two operations make a
# Multiply-Add. `fast` lists the precisions that beat FP32. `tensorrt` is the newest release that the board can have.
# A board is told by its `soc` and then by `words` in its model name; of a SoC's boards, the first is the fallback.
1080ti:
  {title: GeForce GTX 1080 Ti, words: 1080 Ti, sm: "6.1", fast: [int8], tensorrt: "8.6.1", dla_cores: 0,
   peak: {fp32: 11.3, fp16: 0.18, int8: 45}, gb_per_s: 484, memory_gb: 11, oldest_tensorrt: "8.6"}
nano:
  {title: Jetson Nano, soc: tegra210, words: Nano, sm: "5.3", fast: [fp16], tensorrt: "8.2.1", dla_cores: 0,
   peak: {fp32: 0.24, fp16: 0.47}, gb_per_s: 25.6, memory_gb: 4, oldest_tensorrt: "8.2"}
tx2:
  {title: Jetson TX2, soc: tegra186, words: TX2, sm: "6.2", fast: [fp16], tensorrt: "8.2.1", dla_cores: 0,
   peak: {fp32: 0.67, fp16: 1.33}, gb_per_s: 59.7, memory_gb: 8, oldest_tensorrt: "8.2"}
agx-xavier:
  {title: Jetson AGX Xavier, soc: tegra194, words: AGX, sm: "7.2", fast: [fp16, int8], tensorrt: "8.5.2", dla_cores: 2,
   peak: {fp32: 1.4, fp16: 11, int8: 22}, gb_per_s: 136.5, memory_gb: 32, oldest_tensorrt: "8.2"}
xavier-nx:
  {title: Jetson Xavier NX, soc: tegra194, words: NX, sm: "7.2", fast: [fp16, int8], tensorrt: "8.5.2", dla_cores: 2,
   peak: {fp32: 0.84, fp16: 6.8, int8: 13.5}, gb_per_s: 59.7, memory_gb: 8, oldest_tensorrt: "8.2"}
agx-orin:
  {title: Jetson AGX Orin 64 GB, soc: tegra234, words: AGX, sm: "8.7", fast: [fp16, int8], tensorrt: "11.4.1",
   dla_cores: 2, peak: {fp32: 5.3, fp16: 43, int8: 85}, gb_per_s: 204.8, memory_gb: 64, oldest_tensorrt: "8.5"}
orin-nano:
  {title: Jetson Orin Nano Super, soc: tegra234, words: Nano, sm: "8.7", fast: [fp16, int8], tensorrt: "10.16.2",
   dla_cores: 0, peak: {fp32: 2.1, fp16: 17, int8: 33}, gb_per_s: 102, memory_gb: 8, oldest_tensorrt: "8.5"}
orin-nx:
  {title: Jetson Orin NX 16 GB, soc: tegra234, words: NX, sm: "8.7", fast: [fp16, int8], tensorrt: "10.16.2",
   dla_cores: 2, peak: {fp32: 1.9, fp16: 15, int8: 30}, gb_per_s: 102.4, memory_gb: 16, oldest_tensorrt: "8.5"}
thor:
  {title: Jetson AGX Thor, soc: tegra264, words: Thor, sm: "11.0", fast: [fp16, int8], tensorrt: "11.4.1",
   dla_cores: 0, peak: {fp32: 8.0}, gb_per_s: 273, memory_gb: 128, oldest_tensorrt: "10.13"}
