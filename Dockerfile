FROM python:3.14-slim AS build
# "[cluster]" adds Dask.
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY examples examples
COPY service service
RUN python -m venv /opt/pcaserve \
    && /opt/pcaserve/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

FROM python:3.14-slim
RUN useradd --create-home --uid 10001 pcaserve && install -d -o pcaserve /var/lib/pcaserve
COPY --from=build /opt/pcaserve /opt/pcaserve
ENV PATH=/opt/pcaserve/bin:$PATH PCASERVE_HOST=0.0.0.0 PCASERVE_STORE=/var/lib/pcaserve
USER 10001
VOLUME /var/lib/pcaserve
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f\"http://127.0.0.1:{os.getenv('PCASERVE_PORT', 8000)}/readyz\")"]
CMD ["pcaserve", "serve"]
