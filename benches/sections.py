"""What is measured. Each section gets an empty folder and prints Markdown."""

import json
import re
import shutil
import statistics
import sys
import zipfile
from pathlib import Path

from harness import INPUTS, LAMBDA_WHEELS, Bench, Timing, megabytes, table
from long_history import long_history
from one_line import one_line
from sam import sam
from stacks import stacks, stacks_aws
from start_check import start_check
from waiting import waiting

CLEAN = "rm -rf .lambdaseal"
EMPTY_BUCKET = "aws s3 rm --quiet --recursive s3://bench"
# In a repository, as in any checkout, `package` also asks git which files are tracked.
TRACK = "git init -q && git add ."
HANDLER = "def handler(event, context):\n    return {}\n"
ZIPFILE = "python3 -c 'import shutil, sys; shutil.make_archive(sys.argv[1], \"zip\")'"
ARCHIVE_FILE = """
data "archive_file" "peer" {{
  type        = "zip"
  source_dir  = "{}"
  output_path = "peer.zip"
}}
"""


def archive_file(bench: Bench, folder: Path, tree: Path) -> Timing:
    """A whole plan of a configuration that only zips the tree."""
    (folder / "main.tf").write_text(ARCHIVE_FILE.format(tree))
    bench.shell(f"terraform init -plugin-dir {bench.tools.parent}/plugins", folder)
    return bench.time("terraform plan", folder, "rm -f peer.zip")


def contents(archive: Path) -> dict[str, int]:
    with zipfile.ZipFile(archive) as opened:
        return {file.filename: file.CRC for file in opened.infolist()}


def trees(bench: Bench, folder: Path) -> None:
    """One cold package of each input, beside the peers."""
    times, sizes, against_zip = [], [], []
    for name in ["py-api", "py-data", "node", "binary"]:
        tree, out = bench.tree(name), folder / "peer.zip"
        files = [path.stat().st_size for path in tree.rglob("*") if path.is_file()]
        package = f"{bench.binary} package {tree} --name {name} --build none"
        ours = bench.time(package, folder, CLEAN)
        artifact = next(folder.glob(".lambdaseal/store/*/*.zip"))
        size = artifact.stat().st_size
        zipped = bench.time(f"zip -qrX {out} .", tree, f"rm -f {out}")
        zip_sizes = [out.stat().st_size]
        # Like us, `zip -D` writes no entries for folders.
        bench.shell(f"rm {out}; zip -qrXD {out} .", tree)
        zip_sizes.append(out.stat().st_size)
        if contents(artifact) != contents(out):
            sys.exit(f"lambdaseal and `zip` packed different files for {name}")
        seven = bench.time(f"7z a -tzip -mx=3 -mmt=on -bso0 {out} .", tree, f"rm -f {out}")
        python = bench.time(f"{ZIPFILE} {folder}/peer", tree, f"rm -f {out}")
        peers = [zipped, seven, python, archive_file(bench, folder, tree)]
        times.append([name, ours, *(f"{p} ({p.seconds / ours.seconds:.2f}×)" for p in peers)])
        unzipped = [f"{len(files):,}", megabytes(sum(files))]
        larger = [f"{size / theirs - 1:+.1%}" for theirs in zip_sizes]
        sizes.append([name, *unzipped, megabytes(size), *larger, ours.memory])
        against_zip.append(zipped.seconds / ours.seconds)
    names = ["`zip -qrX`", "`7z -mx=3`", "Python `zipfile`", "`archive_file`"]
    table(["Input", "lambdaseal", *names], times)
    against = ["Against `zip`", "Against `zip -D`"]
    table(["Input", "Files", "Unzipped", "Zip", *against, "Peak memory"], sizes)
    mean = statistics.geometric_mean(against_zip[:3])
    print(f"Geometric mean of the three trees against `zip`: {mean:.1f}×")


def write_functions(bench: Bench, folder: Path, count: int, requirements: str = "") -> None:
    config = '[defaults]\nruntime = "python3.13"\nhandler = "app.handler"\nstart_check = false\n'
    for number in range(count):
        source = folder / f"f{number}"
        source.mkdir(parents=True)
        (source / "app.py").write_text(HANDLER.format(number))
        if requirements:
            shutil.copy(INPUTS / requirements, source / "requirements.txt")
        config += f'[functions.f{number}]\nsource = "f{number}"\n'
    (folder / "lambdaseal.toml").write_text(config)
    bench.shell(TRACK, folder)


def count_installs(bench: Bench, folder: Path, command: str) -> int:
    """Runs the command with a `uv` that logs its arguments."""
    (folder / "shim").mkdir()
    shim = folder / "shim/uv"
    shim.write_text(f'#!/bin/sh\necho "$*" >>{folder}/uv.log\nexec {bench.tools}/uv "$@"\n')
    shim.chmod(0o755)
    bench.shell(f"PATH={shim.parent}:$PATH {command}", folder)
    return len(re.findall(r"pip (install|sync)", (folder / "uv.log").read_text()))


def monorepo(bench: Bench, folder: Path) -> None:
    """100 functions with the py-api requirements. Our times include the install."""
    write_functions(bench, folder, 100, "py-api.txt")
    package = f"{bench.binary} package"
    installs = count_installs(bench, folder, package)
    local = bench.time(package, folder, CLEAN)

    each = f"zip -qrX {folder}/peer.zip . {folder}/f$n/app.py; rm {folder}/peer.zip"
    loop = f"sh -ec 'for n in $(seq 0 {bench.zips - 1}); do {each}; done'"
    zips = Timing(bench.median(loop, bench.tree("py-api"), "true", 1) * 100 / bench.zips, 0)
    scaled = ", timed once" + ("" if bench.zips == 100 else f", scaled from {bench.zips}")

    with bench.minio(folder) as requests:
        upload = f"{package} --bucket bench"
        first = bench.time(upload, folder, f"sh -ec '{CLEAN}; {EMPTY_BUCKET}'")
        again = bench.time(upload, folder, CLEAN)
        before = requests()
        bench.shell(upload, folder)
        made = requests() - before

    def row(label: str, timing: Timing) -> list[object]:
        return [label, timing, f"{zips.seconds / timing.seconds:.0f}×", timing.memory]

    rows = [
        [f"A `zip` for each, already installed{scaled}", zips, "1×", "-"],
        row("Into the local store", local),
        row("Into MinIO, on the same cores", first),
        row("All already in MinIO", again),
    ]
    table(["100 functions", "Time", "Against `zip`", "Peak memory"], rows)
    made = ", ".join(f"{count} {name}" for name, count in made.items())
    print(f"Installs: {installs}. Requests when all are stored: {made}.")


def scale(bench: Bench, folder: Path) -> None:
    """100 and 1,000 small functions, as a step of a workflow."""
    rows, base = [], None
    for count in [100, 1000]:
        project = folder / str(count)
        write_functions(bench, project, count)
        step = "env GITHUB_ACTIONS=true GITHUB_OUTPUT=output GITHUB_STEP_SUMMARY=summary"
        reset = f"sh -c '{CLEAN}; : >output; : >summary'"
        timing = bench.time(f"{step} {bench.binary} package", project, reset)
        base = base or timing
        written = [f"{(project / name).stat().st_size:,} B" for name in ("output", "summary")]
        ratio = f"{timing.seconds / base.seconds:.1f}×"
        rows.append([f"{count:,}", timing, ratio, timing.memory, *written])
    table(["Functions", "Time", "Against 100", "Peak memory", "Outputs", "Summary"], rows)


def plan_of(count: int) -> dict[str, object]:
    """A plan in which every function gets a new setting, with a secret beside it."""

    def values(number: int, level: str) -> dict[str, object]:
        name = f"function-{number}"
        variables = {"LOG_LEVEL": level, "TABLE": f"table-{number}", "TOKEN": f"s3cr3t-{number}-x"}
        return {
            "arn": f"arn:aws:lambda:us-east-1:111122223333:function:{name}",
            "environment": [{"variables": variables}],
            "function_name": name,
            "handler": "app.handler",
            "id": name,
            "memory_size": 128,
            "role": f"arn:aws:iam::111122223333:role/{name}",
            "runtime": "python3.13",
            "tags": {"team": "orders", "service": name},
            "timeout": 30,
        }

    marks = {"environment": [{"variables": {"TOKEN": True}}], "tags": {}}
    changes, before, after = [], [], []
    for number in range(count):
        identity = {
            "address": f"aws_lambda_function.all[{number}]",
            "mode": "managed",
            "type": "aws_lambda_function",
            "name": "all",
            "index": number,
            "provider_name": "registry.terraform.io/hashicorp/aws",
        }
        old, new = values(number, "info"), values(number, "debug")
        change = {"actions": ["update"], "before": old, "after": new, "after_unknown": {}}
        change |= {"before_sensitive": marks, "after_sensitive": marks}
        changes.append(identity | {"change": change})
        before.append(identity | {"values": old, "sensitive_values": marks})
        after.append(identity | {"values": new, "sensitive_values": marks})
    return {
        "format_version": "1.2",
        "terraform_version": "1.15.5",
        "planned_values": {"root_module": {"resources": after}},
        "resource_changes": changes,
        "prior_state": {"format_version": "1.0", "values": {"root_module": {"resources": before}}},
        "configuration": {"root_module": {}},
        "applyable": True,
        "complete": True,
        "errored": False,
    }


def plans(bench: Bench, folder: Path) -> None:
    """Rendering and the gate, on 1,000 and 10,000 changed resources."""
    rows, base = [], {}
    for count in [1000, 10000]:
        plan = folder / "plan.json"
        plan.write_text(json.dumps(plan_of(count), separators=(",", ":")))
        size = plan.stat().st_size
        recorded = json.loads(bench.shell(f"{bench.binary} comment plan.json --json", folder))
        for command, flags in [("comment", ""), ("verify", f"--plan-id {recorded['plan_id']}")]:
            timing = bench.time(f"{bench.binary} {command} plan.json --dry-run {flags}", folder)
            ratio = f"{timing.seconds / base.setdefault(command, timing).seconds:.1f}×"
            memory = f"{timing.memory} ({timing.mebibytes * 2**20 / size:.1f}× the plan)"
            label = f"`{command} --dry-run`"
            rows.append([label, f"{count:,}", megabytes(size), timing, ratio, memory])
    table(["Command", "Changes", "Plan", "Time", "Against 1,000", "Peak memory"], sorted(rows))


def sockets_and_lookups(bench: Bench, folder: Path, command: str) -> list[int]:
    """How often the command opens a socket, and AWS settings or certificates. It may fail."""
    bench.shell(f"{CLEAN} calls; strace -f -o calls -e trace=%network,%file {command}; :", folder)
    calls = (folder / "calls").read_text()
    return [len(re.findall(sign, calls)) for sign in (r"\bsocket\(", r"\.aws/|/ssl/|\.pem|\.crt")]


def tiny(bench: Bench, folder: Path) -> None:
    """One file into the local store, and what it asks of the system."""
    (folder / "app.py").write_text(HANDLER.format(0))
    bench.shell(TRACK, folder)
    package = f"{bench.binary} package app.py --runtime python3.13 --handler app.handler"
    timing = bench.time(package, folder, CLEAN, runs=bench.runs * 10)
    if not all(sockets_and_lookups(bench, folder, f"{package} --bucket bench")):
        sys.exit("the trace misses what an upload opens, so its zeros would mean nothing")
    header = ["Time", "Peak memory", "Sockets", "AWS settings and certificates opened"]
    table(header, [[timing, timing.memory, *sockets_and_lookups(bench, folder, package)]])


def pipeline(bench: Bench, folder: Path) -> None:
    """From requirements to a stored artifact, with warm download caches."""
    write_functions(bench, folder, 1, "py-api.txt")
    wheels = "--python-version 3.13 --platform manylinux2014_x86_64 --only-binary :all:"
    # We install with uv, so the second peer shows how much of the gain is uv's.
    installs = {
        "`pip install -t`": f"pip install --no-compile {wheels}",
        "`uv pip install`": f"uv pip install {LAMBDA_WHEELS}",
    }
    rest = (
        "-q -r f0/requirements.txt --target build; cp f0/app.py build; "
        "cd build; zip -qrX ../peer.zip .; aws s3 cp --quiet ../peer.zip s3://bench/peer.zip"
    )
    reset = f"sh -ec '{CLEAN} build peer.zip; {EMPTY_BUCKET}'"
    with bench.minio(folder):
        ours = bench.time(f"{bench.binary} package --bucket bench", folder, reset)
        peers = [bench.time(f"sh -ec '{one} {rest}'", folder, reset) for one in installs.values()]
    header = ["Input", "lambdaseal", *(f"{name}, `zip`, `aws s3 cp`" for name in installs)]
    table(header, [["py-api", ours, *(f"{p} ({p.seconds / ours.seconds:.1f}×)" for p in peers)]])


SECTIONS = {
    run.__name__: run
    for run in [
        *[trees, monorepo, scale, plans, tiny, pipeline, sam, start_check],
        *[one_line, stacks, stacks_aws, waiting, long_history],
    ]
}
