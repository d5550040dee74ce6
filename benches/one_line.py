"""One changed line in a deployed function, on a runner whose installer caches are empty."""

import json
import resource
import statistics
import sys
import time
from pathlib import Path

import sam
from harness import Bench, table

STACK = """
terraform {{
  backend "local" {{ path = "{state}" }}
}}

variable "lambda_artifacts" {{}}

resource "terraform_data" "function" {{
  input = var.lambda_artifacts["f0"].key
}}
"""
# Each input's name, what writes it, its handler's file, and the peer's workflows for it.
CASES = [
    ("node", sam.node, "f0/app.js", ["npm"]),
    ("py-api", sam.python, "f0/app.py", ["pip", "uv"]),
    ("TypeScript", sam.typescript, "f0/app.ts", ["esbuild"]),
]
CACHES = ["npm_config_cache", "UV_CACHE_DIR", "PIP_CACHE_DIR"]


def deploy(bench: Bench, project: Path, binary: Path, prefix: str) -> None:
    """Gives the project a stack with a store of its own, and applies it."""
    config = project / "lambdaseal.toml"
    functions = config.read_text().partition("[defaults]")[2].replace("nodejs22", "nodejs24")
    head = f'bucket = "bench"\nprefix = "{prefix}/"\nstacks.prod.dir = "infra"\n'
    config.write_text(f"{head}[defaults]{functions}")
    state = project.parent / f"{prefix}.tfstate"
    sam.write(project, {"infra/main.tf": STACK.format(state=state)})
    bench.shell("rm -rf .lambdaseal infra/.terraform; git init -q && git add .", project)
    plan = json.loads(bench.shell(f"{binary} plan --json", project))["plans"]["prod"]
    bench.shell(f"{binary} apply --plan-id {plan['plan_id']}", project)


def after_edits(bench: Bench, file: Path, command: str, runs: int, reset: str) -> list[float]:
    """The median seconds by the clock and of the processor, with a new line before each run."""
    project, samples = file.parent.parent, []
    for _ in range(runs):
        mark = "#" if file.suffix == ".py" else "//"
        file.write_text(f"{file.read_text()}\n{mark} a remark\nN{time.time_ns()} = 1\n")
        bench.shell(reset, project)
        with bench.scratch() as caches:
            empty = " ".join(f"{name}={caches}/{name}" for name in CACHES)
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            bench.shell(f"{empty} {command}", project)
            took = time.perf_counter() - started
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        samples.append((took, sum(after[:2]) - sum(before[:2])))
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def beside(ours: float, theirs: list[float]) -> list[str]:
    others = [f"{other * 1000:,.0f} ms ({other / ours:.1f}×)" for other in theirs]
    return [f"{ours * 1000:,.0f} ms", *others]


def node_commands(bench: Bench, file: Path) -> list[list[str]]:
    """The whole `plan`, and `invoke`, with each binary."""
    project, plans, calls = file.parent.parent, [], []
    for number, binary in enumerate(bench.binaries().values()):
        deploy(bench, project, binary, f"plan{number}")
        plans.append(after_edits(bench, file, f"{binary} plan", 3, sam.RESET))
        # A developer's machine has its caches, and the last call's files.
        invoke = f"env {' '.join(f'-u {name}' for name in CACHES)} {binary} invoke f0"
        bench.shell(invoke, project)
        calls.append(after_edits(bench, file, invoke, 3, "true"))
    rows = []
    for label, samples, column in [
        ("`plan`, by the clock", plans, 0),
        ("`plan`, processor time", plans, 1),
        ("`invoke`, with warm caches", calls, 0),
    ]:
        ours, *others = (sample[column] for sample in samples)
        rows.append([label, *beside(ours, others)])
    return rows


def one_line(bench: Bench, folder: Path) -> None:
    """The peer takes long, so it is timed once. It stores nothing."""
    peer, rows, commands = sam.install_peer(bench), [], []
    bench.env |= {"npm_config_audit": "false", "UV_PYTHON_DOWNLOADS": "never"}
    # A folder of wheels may change unseen, so with one there is no reuse.
    bench.env.pop("PIP_FIND_LINKS", None)
    with bench.minio(folder):
        for label, make, handler, workflows in CASES:
            print(f"Timing {label}", file=sys.stderr, flush=True)
            project = folder / make.__name__
            make(bench, project)
            file = project / handler
            deploy(bench, project, bench.binary, make.__name__)
            ours = after_edits(bench, file, f"{bench.binary} package", bench.runs, sam.RESET)[0]
            for workflow in workflows:
                theirs = after_edits(bench, file, f"{peer} {workflow}", 1, sam.RESET)[0]
                rows.append([label, workflow, *beside(ours, [theirs])])
            if make is sam.node:
                commands = node_commands(bench, file)
    table(["Input", "The peer's workflow", "`package`", "aws-lambda-builders"], rows)
    table(["For the Node function", *bench.binaries()], commands)
