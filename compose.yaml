# A team's memory: PostgreSQL, and Reflexion over HTTP. docs/team.md has the steps.
services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: reflexion
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=reflexion]
      interval: 2s
      retries: 30

  reflexion:
    build: .
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      REFLEXION_DB: postgresql://reflexion@postgres/reflexion
      PGPASSWORD: ${POSTGRES_PASSWORD}
      REFLEXION_ALLOW_HOST: ${REFLEXION_ALLOW_HOST:-}
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    ports:
      # Loopback only: tokens must reach it through a proxy that adds TLS.
      - 127.0.0.1:8765:8765
    volumes:
      - home:/home/reflexion # Keeps the embedding model.
    stop_grace_period: 60s

volumes:
  postgres:
  home:
