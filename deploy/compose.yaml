# Rowkeep on PostgreSQL. See docs/deployment.md.
name: rowkeep

services:
  rowkeep:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      ROWKEEP_DB: postgresql://rowkeep@postgres/rowkeep
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      ROWKEEP_SECRET_KEY: ${ROWKEEP_SECRET_KEY:?make one with rowkeep generate-key}
    ports:
      - 127.0.0.1:8787:8787
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8787/healthz')"]
      interval: 10s
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: rowkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, which opens only once the first start has finished setting up.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, rowkeep]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

volumes:
  postgres:
