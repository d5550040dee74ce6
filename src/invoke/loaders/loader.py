"""Loads a Python handler as Lambda's runtime does, and calls it for one event.

It imports little, because a module that is already loaded would hide the function's own file of
the same name. The argument is the folder that holds the layers. When the handler is a script, its
`python` is this file, and the further arguments are those that the script gave.
"""

from __future__ import annotations

import _socket
import ast
import decimal
import importlib.util
import json
import linecache
import logging
import os
import re
import runpy
import site
import sys
import time
import traceback
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

TASK = os.environ["LAMBDA_TASK_ROOT"]
LAYERS = sys.argv.pop(1)
HOST, PORT = os.environ["AWS_LAMBDA_RUNTIME_API"].split(":")
STANDARD_LIBRARY = os.path.dirname(os.__file__)
# The runtime's packages that get stand-ins in this run, besides the SDK.
STAND_INS = os.environ.get("LAMBDASEAL_STAND_INS", "").split()
SDK = ("boto3", "botocore")
BRANCHES = {"ExceptHandler", "For", "If", "IfExp", "Match", "While"}

# Each variable that shipped code asked for and did not get, with the file that asked.
unset_variables: list[tuple[str, str]] = []
sdk_calls: list[str] = []


def request(method: str, path: str, body: bytes = b"") -> tuple[dict[str, str], bytes]:
    """Makes one request of the Runtime API, and returns the reply's headers and body."""
    connection = _socket.socket()
    connection.settimeout(None)
    connection.connect((HOST, int(PORT)))
    head = f"{method} /2018-06-01/runtime/{path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    reply = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    connection.close()
    lines, _, content = reply.partition(b"\r\n\r\n")
    return dict(line.split(": ", 1) for line in lines.decode().split("\r\n")[1:]), content


def is_shipped(path: str | None) -> bool:
    # The interpreter can be under /opt too.
    return f"{path}/".startswith((f"{TASK}/", f"{LAYERS}/")) and not is_standard(f"{path}")


class Fault(Exception):
    """An error that the runtime itself reports, with its `Runtime.*` type."""

    def __init__(self, kind: str, message: str, is_mentioned: bool = False) -> None:
        super().__init__(message)
        self.is_mentioned = is_mentioned
        self.kind = f"Runtime.{kind}"


class StandIn(type):
    """Any class or function of a package that Lambda has. Only a request to AWS raises an error."""

    MAKES_NO_REQUEST = re.compile(
        r"[A-Z]\w*|(create_)?client|resource|get_(session|paginator|waiter)|set_stream_logger"
        r"|setup_default_session|(un)?register(_initializer|_first|_last)?"
    )

    def __getattr__(cls, name: str) -> StandIn:
        if name.startswith("__") or "_path" not in vars(cls):
            raise AttributeError(name)
        setattr(cls, name, stand_in(f"{cls._path}.{name}"))
        return getattr(cls, name)

    def __call__(cls, *args: object, **kwargs: object) -> object:
        if "_path" not in vars(cls):
            return super().__call__(*args, **kwargs)
        is_sdk = f"{cls._path}".startswith(SDK)
        if not is_sdk or StandIn.MAKES_NO_REQUEST.fullmatch(cls.__name__):
            return stand_in(f"{cls._path}()")
        sdk_calls.append(f"{cls._path}")
        raise RuntimeError(f"{cls._path} needs the AWS SDK, which Lambda has and the zip does not")


def stand_in(path: str) -> StandIn:
    # As an exception, it also works in an `except` clause.
    return StandIn(path.rpartition(".")[2], (Exception,), {"_path": path})


class SdkImporter:
    """Imports the runtime's packages as stand-ins, so that later imports are checked too."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package = sys.modules.get(name.partition(".")[0])
        if name in (*SDK, *STAND_INS) or getattr(package, "__loader__", None) is self:
            return ModuleSpec(name, self, is_package=True)  # ty: ignore[invalid-argument-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        members = stand_in(module.__name__)
        vars(module)["__getattr__"] = lambda name: getattr(members, name)


class WatchedEnvironment(os._Environ):
    """Notes the variables that shipped code asks for and does not get."""

    def __getitem__(self, key: str) -> str:
        try:
            return super().__getitem__(key)
        except KeyError:
            files = (
                frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))
            )
            outside = (file for file in files if not is_standard(file))
            reader = next(outside, "")
            if is_shipped(reader):
                unset_variables.append((key, reader))
            raise


def is_standard(path: str) -> bool:
    return path.startswith((STANDARD_LIBRARY, "<frozen "))


def set_up() -> None:
    version = "python{}.{}".format(*sys.version_info)
    folders = [TASK, f"{LAYERS}/python/lib/{version}/site-packages", f"{LAYERS}/python"]
    sys.path[:0] = folders
    sys.meta_path.append(SdkImporter())
    site.setquit()
    for folder in folders:
        site.addsitedir(folder)
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("[%(levelname)s]\t%(message)s"))
    logging.getLogger().addHandler(handler)


def load(handler: str) -> object:
    module, _, name = handler.rpartition(".")
    if not module:
        raise Fault("MalformedHandlerName", f"Bad handler '{handler}'")
    if module.partition(".")[0] in sys.builtin_module_names:
        message = f"Cannot use built-in module {module} as a handler module"
        raise Fault("BuiltInModuleConflict", message)
    plain = type(os.environ)
    os.environ.__class__ = WatchedEnvironment
    try:
        loaded = importlib.import_module(module.replace("/", "."))
    except ImportError as error:
        raise Fault("ImportModuleError", f"Unable to import module '{module}': {error}") from error
    except SyntaxError as error:
        raise Fault("UserCodeSyntaxError", f"Syntax error in module '{module}': {error}") from error
    finally:
        os.environ.__class__ = plain
    function = getattr(loaded, name, None)
    if function is None:
        source = "".join(linecache.getlines(vars(loaded).get("__file__") or ""))
        message = f"Handler '{name}' missing on module '{module}'"
        raise Fault("HandlerNotFound", message, is_mentioned=name in re.split(r"\W", source))
    return function


def shipped_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if is_shipped(frame.filename)]


def describe(error: BaseException) -> dict[str, object]:
    """Logs an error, and returns it in the form that Lambda's callers get."""
    is_fault = isinstance(error, Fault)
    kind = error.kind if isinstance(error, Fault) else type(error).__name__
    stack = traceback.format_list(shipped_frames(is_fault and error.__cause__ or error))
    print(f"[ERROR] {kind}: {error}\n{''.join(stack)}", end="", file=sys.stderr)
    return {"errorMessage": str(error), "errorType": kind, "stackTrace": stack}


def installed_files() -> set[str]:
    """The files of the function's dependencies, as their installer listed them."""
    files = set()
    for folder in (path for path in sys.path if is_shipped(path) and os.path.isdir(path)):
        for name in os.listdir(folder):
            if name.endswith(".dist-info"):
                record = linecache.getlines(f"{folder}/{name}/RECORD")
                files.update(f"{folder}/{line.rsplit(',', 2)[0]}" for line in record)
    return files


def step_at(frame: traceback.FrameSummary, is_own: bool) -> str:
    """What the code does in a frame. `Step` in verdict/diagnosis.rs has the kinds."""
    line = frame.lineno or 0
    try:
        tree = ast.parse("".join(linecache.getlines(frame.filename)))
    except (SyntaxError, ValueError):
        return "branch"
    around = [
        node
        for node in ast.walk(tree)
        if getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0)
    ]
    kinds = {type(node).__name__ for node in around}
    functions = [node for node in around if isinstance(node, ast.FunctionDef)]
    inside = ast.walk(functions[-1]) if functions else ()
    may_have_returned = any(isinstance(node, ast.Return) and node.lineno < line for node in inside)
    # In a library, `given or default()` fills in an argument that the function did not pass.
    if not around or kinds & BRANCHES or may_have_returned or (is_own and "BoolOp" in kinds):
        return "branch"
    for call in (node for node in around if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        is_written = call.args and isinstance(call.args[0], ast.Constant)
        if name in ("import_module", "__import__") and not is_written:
            return "computed"
    return "import" if kinds & {"Import", "ImportFrom"} and not functions else "call"


def diagnose(error: BaseException, paths_before: list[str]) -> dict[str, object]:
    """The facts from which lambdaseal decides whether Lambda would fail too."""
    fault = error if isinstance(error, Fault) else None
    error = fault and fault.__cause__ or error
    # A library often raises an ImportError of its own in place of the one that it met.
    chain = [error]
    while isinstance(chain[-1], ImportError) and chain[-1].__context__ not in (None, *chain):
        chain.append(chain[-1].__context__ or error)
    imports = [one for one in chain if isinstance(one, ImportError) and one.name]
    absent = [one.name or "" for one in imports if isinstance(one, ModuleNotFoundError)]

    cause = "other"
    if error is fault:
        cause = "handler"
    elif isinstance(error, SyntaxError) and is_shipped(error.filename):
        cause = "syntax"
    elif any(".so" in os.path.basename(one.path or "") for one in imports):
        cause = "native"
    elif imports:
        cause = "module"
    elif isinstance(error, OSError) and "cannot open shared object file" in str(error):
        cause = "native"

    # Distributions leave parts of the standard library out, and Lambda's Python has them.
    standard = getattr(sys, "stdlib_module_names", ("distutils", "ensurepip", "lib2to3"))
    last_file = traceback.extract_tb(error.__traceback__)[-1].filename
    added = [str(path) for path in sys.path if path not in paths_before]
    installed = installed_files()
    frames = [] if cause == "other" else shipped_frames(error)
    return {
        "cause": cause,
        "modules": absent,
        "standard": any(name in standard for name in absent)
        or (bool(absent) and last_file.startswith(STANDARD_LIBRARY)),
        "messages": [str(one) for one in chain],
        "steps": [step_at(frame, frame.filename not in installed) for frame in frames],
        "mentions_handler": bool(fault and fault.is_mentioned),
        "unset": [name for name, reader in unset_variables if reader not in installed],
        "unset_in_dependencies": [name for name, reader in unset_variables if reader in installed],
        "sdk_calls": sdk_calls,
        "searched": [path for path in added if not is_shipped(path)],
    }


def context(headers: dict[str, str]) -> SimpleNamespace:
    deadline = int(headers["lambda-runtime-deadline-ms"])
    return SimpleNamespace(
        aws_request_id=headers["lambda-runtime-aws-request-id"],
        invoked_function_arn=headers["lambda-runtime-invoked-function-arn"],
        function_name=os.getenv("AWS_LAMBDA_FUNCTION_NAME"),
        function_version=os.getenv("AWS_LAMBDA_FUNCTION_VERSION"),
        memory_limit_in_mb=os.getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"),
        log_group_name=os.getenv("AWS_LAMBDA_LOG_GROUP_NAME"),
        log_stream_name=os.getenv("AWS_LAMBDA_LOG_STREAM_NAME"),
        identity=SimpleNamespace(cognito_identity_id=None, cognito_identity_pool_id=None),
        client_context=None,
        tenant_id=None,
        get_remaining_time_in_millis=lambda: max(0, deadline - int(time.time() * 1000)),
        log=sys.stdout.write,
    )


def encode(response: object) -> bytes:
    def number(value: object) -> int | float:
        if not isinstance(value, decimal.Decimal):
            raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
        return int(value) if str(value).lstrip("-").isdigit() else float(value)

    if isinstance(response, bytes):
        return response
    try:
        escaped = sys.version_info[:2] < (3, 12)
        return json.dumps(response, default=number, ensure_ascii=escaped).encode()
    except (TypeError, ValueError) as error:
        raise Fault("MarshalError", f"Unable to marshal response: {error}") from None


def run_program(arguments: list[str]) -> None:
    """Does what `python` does with these arguments, and notes the variables that it lacks."""
    while arguments[:1] in (["-u"], ["-B"]):
        arguments = arguments[1:]
    os.environ.__class__ = WatchedEnvironment
    if arguments[:1] == ["-m"]:
        sys.argv, name = arguments[1:], arguments[1]
        if not importlib.util.find_spec(name):
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    elif arguments and not arguments[0].startswith("-"):
        sys.argv, file = arguments, os.path.abspath(arguments[0])
        if not os.path.exists(file):
            raise ModuleNotFoundError(f"No file named '{file}'", name=file)
        sys.path.insert(0, os.path.dirname(file))
        runpy.run_path(file, run_name="__main__")
    else:
        os.execv(sys.executable, [sys.executable, "-SB", *arguments])


def load_failure(error: BaseException, paths_before: list[str]) -> bytes:
    return json.dumps({**describe(error), "diagnosis": diagnose(error, paths_before)}).encode()


def main() -> None:
    set_up()
    paths_before = list(sys.path)
    error_file = os.environ.get("LAMBDASEAL_ERROR_FILE")
    try:
        if error_file:
            return run_program(sys.argv[1:])
        handler = load(os.environ["_HANDLER"])
    except Exception as error:
        if not error_file:
            request("POST", "init/error", load_failure(error, paths_before))
            return
        with open(error_file, "wb") as file:
            file.write(load_failure(error, paths_before))
        sys.exit(1)
    headers, event = request("GET", "invocation/next")
    os.environ["_X_AMZN_TRACE_ID"] = headers["lambda-runtime-trace-id"]
    invocation = f"invocation/{headers['lambda-runtime-aws-request-id']}"
    try:
        response = encode(handler(json.loads(event), context(headers)))  # ty: ignore[call-non-callable]
    except Exception as error:
        report = {**describe(error), "diagnosis": {"sdk_calls": sdk_calls}}
        request("POST", f"{invocation}/error", json.dumps(report).encode())
    else:
        request("POST", f"{invocation}/response", response)


main()
