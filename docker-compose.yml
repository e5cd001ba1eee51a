# First start:
#   (umask 077; set -C; for name in POSTGRES_PASSWORD WORKUP_BOOTSTRAP_KEY; do
#       echo "$name=$(openssl rand -hex 24)"; done > .env)
#   docker compose up --detach
# WORKUP_BOOTSTRAP_KEY is then the first admin key.
# docs/operations.md covers TLS, your own models, backups and upgrades.
services:
  workup:
    build: {context: ., target: serve}
    environment: &settings
      WORKUP_DATABASE: postgresql+psycopg://workup@database/workup
      WORKUP_BOOTSTRAP_KEY: ${WORKUP_BOOTSTRAP_KEY:?Put a key of 32 or more characters in .env, as the top of docker-compose.yml shows}
      WORKUP_WORKERS: ${WORKUP_WORKERS:-2}
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?Put a password in .env, as the top of docker-compose.yml shows}
    ports:
      # Plain HTTP, so only for this host: put a TLS proxy in front.
      - 127.0.0.1:${WORKUP_PORT:-8000}:8000
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    # The service gives requests under way 30 seconds.
    stop_grace_period: 40s
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  # For commands that read tables, such as 'workup outcomes'. Only 'docker compose run' starts it.
  tools:
    profiles: [tools]
    build: {context: ., target: full}
    environment: *settings
    depends_on:
      database:
        condition: service_healthy
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: workup
      POSTGRES_DB: workup
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that runs the first set-up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, workup]
      interval: 5s
      timeout: 5s
      retries: 12
    restart: unless-stopped

volumes:
  database:
