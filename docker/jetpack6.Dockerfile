# Jetson Orin with JetPack 6.1 or 6.2: TensorRT 10.3, CUDA 12.6, Python 3.10. Build it on the board.
#   docker build -f docker/jetpack6.Dockerfile -t edgedet:jetpack6 .
#   docker run --rm --runtime nvidia --user "$(id -u)" --group-add video -v "$PWD:/data" edgedet:jetpack6 demo
# A user other than root sees the GPU only as a member of the group video.
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0
# The base image fixes the release, and with it these packages.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv python3-libnvinfer && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv --system-site-packages /opt/edgedet
ENV PATH=/opt/edgedet/bin:$PATH
COPY docker/jetpack6.pins pyproject.toml README.md LICENSE /src/
COPY edgedet /src/edgedet
COPY models /src/models
RUN pip install --no-cache-dir --constraint /src/jetpack6.pins "/src[cuda12]" && rm -r /src
ENV HOME=/tmp
WORKDIR /data
ENTRYPOINT ["edgedet"]
