# See docs/guides/deploy.md. POSTGRES_PASSWORD must be set, in the environment or in .env.
name: safelabel

x-safelabel: &safelabel
  build: .
  init: true
  env_file:
    - path: .env
      required: false
  volumes:
    - data:/data
  environment:
    SAFELABEL_HOME: /data
    SAFELABEL_DATABASE_URL: postgresql://safelabel@postgres/safelabel
    # Kept out of the URL, where some characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a password of your own}
    # These may also come from the shell. Empty means the default.
    SAFELABEL_AUTH: ${SAFELABEL_AUTH:-}
    SAFELABEL_TEXT_ENCODER: ${SAFELABEL_TEXT_ENCODER:-}
    SAFELABEL_CALLBACK_HOSTS: ${SAFELABEL_CALLBACK_HOSTS:-}
    SAFELABEL_CALLBACK_SECRET: ${SAFELABEL_CALLBACK_SECRET:-}

x-long-running: &long-running
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:17
    # Parallel queries and VACUUM share memory there, and outgrow Docker's 64 MB.
    shm_size: 1gb
    restart: unless-stopped
    environment:
      POSTGRES_USER: safelabel
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first sets up the volume listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=safelabel]
      interval: 3s
      retries: 20

  migrate:
    <<: *safelabel
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: [*safelabel, *long-running]
    command: [serve, --host=0.0.0.0, --workers=0]
    ports:
      - ${SAFELABEL_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/health/ready", trust_env=False).raise_for_status()
      interval: 10s
      timeout: 10s
      start_period: 30s

  worker:
    <<: [*safelabel, *long-running]
    command: [worker]
    healthcheck:
      test: [CMD, python, -m, safelabel.service.jobs.probe]
      interval: 30s
      timeout: 20s
      start_period: 30s

volumes:
  database:
  # Text encoders: the model hub's downloads, and folders that are copied in.
  data:
