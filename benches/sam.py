"""From manifest to zip, beside aws-lambda-builders, which is what `sam build` runs."""

import json
import shutil
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

from harness import INPUTS, PROJECT, Bench, Timing, table

PEER = "aws-lambda-builders==1.68.0"
ESBUILD = {"esbuild": "0.28.2"}
FUNCTIONS = 20
RESET = "rm -rf .lambdaseal peer node_modules"
LOCK = "npm install --package-lock-only --prefer-offline --no-audit"
SCHEMA = 'import { z } from "zod";\nexport const Order = z.object({ id: z.string() });\n'
HANDLER = """import {{ S3Client }} from "@aws-sdk/client-s3";
import {{ Order }} from "{library}";
export const handler = async (event: unknown) => [{number}, Order.parse(event), typeof S3Client];
"""


def write(folder: Path, files: Mapping[str, object]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def config(runtime: str, functions: int) -> str:
    tables = (f'[functions.f{number}]\nsource = "f{number}"\n' for number in range(functions))
    # The peer loads no handler, and the start check has a section of its own.
    defaults = f'runtime = "{runtime}"\nhandler = "app.handler"\nstart_check = false\n'
    return f"[defaults]\n{defaults}{''.join(tables)}"


def pinned(*names: str) -> dict[str, str]:
    versions = json.loads((INPUTS / "node/package.json").read_text())["dependencies"]
    return {name: versions[name] for name in names}


def python(_: Bench, folder: Path) -> None:
    code = "def handler(event, context):\n    return {}\n"
    write(folder, {"lambdaseal.toml": config("python3.12", 1), "f0/app.py": code})
    shutil.copy(INPUTS / "py-api.txt", folder / "f0/requirements.txt")


def node(_: Bench, folder: Path) -> None:
    shutil.copytree(INPUTS / "node", folder / "f0")
    manifest = json.loads((folder / "f0/package.json").read_text())
    # The peer packs the function with npm, which takes no package without a name and a version.
    files = {"f0/package.json": {"name": "f0", "version": "1.0.0"} | manifest}
    code = "exports.handler = async () => ({});\n"
    write(folder, files | {"lambdaseal.toml": config("nodejs22.x", 1), "f0/app.js": code})


def typescript(bench: Bench, folder: Path) -> None:
    manifest = {"dependencies": pinned("@aws-sdk/client-s3", "zod"), "devDependencies": ESBUILD}
    files = {"f0/package.json": manifest, "f0/order.ts": SCHEMA}
    files["f0/app.ts"] = HANDLER.format(library="./order", number=0)
    write(folder, files | {"lambdaseal.toml": config("nodejs22.x", 1)})
    bench.shell(LOCK, folder / "f0")


def workspace(bench: Bench, folder: Path) -> None:
    library = {"name": "order", "version": "1.0.0", "main": "index.ts"}
    files: dict[str, object] = {
        "lambdaseal.toml": config("nodejs22.x", FUNCTIONS),
        "package.json": {"workspaces": ["f*", "order"], "devDependencies": ESBUILD},
        "order/package.json": library | {"dependencies": pinned("zod")},
        "order/index.ts": SCHEMA,
    }
    for number in range(FUNCTIONS):
        needs = pinned("@aws-sdk/client-s3") | {"order": "*"}
        files[f"f{number}/package.json"] = {"name": f"f{number}", "dependencies": needs}
        files[f"f{number}/app.ts"] = HANDLER.format(library="order", number=number)
    write(folder, files)
    bench.shell(LOCK, folder)


def install_peer(bench: Bench) -> str:
    """Returns the command that runs it. It omits dev dependencies, so it gets its own esbuild."""
    home = bench.work / f"{PEER}-esbuild-{ESBUILD['esbuild']}".replace("==", "-")
    if not (home / "node_modules/.bin/esbuild").exists():
        bench.shell(f"uv venv -q --clear --seed --python python3.12 {home}", bench.work)
        bench.shell(f"uv pip install -q --python {home} {PEER}", home)
        # The program itself, as its install script would link it, and not the slower launcher.
        bench.shell(f"npm install --prefix . esbuild@{ESBUILD['esbuild']} --ignore-scripts", home)
        program = next(home.glob("node_modules/@esbuild/*/bin/esbuild"))
        shutil.copy(program, home / "bin")
    settings = f"'PATH={home}/bin:{bench.env['PATH']}' npm_config_ignore_scripts=true"
    return f"env {settings} python {PROJECT}/benches/sam_build.py"


def unzipped(archives: list[Path]) -> int:
    total = 0
    for archive in archives:
        with zipfile.ZipFile(archive) as opened:
            total += sum(file.file_size for file in opened.infolist())
    return total


# Each input's name, what writes it, and the names of the peer's workflows for it.
CASES = [
    ("py-api", python, {"pip": "pip", "uv": "uv"}),
    ("node", node, {"npm": "`npm ci`"}),
    ("One TypeScript function", typescript, {"esbuild": "esbuild"}),
    (
        f"{FUNCTIONS} TypeScript functions",
        workspace,
        {"shared": "esbuild, experimental shared install", "workspace": "esbuild, in source"},
    ),
]


def sam(bench: Bench, folder: Path) -> None:
    """Download caches are warm. The peer takes long, so it is timed once."""
    peer = install_peer(bench)
    bench.env |= {"npm_config_audit": "false", "UV_PYTHON_DOWNLOADS": "never"}
    # The pinned lock file has no addresses, so npm would ask the registry about each package.
    bench.env["npm_config_prefer_offline"] = "true"
    rows = []
    for label, make, workflows in CASES:
        print(f"Timing {label}", file=sys.stderr, flush=True)
        project = folder / make.__name__
        make(bench, project)
        bench.shell("git init -q && git add .", project)
        ours = bench.time(f"{bench.binary} package", project, RESET, min(bench.runs, 3))
        size = unzipped(list(project.glob(".lambdaseal/store/*/*.zip")))
        for workflow, name in workflows.items():
            # Our own runs have filled npm's cache, but not pip's, nor uv's for the peer's platform.
            if make is python:
                bench.shell(f"{RESET}; {peer} {workflow}", project)
            theirs = Timing(bench.median(f"{peer} {workflow}", project, RESET, 1), 0)
            if not 0.8 < unzipped(list(project.glob("peer/*.zip"))) / size < 1.25:
                sys.exit(f"lambdaseal and the {workflow} workflow built different things")
            rows.append([label, ours, name, f"{theirs} ({theirs.seconds / ours.seconds:.1f}×)"])
    table(["Input", "lambdaseal", "The peer's workflow", "aws-lambda-builders"], rows)
