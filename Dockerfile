# docker build -t registry-cli .
# docker run --rm -u "$(id -u)" -v "$PWD:/repo" registry-cli audit run audit.yaml
FROM python:3.12-slim-bookworm AS build
ARG EXTRAS=otel
COPY . /source
RUN python -m venv /opt/registry \
    && /opt/registry/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM python:3.12-slim-bookworm
# Debian drops a package's old version with each security fix, so a pin would break the build.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system --add safe.directory /repo \
    && useradd --create-home --uid 1000 registry
COPY --from=build /opt/registry /opt/registry
ENV PATH="/opt/registry/bin:${PATH}"
USER 1000
WORKDIR /repo
ENTRYPOINT ["registry"]
CMD ["--help"]
