"""Runs a fresh PostgreSQL server in ./pgdata, on 127.0.0.1:$PORT, with the superuser `postgres`."""

import os
import subprocess

# PostgreSQL refuses to run as root. In a user namespace it has another id, and still owns the folder.
AS_USER = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "port": os.environ["PORT"],
    "unix_socket_directories": "",
    "shared_buffers": "8MB",
    "dynamic_shared_memory_type": "mmap",
    "max_wal_size": "32MB",
    "min_wal_size": "8MB",
    "fsync": "off",
}

if __name__ == "__main__":
    options = ["--no-sync", "--no-locale", "--auth=trust", "--username=postgres", "--wal-segsize=1"]
    subprocess.run([*AS_USER, "initdb", *options, "pgdata"], check=True, stdout=subprocess.DEVNULL)
    command = [*AS_USER, "postgres", "-D", "pgdata", *(f"--{key}={value}" for key, value in SETTINGS.items())]
    os.execvp(command[0], command)
