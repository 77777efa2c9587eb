"""Real nginx and PgBouncer, each in front of a server that a test started."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import make_url

from tests.support.cluster import wait_until
from tests.support.postgres import free_port

_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    server {{
        listen 127.0.0.1:{port};
        {locations}
    }}
}}
"""

# Taking the server's connections in turn shows up whatever counts on keeping its session.
_PGBOUNCER = """
[databases]
* = host={server.host} port={server.port} user={server.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
min_pool_size = 3
"""


@contextmanager
def nginx(program, locations):
    port = free_port()
    command = [program, "-p", ".", "-e", "stderr", "-c", "settings"]
    with _running(command, _NGINX.format(port=port, locations=locations), port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def pgbouncer(program, database_url):
    port, server = free_port(), make_url(database_url)
    with _running([program, "settings"], _PGBOUNCER.format(port=port, server=server), port):
        yield server.set(port=port).render_as_string()


@contextmanager
def _running(command, settings, port):
    # PgBouncer refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="safelabel-daemon-") as folder:
        Path(folder, "settings").write_text(settings)
        if user:
            shutil.chown(folder, user)
        with subprocess.Popen(command, cwd=folder, user=user) as process:

            def is_listening():
                assert process.poll() is None
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            try:
                wait_until(is_listening, f"{command[0]} listens")
                yield
            finally:
                process.kill()
