# Any Linux image with a shell and Python 3.11 or later, with venv, as `python3`.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

FROM ${BASE_IMAGE} AS build
USER 0
ARG UV_VERSION=0.13.15
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir "uv==${UV_VERSION}"
ENV UV_PROJECT_ENVIRONMENT=/opt/capacity-exporter UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /src
# The dependencies first, so that a change to the code reuses their layer.
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --locked --no-dev --no-install-project
COPY README.md LICENSE ./
COPY exporter exporter
COPY deploy/image/cluster-capacity /opt/capacity-exporter/bin/
# The modes must not depend on the checkout's, since any user may run these files.
RUN /opt/uv/bin/uv sync --locked --no-dev --no-editable \
 && chmod +x /opt/capacity-exporter/bin/cluster-capacity \
 && chmod -R a+rX,go-w /opt/capacity-exporter

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="capacity-exporter" \
      org.opencontainers.image.description="How many more copies of a pod a Kubernetes cluster would schedule" \
      org.opencontainers.image.licenses="Apache-2.0"
USER 0
# Python's own images ship the standard library without bytecode, and a read-only root cannot cache any.
RUN python3 -m compileall -q -x '/(tests?|site-packages)/' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && ln -s /opt/capacity-exporter/bin/cluster-capacity /bin/cluster-capacity
COPY --from=build /opt/capacity-exporter /opt/capacity-exporter
# The command's own default, loopback, cannot be reached from outside a container.
ENV PATH=/opt/capacity-exporter/bin:${PATH} CAPACITY_EXPORTER_LISTEN=0.0.0.0:9480
# Numeric, so that runAsNonRoot can check it.
USER 65532:65532
EXPOSE 9480
ENTRYPOINT ["capacity-exporter"]
CMD ["serve"]
