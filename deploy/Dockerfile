# From the repository's root: docker build -f deploy/Dockerfile -t rowkeep .
FROM python:3.14-slim

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[postgres]' \
    && useradd --system --uid 10001 rowkeep \
    && install -d -o rowkeep -m 700 /data

USER 10001
VOLUME /data
ENV ROWKEEP_DB=/data/rowkeep.db ROWKEEP_HOST=0.0.0.0
EXPOSE 8787
ENTRYPOINT ["rowkeep"]
CMD ["serve"]
