# The server image. From the root of this repository:
#   docker build -f deploy/Dockerfile -t zoneweave .
# For your own game, copy this file and Dockerfile.dockerignore, and name your package and binary:
#   docker build --build-arg PACKAGE=meadow --build-arg BIN=meadow -t meadow .

# The runtime's C library must be no older than the builder's, so change these two together.
ARG BUILDER=docker.io/library/rust:1.95-bookworm
ARG RUNTIME=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILDER} AS build
ARG PACKAGE=zoneweave-arena-server
ARG BIN=zoneweave
ENV CARGO_HOME=/cache/cargo CARGO_TARGET_DIR=/cache/target
WORKDIR /src
COPY . .
# The cache keeps dependencies compiled. Cargo detects changes to our own code by file times, so
# touch every file: otherwise it could reuse what the cache has from another checkout.
RUN --mount=type=cache,id=zoneweave,target=/cache,sharing=locked \
    find . -type f -exec touch {} + \
    && cargo build --release --locked --package "${PACKAGE}" --bin "${BIN}" \
    && cp "/cache/target/release/${BIN}" /server

FROM ${RUNTIME}
# Every game gets this name, so the same `kubectl exec` lines work for all.
COPY --from=build /server /usr/local/bin/zoneweave
USER 65532:65532
EXPOSE 4433/udp 4433/tcp
ENTRYPOINT ["/usr/local/bin/zoneweave"]
