# From the project's root: docker build -f packaging/Dockerfile -t profcore .
FROM debian:12-slim AS build
WORKDIR /src
COPY . .
RUN scripts/install-packages build package && scripts/build && cpack --config build/CPackConfig.cmake -G DEB -B /packages

FROM debian:12-slim
RUN --mount=from=build,source=/packages,target=/packages \
    apt-get update && apt-get install -y --no-install-recommends /packages/*.deb ca-certificates && \
    rm -rf /var/lib/apt/lists/*
ENTRYPOINT ["profcore"]
