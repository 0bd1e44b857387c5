# Stepwell on one machine, with a PostgreSQL of its own. See docs/operators/production.md.
name: stepwell

x-node: &node
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 25s
  depends_on:
    migrate: {condition: service_completed_successfully}
  env_file: .env
  environment:
    DATABASE_URL: postgresql://stepwell@postgres/stepwell
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    STEPWELL_SECRET_KEY: ${STEPWELL_SECRET_KEY:?Set it in .env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200, -c, jit=off]
    shm_size: 256mb
    environment:
      POSTGRES_USER: stepwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets a new volume up answers on its socket too.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, stepwell]
      interval: 2s
      retries: 60

  migrate:
    <<: *node
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *node
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *node
    command: [worker]

  beat:
    <<: *node
    command: [beat]

volumes:
  postgres:
