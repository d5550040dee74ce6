"""Running, timing and reporting, for the sections."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
INPUTS = PROJECT / "benches/inputs"
NOWHERE = "http://127.0.0.1:1"
KEY, SECRET = "benchmark", "benchmark-secret"
LAMBDA_WHEELS = "--python-version 3.13 --python-platform x86_64-manylinux_2_34 --only-binary :all:"


@dataclass
class Timing:
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        milliseconds = self.seconds * 1000
        return f"{milliseconds:.1f} ms" if milliseconds < 20 else f"{milliseconds:,.0f} ms"

    @property
    def memory(self) -> str:
        return f"{self.mebibytes:.0f} MiB"


class Bench:
    def __init__(self, binary: Path, tools: Path, work: Path, runs: int, zips: int) -> None:
        self.binary, self.tools, self.work = binary, tools, work
        self.runs, self.zips = runs, zips
        self.earlier: Path | None = None
        work.mkdir(parents=True, exist_ok=True)
        foreign = ("AWS_", "GIT_", "GITHUB_", "LAMBDASEAL_")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(foreign)} | {
            "PATH": f"{tools}:{os.environ['PATH']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_CONFIG_FILE": str(work / ".aws/config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(work / ".aws/credentials"),
            "AWS_ENDPOINT_URL": NOWHERE,
            "AWS_EC2_METADATA_DISABLED": "true",
            "CHECKPOINT_DISABLE": "1",
            "GITHUB_API_URL": NOWHERE,
        }

    def binaries(self) -> dict[str, Path]:
        """The binary that is measured, and then the earlier one if there is one."""
        return {"This one": self.binary} | ({"Earlier": self.earlier} if self.earlier else {})

    def describe_machine(self) -> None:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        cores = len(os.sched_getaffinity(0))
        cpu = model[1] if model else os.uname().machine
        print(f"{cpu}, {cores} cores, load {os.getloadavg()[0]:.1f}; medians of {self.runs} runs")

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            yield Path(folder)

    def shell(self, command: str, cwd: Path) -> str:
        done = subprocess.run(command, shell=True, cwd=cwd, env=self.env, capture_output=True)
        if done.returncode:
            sys.exit(f"`{command}` failed:\n{done.stderr.decode()}")
        return done.stdout.decode()

    def time(self, command: str, cwd: Path, prepare: str = "true", runs: int = 0) -> Timing:
        """One run for peak memory, which also warms the caches, then hyperfine's median."""
        with self.scratch() as folder:
            self.shell(prepare, cwd)
            self.shell(f"env time -o {folder}/peak -f %M {command}", cwd)
            seconds = self.median(command, cwd, prepare, runs or self.runs)
            return Timing(seconds, int((folder / "peak").read_text()) / 1024)

    def median(self, command: str, cwd: Path, prepare: str, runs: int) -> float:
        with self.scratch() as folder:
            report = folder / "report.json"
            options = ["-N", "--style", "none", "--runs", str(runs), "--export-json", report]
            hyperfine = ["hyperfine", *options, "--prepare", prepare, command]
            subprocess.run(hyperfine, cwd=cwd, env=self.env, check=True, stderr=subprocess.DEVNULL)
            return json.loads(report.read_text())["results"][0]["median"]

    def tree(self, name: str) -> Path:
        """A pinned input, built once for each state of the pins."""
        pins = [*sorted(INPUTS.rglob("*.*")), PROJECT / "tests/e2e/install"]
        state = hashlib.sha256(b"".join(pin.read_bytes() for pin in pins)).hexdigest()[:12]
        tree = self.work / f"{name}-{state}"
        if not tree.exists():
            with self.scratch() as folder:
                new = folder / name
                new.mkdir()
                if name == "node":
                    shutil.copytree(INPUTS / "node", new, dirs_exist_ok=True)
                    self.shell("npm ci --ignore-scripts --no-bin-links --no-audit", new)
                elif name == "binary":
                    shutil.copy(self.tools / "terraform", new / "bootstrap")
                else:
                    install = f"uv pip install -r {INPUTS / name}.txt --link-mode copy"
                    self.shell(f"{install} --target . {LAMBDA_WHEELS}", new)
                new.rename(tree)
        return tree

    @contextlib.contextmanager
    def minio(self, folder: Path) -> Iterator[Callable[[], Counter[str]]]:
        """MinIO on loopback with the bucket `bench`. Yields a counter of its requests by name."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        settings = {
            "HOME": str(folder),
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        command = [self.tools / "minio", "server", "--address", address, folder / "minio"]
        quiet = subprocess.DEVNULL
        server = subprocess.Popen(command, env=settings, stdout=quiet, stderr=quiet)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def get(path: str) -> str:
            return direct.open(f"http://{address}/minio/{path}", timeout=10).read().decode()

        def requests() -> Counter[str]:
            pattern = r'minio_api_requests_total\{name="(\w+)".*\} (\d+)'
            found = re.findall(pattern, get("metrics/v3/api/requests"))
            return Counter({name: int(count) for name, count in found})

        try:
            for _ in range(300):
                with contextlib.suppress(OSError):
                    get("health/cluster")
                    break
                time.sleep(0.1)
            self.env["AWS_ENDPOINT_URL"] = f"http://{address}"
            self.shell("aws s3 mb s3://bench", folder)
            yield requests
        finally:
            self.env["AWS_ENDPOINT_URL"] = NOWHERE
            server.terminate()
            server.wait()


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, cells))} |")
    print(flush=True)


def megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"
