FROM python:3.14-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY shared shared
COPY services services
RUN python -m venv /opt/bayplan && /opt/bayplan/bin/pip install --no-cache-dir .

FROM python:3.14-slim AS runtime
# A new volume takes its owner from the directory that it covers.
RUN useradd --uid 10001 --user-group --create-home bayplan \
    && install -d -o bayplan -g bayplan /var/lib/bayplan
COPY --from=build /opt/bayplan /opt/bayplan
ENV PATH=/opt/bayplan/bin:$PATH
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /home/bayplan
ENTRYPOINT ["bayplan"]

FROM runtime AS sandbox
ENV PATH=$PATH:/home/bayplan/bin
RUN mkdir bin && python -c 'import os, sys; from bayplan.sandbox.programs import find_program; \
    [os.symlink(find_program(name), f"bin/{name}") for name in sys.argv[1:]]' \
    etcd kube-apiserver kube-controller-manager kubectl openssl redis-server
CMD ["demo"]

# Last, which makes it the default target.
FROM runtime AS scheduler
CMD ["--help"]
