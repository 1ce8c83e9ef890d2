# Put POSTGRES_PASSWORD, and any other variable of Autonomy's, in .env. See docs/deployment.md.
name: autonomy

x-autonomy: &autonomy
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgres://autonomy@postgres/autonomy
    # Outside the address, a password needs no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    REDIS_URL: redis://redis:6379/0
    AUTONOMY_DATA_DIR: /data
    AUTONOMY_PUBLIC_URL: ${AUTONOMY_PUBLIC_URL:-http://localhost:8000}
  volumes:
    - data:/data
  cap_drop: [ALL]
  # bubblewrap makes a user namespace and mounts a new /proc in it, which Docker's default profiles forbid.
  security_opt:
    - no-new-privileges:true
    - seccomp=unconfined
    - apparmor=unconfined
    - systempaths=unconfined
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *autonomy
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *autonomy
    command: [autonomy, worker]

  scheduler:
    <<: *autonomy
    command: [autonomy, scheduler]
    security_opt:
      - no-new-privileges:true

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: autonomy
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, autonomy]
      interval: 2s
      retries: 30

  # It carries only hints and live updates, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
