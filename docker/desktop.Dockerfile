# Desktop and server GPUs from Turing on: TensorRT 10 with CUDA 13 and Python 3.12.
#   docker build -f docker/desktop.Dockerfile -t edgedet:desktop .
#   docker run --rm --gpus all --user "$(id -u)" -v "$PWD:/data" edgedet:desktop demo
FROM nvcr.io/nvidia/tensorrt:25.10-py3
COPY docker/desktop.pins pyproject.toml README.md LICENSE /src/
COPY edgedet /src/edgedet
COPY models /src/models
RUN pip install --no-cache-dir --constraint /src/desktop.pins "/src[cuda13]" && rm -r /src
ENV HOME=/tmp
WORKDIR /data
ENTRYPOINT ["edgedet"]
