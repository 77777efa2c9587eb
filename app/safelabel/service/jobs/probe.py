"""A container's health check: exits 0 if a worker on this host has a fresh heartbeat."""

import sys

from safelabel.service.db.engine import Database
from safelabel.service.jobs.heartbeats import count_alive, host_prefix
from safelabel.settings import load_settings

if __name__ == "__main__":
    settings = load_settings()
    alive = count_alive(Database(settings), settings.worker_timeout_seconds, host_prefix())
    sys.exit(0 if alive else "No worker on this host has a fresh heartbeat.")
