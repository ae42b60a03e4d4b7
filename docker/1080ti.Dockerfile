# GTX 1080 Ti: TensorRT 8.6.1, the last release for Pascal, with CUDA 12 and Python 3.10.
#   docker build -f docker/1080ti.Dockerfile -t edgedet:1080ti .
#   docker run --rm --gpus all --user "$(id -u)" -v "$PWD:/data" edgedet:1080ti demo
FROM nvcr.io/nvidia/tensorrt:23.08-py3
COPY docker/1080ti.pins pyproject.toml README.md LICENSE /src/
COPY edgedet /src/edgedet
COPY models /src/models
RUN pip install --no-cache-dir --constraint /src/1080ti.pins "/src[cuda12]" && rm -r /src
ENV HOME=/tmp
WORKDIR /data
ENTRYPOINT ["edgedet"]
