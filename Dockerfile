# Builds for whichever platform is asked for: linux/amd64 or linux/arm64.
ARG RUST_IMAGE=rust:1.100-slim-bookworm
ARG PYTHON_IMAGE=python:3.12-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# Microsoft's wheel holds the native library for both platforms.
FROM ${PYTHON_IMAGE} AS onnxruntime
COPY e2e/requirements.txt /
RUN python3 -m pip install --no-cache-dir --no-deps --only-binary :all: --target /wheel --constraint /requirements.txt onnxruntime \
    && mkdir /out \
    && cp /wheel/onnxruntime/capi/libonnxruntime.so.* /out/libonnxruntime.so \
    && cp /wheel/onnxruntime/LICENSE /wheel/onnxruntime/ThirdPartyNotices.txt /out

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY benches benches
COPY models models
COPY src src
# 0 builds three times as fast, and runs far slower.
ARG CARGO_PROFILE_RELEASE_OPT_LEVEL=3
# Cargo goes by modification times, and the cache may come from a checkout with later ones.
RUN --mount=type=cache,id=foresize-cargo,target=/cache \
    touch src/lib.rs src/main.rs \
    && CARGO_HOME=/cache/home cargo install --locked --no-default-features --path . --root /out --target-dir "/cache/$(uname -m)"

FROM ${RUNTIME_IMAGE}
COPY --from=onnxruntime /out /opt/onnxruntime
COPY --from=onnxruntime /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/foresize /usr/local/bin/foresize
ENV ORT_DYLIB_PATH=/opt/onnxruntime/libonnxruntime.so
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/foresize"]
