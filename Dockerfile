FROM python:3.14-slim

ARG EXTRAS=documents
COPY pyproject.toml README.md LICENSE /src/
COPY textkin /src/textkin
RUN pip install --no-cache-dir "/src[$EXTRAS]" \
    && useradd --create-home textkin \
    && install -d -o textkin /data

USER textkin
# The store, the downloaded model and its compiled form all outlive the container.
ENV TEXTKIN_HOST=0.0.0.0 TEXTKIN_STORE=/data/store TEXTKIN_CACHE=/data/cache HF_HOME=/data/huggingface
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
ENTRYPOINT ["textkin"]
CMD ["serve"]
