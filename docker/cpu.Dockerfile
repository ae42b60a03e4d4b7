# Any x86-64 or Arm CPU.
#   docker build -f docker/cpu.Dockerfile -t edgedet:cpu .
#   docker run --rm --user "$(id -u)" -v "$PWD:/data" edgedet:cpu demo
FROM python:3.14-slim
COPY docker/cpu.pins pyproject.toml README.md LICENSE /src/
COPY edgedet /src/edgedet
COPY models /src/models
RUN pip install --no-cache-dir --constraint /src/cpu.pins "/src" && rm -r /src
ENV HOME=/tmp
WORKDIR /data
ENTRYPOINT ["edgedet"]
