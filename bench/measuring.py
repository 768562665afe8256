"""Runs commands on one of the two VMs, and takes their time and memory."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path


class Failure(Exception):
    """A VM crashed, timed out or gave a wrong result."""


class Missing(Exception):
    """A benchmark needs something that this machine lacks."""


@dataclass
class Sample:
    value: float
    cpu_ms: float
    rss_kib: int
    result: str = ""
    parts: dict[str, float] = field(default_factory=dict)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def excerpt(output: str) -> str:
    return " ".join(output.split())[-600:]


class Vm:
    """A VM, with an environment in which `erl` starts it."""

    def __init__(self, command: list[str], folder: Path, variables: dict[str, str], timeout: float):
        self.command, self.timeout = command, timeout
        folder.mkdir()
        erl = folder / "erl"
        erl.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        erl.chmod(0o755)
        self.environment = os.environ | variables | {"PATH": f"{folder}:{os.environ['PATH']}"}
        self.environment |= {"ERLC_EMULATOR": str(erl), "DIALYZER_EMULATOR": str(erl)}

    @contextlib.contextmanager
    def started(self, argv: list, cwd: Path, variables: dict[str, str]) -> Iterator[tuple[subprocess.Popen, Path]]:
        """A command and the file with its output. Its process group dies on leaving, or at the time limit."""
        def kill() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        with tempfile.NamedTemporaryFile() as log:
            process = subprocess.Popen(argv, cwd=cwd, env=self.environment | variables, process_group=0,
                                       stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            watchdog = threading.Timer(self.timeout, kill)
            try:
                watchdog.start()
                yield process, Path(log.name)
            finally:
                watchdog.cancel()
                kill()
                process.wait()

    def run(self, argv: list, cwd: Path, **variables: str) -> tuple[Sample, str]:
        """Run a command to its end. The sample's value is its wall time in milliseconds."""
        start = time.perf_counter()
        with self.started(argv, cwd, variables) as (process, log):
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            output = log.read_text(errors="replace")
        if wall >= self.timeout:
            raise Failure(f"timed out after {self.timeout:g} s")
        if process.returncode != 0:
            raise Failure(f"exited with {process.returncode}: {excerpt(output)}")
        return Sample(wall * 1e3, (usage.ru_utime + usage.ru_stime) * 1e3, usage.ru_maxrss), output

    def erl(self, flags: list, cwd: Path) -> tuple[Sample, str]:
        return self.run([*self.command, "-noshell", *flags], cwd)

    def evaluate(self, expressions: str, cwd: Path) -> str:
        """What the expressions print."""
        return self.erl(["-eval", f"{' '.join(expressions.split())}, halt()."], cwd)[1]

    def measured(self, flags: list, cwd: Path, divisor: int = 1000) -> Sample:
        """Run a node that prints `measured VALUE RESULT`, and maybe lines of `part VALUE NAME`."""
        sample, output = self.erl(flags, cwd)
        if not (match := re.search(r"^measured (\d+) (.+)$", output, re.MULTILINE)):
            raise Failure("printed no result")
        sample.value, sample.result = max(int(match[1]), 1) / divisor, match[2]
        sample.parts = {name: float(value) for value, name in re.findall(r"^part (\S+) (.+)$", output, re.MULTILINE)}
        return sample

    @contextlib.contextmanager
    def serving(self, argv: list, cwd: Path, ready: str, **variables: str) -> Iterator["Server"]:
        """A node that writes its OS pid to the file `pid`, and prints `ready` once it listens."""
        with self.started(argv, cwd, variables) as (process, log):
            while ready not in (output := log.read_text(errors="replace")):
                if process.poll() is not None:
                    raise Failure(f"exited with {process.returncode}: {excerpt(output)}")
                time.sleep(0.1)
            server = Server(int((cwd / "pid").read_text()))
            yield server
            os.kill(server.pid, signal.SIGTERM)
            process.wait()


@dataclass
class Server:
    pid: int

    def cpu_ms(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) * 1e3 / os.sysconf("SC_CLK_TCK")

    def peak_rss_kib(self) -> int:
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])
