# From the repository's root:
#   docker build -f docker/Dockerfile -t edgedet .                                 the base install
#   docker build -f docker/Dockerfile -t edgedet --build-arg EXTRAS=[train,rtx] .  with training and TensorRT-RTX
#   docker run --rm --user "$(id -u)" -v "$PWD:/data" edgedet demo
FROM python:3.12-slim
ARG EXTRAS=""
COPY pyproject.toml README.md LICENSE /src/
COPY edgedet /src/edgedet
COPY models /src/models
RUN pip install --no-cache-dir "/src${EXTRAS}" && rm -r /src
ENV XDG_CACHE_HOME=/tmp/cache
WORKDIR /data
ENTRYPOINT ["edgedet"]
