"""Real servers on free loopback ports, and a link between them that can be counted and cut."""

import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psycopg

HOST = "127.0.0.1"
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
)


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout_s=60, step_s=0.02):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(step_s)
    return result


class Process:
    """A child that can be killed and started again. Its output gathers in `log`."""

    def __init__(self, command, log, ready=None, **options):
        self.command, self.log, self._ready, self._options = command, log, ready, options
        self.child = None

    def start(self, wait=True):
        with self.log.open("ab") as log:
            before = log.tell()
            self.child = subprocess.Popen(
                list(map(str, self.command)), stdout=log, stderr=log, **self._options
            )

        def ready():
            assert self.child.poll() is None, self.log.read_text()
            return self._ready.encode() in self.log.read_bytes()[before:]

        if wait and self._ready:
            wait_for(ready)
        return self

    def stop(self, how=signal.SIGKILL):
        self.child.send_signal(how)
        return self.child.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()


def haulcam_process(log, *arguments, ready=None):
    return Process([sys.executable, "-m", "haulcam", *arguments], log, ready)


def shore_process(folder, *options, name="serve"):
    arguments = ("fleet", "serve", "--data", folder, *options)
    return haulcam_process(folder.with_name(f"{name}.log"), *arguments, ready="Receiving from")


class Mosquitto(Process):
    """With Mosquitto's own defaults, unless given a configuration or further lines."""

    def __init__(self, folder, lines="allow_anonymous true", configuration=None):
        self.port = free_port()
        self.url = f"mqtt://{HOST}:{self.port}"
        if configuration is None:
            configuration = folder / "mosquitto.conf"
            configuration.write_text(f"user root\nlistener {self.port} {HOST}\n{lines}\n")
        super().__init__([MOSQUITTO, "-c", configuration], folder / "mosquitto.log", " running")


class PostgreSQL:
    def __enter__(self):
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="haulcam-postgresql-"))
        options = {"cwd": self._folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            options["user"] = "nobody"
            shutil.chown(self._folder, "nobody")
        data, self._port, self._made = self._folder / "data", free_port(), 0
        initdb = [INITDB, "--no-sync", "--auth=trust", "-U", "haulcam", "-E", "UTF8", data]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        command = [Path(INITDB).with_name("postgres"), "-D", data, "-h", HOST, "-k", ""]
        command += ["-p", self._port]
        self.process = Process(command, self._folder / "log", "ready to accept", **options).start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def stop(self):
        self.process.stop(signal.SIGINT)

    def new_database(self):
        self._made += 1
        server = f"postgresql://haulcam@{HOST}:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE fleet{self._made}")
        return f"{server}/fleet{self._made}"


class Relay:
    """A boat's link to a port: it counts bytes, and can be slow, cut, or dead."""

    def __init__(self, port, delay_s=0.0, bytes_per_s=None):
        self.up_bytes = self.down_bytes = self.connections = 0
        self.down_limit = self.up_limit = None
        """Cut a connection once it has carried this many bytes that way."""
        self.mute = self.refuse_3_1_1 = False
        self._target, self._delay_s, self._rate = port, delay_s, bytes_per_s
        self._sockets = []
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"mqtt://{HOST}:{self.port}"

    @property
    def total_bytes(self):
        return self.up_bytes + self.down_bytes

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        _hang_up(self._listener)
        self.cut()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        _hang_up(*sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                boat, _ = self._listener.accept()
                if self.refuse_3_1_1 and b"MQTT\x04" in boat.recv(16, socket.MSG_PEEK):
                    boat.recv(4096)
                    boat.sendall(b"\x20\x02\x00\x01")  # "unacceptable protocol version"
                    boat.close()
                    continue
                try:
                    shore = socket.create_connection((HOST, self._target))
                except OSError:
                    boat.close()
                    continue
                self.connections += 1
                self._sockets += [boat, shore]
                for source, sink, way in ((boat, shore, "up"), (shore, boat, "down")):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.SimpleQueue()
                    for job in (self._read, self._write):
                        arguments = (source, sink, way, line)
                        threading.Thread(target=job, args=arguments, daemon=True).start()

    def _read(self, source, sink, way, line):
        left, free_at = getattr(self, f"{way}_limit") or sys.maxsize, 0.0
        with suppress(OSError):
            while left and (chunk := source.recv(min(left, 1400 if self._rate else 65536))):
                left -= len(chunk)
                setattr(self, f"{way}_bytes", getattr(self, f"{way}_bytes") + len(chunk))
                free_at = max(free_at, time.monotonic()) + len(chunk) / (self._rate or float("inf"))
                if not self.mute:
                    line.put((free_at + self._delay_s, chunk))
        line.put(None)

    def _write(self, source, sink, way, line):
        with suppress(OSError):
            for due, chunk in iter(line.get, None):
                if (early_s := due - time.monotonic()) > 0:
                    time.sleep(early_s)
                sink.sendall(chunk)
        _hang_up(source, sink)


def _hang_up(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
        end.close()
