"""How long a run waits for S3 and GitHub when each reply takes as long as a real one."""

import contextlib
import json
import queue
import socket
import socketserver
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from harness import Bench, table
from stacks import COMMIT, HANDLER, STAND_INS, deploy, github

S3_DELAY, GITHUB_DELAY = 0.03, 0.15
STACKS = 200
AUTHOR = "-c user.name=bench -c user.email=bench@example.com"


def forward(source: socket.socket, target: socket.socket, delay: float) -> None:
    """Copies bytes, each a fixed time after it arrived, as a long line would."""
    arrived: queue.Queue[tuple[float, bytes]] = queue.Queue()

    def send() -> None:
        with contextlib.suppress(OSError):
            while (item := arrived.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                target.sendall(item[1])
            target.shutdown(socket.SHUT_WR)

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            arrived.put((time.monotonic() + delay, data))
    arrived.put((0, b""))
    sender.join()


@contextlib.contextmanager
def delayed(url: str, delay: float) -> Iterator[str]:
    """Another address for a server on loopback, whose replies come late."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", urlsplit(url).port or 0)) as server:
                for side in (server, self.request):
                    side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                requests = (self.request, server, 0)
                threading.Thread(target=forward, args=requests, daemon=True).start()
                forward(server, self.request, delay)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 128

    with Server(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{relay.server_address[1]}"
        relay.shutdown()


def seconds(bench: Bench, repo: Path, command: str, is_far: bool) -> float:
    """One run in a clean checkout: `plan` for a pull request, or `apply` for its merge."""
    bench.shell("git clean -qxdff", repo)
    head, base = bench.shell("git rev-parse HEAD HEAD~", repo).split()
    # As on GitHub, the checkout is a merge of the pull request into its base.
    bench.shell(f"git reset -q --hard {base}", repo)
    bench.shell(f"git {AUTHOR} merge -q --no-ff -m merge {head}", repo)
    merge = bench.shell("git rev-parse HEAD", repo).strip()
    with (
        github(repo.parent, head) as (server, variables),
        delayed(bench.env["AWS_ENDPOINT_URL"], S3_DELAY * is_far) as s3,
        delayed(variables["GITHUB_API_URL"], GITHUB_DELAY * is_far) as api,
    ):
        variables |= {"AWS_ENDPOINT_URL": s3, "GITHUB_API_URL": api}
        variables |= {"GITHUB_GRAPHQL_URL": f"{api}/graphql", "GITHUB_SHA": merge}
        if command == "apply":
            server.merge = merge
            event = {"after": server.merge, "repository": {"default_branch": "main"}}
            Path(variables["GITHUB_EVENT_PATH"]).write_text(json.dumps(event))
            variables |= {"GITHUB_EVENT_NAME": "push", "GITHUB_REF": "refs/heads/main"}
        started = time.perf_counter()
        env = bench.env | variables
        done = subprocess.run([bench.binary, command], cwd=repo, env=env, capture_output=True)
        took = time.perf_counter() - started
    if done.returncode or b"warning:" in done.stderr:
        sys.exit(f"`{command}` went wrong:\n{done.stderr.decode()}")
    if command == "plan":
        bench.shell(f"git reset -q --hard {base}", repo)
    return took


def row(bench: Bench, repo: Path, label: str, file: str, command: str) -> list[str]:
    times = []
    for is_far in (False, True):
        samples = []
        for _ in range(min(bench.runs, 3)):
            (repo / file).write_text(HANDLER.format(time.time_ns()))
            bench.shell(COMMIT, repo)
            samples.append(seconds(bench, repo, command, is_far))
        times.append(statistics.median(samples))
    return [label, *(f"{took:.2f} s" for took in [*times, times[1] - times[0]])]


def waiting(bench: Bench, folder: Path) -> None:
    rows = []
    for stacks, label, file, command in [
        (1, "`plan` of one changed function", "s0a/app.py", "plan"),
        (STACKS, f"`apply` of a README, with {STACKS} stacks", "README.md", "apply"),
    ]:
        (folder / command).mkdir()
        with bench.minio(folder / command):
            deploy(bench, folder / command / "repo", stacks, STAND_INS, "")
            rows.append(row(bench, folder / command / "repo", label, file, command))
    table(["Run", "Without delays", "With delays", "Waiting"], rows)
