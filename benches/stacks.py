"""Planning a pull request in a repository with many stacks, with and without skipping."""

import contextlib
import json
import re
import socket
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import INPUTS, NOWHERE, Bench, table

PULL = {"number": 1, "state": "open", "base": {"ref": "main"}}
HANDLER = "def handler(event, context):\n    return {!r}\n"
COMMIT = "git add -A && git -c user.name=bench -c user.email=bench@example.com commit -qm change"
CONFIG = """
bucket = "bench"
skip_unchanged = true
comments = "one"

[defaults]
runtime = "python3.13"
handler = "app.handler"
start_check = false
"""
STACK = """
terraform {{
  backend "local" {{ path = "{state}" }}
}}

variable "lambda_artifacts" {{}}

locals {{
  functions = {{ for name in {names} : name => var.lambda_artifacts[name] }}
}}
"""
STAND_INS = """
resource "terraform_data" "function" {
  for_each = local.functions
  input    = each.value.key
}
"""
FUNCTIONS = """
provider "aws" {}

resource "aws_iam_role" "functions" {
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "lambda.amazonaws.com" }
    }]
  })
}

resource "aws_lambda_function" "function" {
  for_each      = local.functions
  function_name = each.key
  role          = aws_iam_role.functions.arn
  s3_bucket     = each.value.bucket
  s3_key        = each.value.key
  runtime       = each.value.runtime
  handler       = each.value.handler
}
"""


class GitHub(ThreadingHTTPServer):
    """As much of GitHub as planning one pull request and applying its merge need."""

    request_queue_size = 128

    def __init__(self, head: str) -> None:
        super().__init__(("127.0.0.1", 0), GitHubHandler)
        self.pull = PULL | {"head": {"sha": head}}
        self.comments: list[object] = []
        self.requests = 0
        self.merge: str | None = None

    def answer(self, method: str, path: str, sent: dict[str, str]) -> tuple[int, object]:
        self.requests += 1
        match method, path.partition("?")[0].removeprefix("/repos/acme/shop").split("/")[1:]:
            case "POST", ["graphql"]:
                return 200, {"data": {"viewer": {"login": "github-actions[bot]"}}}
            case "GET", ["pulls"]:
                return 200, []
            case "GET", ["commits", sha, "pulls"] if sha == self.merge:
                merged = {"state": "closed", "merged_at": "2020-01-01T00:00:00Z"}
                return 200, [self.pull | merged | {"merge_commit_sha": sha}]
            case "GET", ["pulls", _]:
                return 200, self.pull
            case "GET", ["issues", _, "comments"]:
                return 200, self.comments
            case "POST", ["issues", _, "comments"]:
                self.comments.append({"id": 1, "user": {"login": "github-actions[bot]"}} | sent)
                return 201, self.comments[-1]
            case "GET", ["commits", _, "statuses"]:
                return 200, []
            case "POST", ["statuses", _]:
                return 201, {}
        return 404, {"message": "Not Found"}


class GitHubHandler(BaseHTTPRequestHandler):
    def reply(self) -> None:
        assert isinstance(self.server, GitHub)
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, content = self.server.answer(self.command, self.path, json.loads(sent or "{}"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = reply

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the results."""


@contextlib.contextmanager
def github(folder: Path, head: str = "1" * 40) -> Iterator[tuple[GitHub, dict[str, str]]]:
    """The server, and the variables of a run for its pull request."""
    with GitHub(head) as server:
        (folder / "event.json").write_text(json.dumps({"pull_request": server.pull}))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {"API_URL": url, "GRAPHQL_URL": f"{url}/graphql", "TOKEN": "ghs_benchmark"}
        settings |= {"REPOSITORY": "acme/shop", "EVENT_NAME": "pull_request"}
        settings["EVENT_PATH"] = str(folder / "event.json")
        yield server, {f"GITHUB_{name}": value for name, value in settings.items()}
        server.shutdown()


@contextlib.contextmanager
def moto(bench: Bench, folder: Path) -> Iterator[None]:
    """An emulator of S3, IAM and Lambda on loopback, with the bucket `bench`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [bench.tools.parents[1] / "moto/bin/moto_server", "-H", "127.0.0.1", "-p", str(port)]
    settings = {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true"}
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(command, env=settings, stdout=quiet, stderr=quiet)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        bench.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        for _ in range(300):
            with contextlib.suppress(OSError):
                direct.open(f"http://127.0.0.1:{port}/moto-api/", timeout=10)
                break
            time.sleep(0.1)
        bench.shell("aws s3 mb s3://bench", folder)
        yield
    finally:
        bench.env["AWS_ENDPOINT_URL"] = NOWHERE
        server.terminate()
        server.wait()


def deploy(bench: Bench, repo: Path, stacks: int, resources: str, requirements: str) -> None:
    """Writes a repository in which each stack has two functions, and applies every stack."""
    config = CONFIG
    for stack in (f"s{number}" for number in range(stacks)):
        names = [f"{stack}a", f"{stack}b"]
        for name in names:
            (repo / name).mkdir(parents=True)
            (repo / name / "app.py").write_text(HANDLER.format(name))
            (repo / name / "requirements.txt").write_text(requirements)
            config += f'[functions.{name}]\nsource = "{name}"\n'
        (repo / stack).mkdir()
        head = STACK.format(state=repo.parent / f"{stack}.tfstate", names=json.dumps(names))
        (repo / stack / "main.tf").write_text(head + resources)
        config += f'[stacks.{stack}]\ndir = "{stack}"\ntool = "terraform"\n'
    (repo / "lambdaseal.toml").write_text(config)
    (repo / ".gitignore").write_text(".terraform/\n")
    bench.shell("git init -qb main", repo)
    plans = json.loads(bench.shell(f"{bench.binary} plan --json", repo))["plans"]
    # As in any real repository, the providers' lock files are committed.
    bench.shell(COMMIT, repo)

    def apply(stack: str) -> None:
        plan_id = plans[stack]["plan_id"]
        bench.shell(f"{bench.binary} apply --stack {stack} --plan-id {plan_id}", repo)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(apply, plans))


def measure(bench: Bench, repo: Path, flags: str, runs: int) -> tuple[float, list[int]]:
    """The median time of `plan` in a fresh checkout, and what its debug log shows that it did."""
    times, log = [], ""
    with github(repo.parent) as (server, variables):
        for _ in range(runs):
            bench.shell("git clean -qxdff", repo)
            server.comments, server.requests = [], 0
            command = [bench.binary, "plan", "--verbose", *flags.split()]
            started = time.perf_counter()
            done = subprocess.run(command, cwd=repo, env=bench.env | variables, capture_output=True)
            times.append(time.perf_counter() - started)
            log = done.stderr.decode()
            if done.returncode or "warning:" in log:
                sys.exit(f"`plan {flags}` went wrong:\n{log}")
    signs = [r"terraform plan -json", r"running `\S*uv .*pip (?:install|sync)"]
    signs.append(re.escape(f" {bench.env['AWS_ENDPOINT_URL']}/"))
    builds = len(set(re.findall(r"`(\w+)` is to be built", log)))
    plans, installs, s3 = (len(re.findall(sign, log)) for sign in signs)
    return statistics.median(times), [builds, installs, plans, server.requests, s3]


def compare(bench: Bench, repo: Path, runs: int) -> None:
    rows = []
    for change, file in [("One function", "s0a/app.py"), ("A README", "README.md")]:
        (repo / file).write_text(HANDLER.format("changed"))
        bench.shell(COMMIT, repo)
        ours, counts = measure(bench, repo, "", runs)
        slow, all_counts = measure(bench, repo, "--all --parallel 1", runs)
        if not all(all_counts[:3]):
            sys.exit("the log misses builds, installs or plans, so its zeros would mean nothing")
        rows.append([change, "`plan`", f"{ours:.2f} s", *counts])
        times = f"{slow:.2f} s ({slow / ours:.1f}×)"
        rows.append([change, "`plan --all --parallel 1`", times, *all_counts])
        bench.shell("git reset -q --hard HEAD~", repo)
    counted = ["Builds", "Installer runs", "Plans", "GitHub requests", "S3 requests"]
    table(["Change", "Command", "Time", *counted], rows)


def stacks(bench: Bench, folder: Path) -> None:
    """20 stacks of `terraform_data`, and 40 functions with the py-api requirements."""
    with bench.minio(folder):
        deploy(bench, folder / "repo", 20, STAND_INS, (INPUTS / "py-api.txt").read_text())
        compare(bench, folder / "repo", min(bench.runs, 3))


def stacks_aws(bench: Bench, folder: Path) -> None:
    """5 stacks with the AWS provider, and 10 such functions. Each command is timed once."""
    mirror = json.dumps(str(bench.tools.parent / "plugins"))
    settings = folder / "cli.tfrc"
    settings.write_text(f"provider_installation {{\nfilesystem_mirror {{ path = {mirror} }}\n}}\n")
    bench.env["TF_CLI_CONFIG_FILE"] = str(settings)
    with moto(bench, folder):
        deploy(bench, folder / "repo", 5, FUNCTIONS, (INPUTS / "py-api.txt").read_text())
        compare(bench, folder / "repo", 1)
    del bench.env["TF_CLI_CONFIG_FILE"]
