"""OpenVINO: the fastest backend on an x86-64 CPU."""
