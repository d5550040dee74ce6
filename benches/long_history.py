"""The time and the memory of each command, on a large stack with a long history."""

import contextlib
import json
from pathlib import Path

import sam
from harness import Bench, table
from stacks import COMMIT, HANDLER, moto

FUNCTIONS = ENTRIES = 1000
COMMANDS = [
    *["prune", "rollback", "plan", "drift", "status", "status --package six", "history"],
    *["sbom --stack prod", "init --dry-run"],
]
STACK = """
variable "lambda_artifacts" {}

resource "terraform_data" "keys" {
  input = { for name, code in var.lambda_artifacts : name => code.key }
}
"""


def long_history(bench: Bench, folder: Path) -> None:
    """The last deploy of code lies at the far end, so a rollback reads every entry."""
    head = 'bucket = "bench"\nstacks.prod.dir = "infra"\n'
    files = {"lambdaseal.toml": head + sam.config("python3.13", FUNCTIONS), "infra/main.tf": STACK}
    files |= {f"f{number}/app.py": HANDLER.format(number) for number in range(FUNCTIONS)}
    repo = folder / "repo"
    sam.write(repo, files | {".gitignore": ".terraform/\n*.tfstate*\n"})
    bench.shell("git init -qb main", repo)
    with contextlib.ExitStack() as servers:
        servers.enter_context(moto(bench, folder))
        to_lambda = f"env AWS_ENDPOINT_URL_LAMBDA={bench.env['AWS_ENDPOINT_URL']}"
        servers.enter_context(bench.minio(folder))
        for version in ("first", "second"):
            sam.write(repo, {"f0/app.py": HANDLER.format(version)})
            bench.shell(COMMIT, repo)
            plan = json.loads(bench.shell(f"{bench.binary} plan --json", repo))["plans"]["prod"]
            bench.shell(f"{bench.binary} apply --plan-id {plan['plan_id']}", repo)
        history, place = folder / "history", "s3://bench/_history/prod"
        bench.shell(f"aws s3 sync {place} {history}", folder)
        entries = sorted(history.iterdir())
        for number in range(len(entries) + 1, ENTRIES + 1):
            (history / f"{number:08}.json").hardlink_to(entries[-1])
        bench.shell(f"aws s3 sync {history} {place}", folder)
        rows = []
        for command in COMMANDS:
            timing = bench.time(f"{to_lambda} {bench.binary} {command}", repo, runs=1)
            rows.append([f"`{command}`", timing, timing.memory])
    table(["Command", "Time", "Peak memory"], rows)
