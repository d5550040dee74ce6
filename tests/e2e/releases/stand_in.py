"""Stands in front of moto, and keeps the rules of Lambda and CloudWatch that moto does not.

It checks an alias's weights and revision, runs the real zip, counts calls and errors by version,
and has a clock that gains a minute with each request to CloudWatch. A test steers it through
`control.json` in its folder, and reads what happened from `events`.
"""

import base64
import datetime
import email.utils
import http.client
import json
import re
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import cbor2

PORT, MOTO, FOLDER = int(sys.argv[1]), urlsplit(sys.argv[2]).netloc, Path(sys.argv[3])
SIGNED = "AWS4-HMAC-SHA256 Credential=testing/20270101/us-east-1/{}/aws4_request, Signature=0"
FUNCTION = r"/\d{4}-\d\d-\d\d/functions/(?:arn:[^/]*:function:)?([^/]+)"
RUNNER = """
import json, sys, traceback
sys.path.insert(0, sys.argv[1])
answers = []
for event in json.load(sys.stdin):
    try:
        answers.append([False, __import__("app").handler(event, None)])
    except Exception as error:
        traceback.print_exc(file=sys.stdout)
        answers.append([True, {"errorMessage": str(error), "errorType": type(error).__name__}])
json.dump(answers, sys.stderr)
"""

lock = threading.RLock()
minutes_ahead = 0
revisions = {}
# By function, alias, version, metric and minute.
metrics = Counter()
matches = Counter()


class Refusal(Exception):
    pass


def control():
    return json.loads((FOLDER / "control.json").read_text())


def note(line):
    with (FOLDER / "events").open("a") as events:
        events.write(line + "\n")


def now():
    return time.time() + 60 * minutes_ahead


def moto(method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(MOTO)
    connection.request(method, path, body, headers or {"Authorization": SIGNED.format("lambda")})
    reply = connection.getresponse()
    return reply.status, dict(reply.getheaders()), reply.read()


def read(function, rest):
    status, _, body = moto("GET", f"/2015-03-31/functions/{function}/{rest}")
    if status >= 300:
        raise Refusal(404, "ResourceNotFoundException")
    return json.loads(body)


def version_of(function, version):
    return read(function, f"configuration?Qualifier={version}")


def weights_of(alias):
    return (alias.get("RoutingConfig") or {}).get("AdditionalVersionWeights") or {}


def run(function, version, events):
    """Gives the version's own zip these events, and returns its answers and its log."""
    settings = version_of(function, version)
    digest = base64.b64decode(settings["CodeSha256"]).hex()
    zipped = FOLDER / f"{digest}.zip"
    if not zipped.exists():
        signed = {"Authorization": SIGNED.format("s3")}
        zipped.write_bytes(moto("GET", f"/artifacts/{function}/{digest}.zip", None, signed)[2])
    done = subprocess.run(
        [sys.executable, "-IS", "-c", RUNNER, zipped],
        input=json.dumps(events).encode(),
        env=(settings.get("Environment") or {}).get("Variables") or {},
        capture_output=True,
        check=True,
    )
    return json.loads(done.stderr), done.stdout


def pass_a_minute():
    """Sends each alias a minute of traffic, shared out by its weights."""
    global minutes_ahead
    calls, minute = control().get("calls_a_minute", 0), int(now() // 60)
    for function, name in list(revisions) if calls else []:
        aliases = {alias["Name"]: alias for alias in read(function, "aliases")["Aliases"]}
        # A deleted alias gets no traffic.
        if not (alias := aliases.get(name)):
            continue
        shares = {version: round(calls * weight) for version, weight in weights_of(alias).items()}
        shares[alias["FunctionVersion"]] = calls - sum(shares.values())
        for version, share in shares.items():
            answers, _ = run(function, version, [{"order": number} for number in range(share)])
            metrics[function, name, version, "Invocations", minute] += share
            metrics[function, name, version, "Errors", minute] += sum(bad for bad, _ in answers)
    minutes_ahead += 1


def metric_data(request):
    start, newest = request["StartTime"].timestamp() // 60, now() // 60 - control().get("late", 0)
    results = []
    for query in request["MetricDataQueries"]:
        metric = query["MetricStat"]["Metric"]
        named = {dimension["Name"]: dimension["Value"] for dimension in metric["Dimensions"]}
        wanted = (*named["Resource"].split(":"), named["ExecutedVersion"], metric["MetricName"])
        points = [
            (datetime.datetime.fromtimestamp(key[4] * 60, datetime.UTC), float(value))
            for key, value in sorted(metrics.items(), reverse=True)
            if key[:4] == wanted and key[0] == named["FunctionName"] and start <= key[4] < newest
        ]
        times, values = [time for time, _ in points], [value for _, value in points]
        results.append(
            {"Id": query["Id"], "StatusCode": "Complete", "Timestamps": times, "Values": values}
        )
    return {"MetricDataResults": results}


def alarms(described):
    """Sets the states of the alarms that moto has, which never evaluates one."""
    red = control().get("red", False)
    if red == "on errors":
        red = any(count for key, count in metrics.items() if key[3] == "Errors")
    return {
        "MetricAlarms": [
            {"AlarmName": alarm["AlarmName"], "StateValue": "ALARM" if red else "OK"}
            for alarm in described.get("MetricAlarms", [])
        ]
    }


def update_alias(function, name, wanted):
    if wanted.get("RevisionId", revisions[function, name]) != revisions[function, name]:
        raise Refusal(412, "PreconditionFailedException")
    old = read(function, f"aliases/{name}")
    primary = wanted.setdefault("FunctionVersion", old["FunctionVersion"])
    weights = weights_of(wanted if "RoutingConfig" in wanted else old)
    roles = {version_of(function, version)["Role"] for version in [primary, *weights]}
    is_published = all(version.isdigit() for version in [primary, *weights])
    in_range = all(0 <= weight <= 1 for weight in weights.values())
    if weights and not (len(weights) == len(roles) == 1 and is_published and in_range):
        raise Refusal(400, "InvalidParameterValueException")
    if primary in weights:
        raise Refusal(400, "InvalidParameterValueException")
    wanted["RoutingConfig"] = {"AdditionalVersionWeights": weights}
    moto("PUT", f"/2015-03-31/functions/{function}/aliases/{name}", json.dumps(wanted))
    revisions[function, name] = str(uuid.uuid4())
    note(" ".join(["routed", primary, *(f"{key}={value}" for key, value in weights.items())]))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.fault()
        try:
            if fault == "deny":
                raise Refusal(403, "AccessDeniedException")
            if fault == "stall before":
                return self.stall()
            if isinstance(fault, dict):
                update_alias("orders", "live", fault)
            status, headers, reply = self.answer(body)
        except Refusal as refusal:
            status, code = refusal.args
            headers, reply = {"x-amzn-ErrorType": code}, json.dumps({"message": code}).encode()
            if "/operation/" in self.path:
                headers = {"smithy-protocol": "rpc-v2-cbor"}
                reply = cbor2.dumps({"__type": code, "message": code})
        self.close_connection = True
        if fault == "stall after":
            return self.stall()
        if fault == "lose reply":
            return None
        headers = {name.lower(): value for name, value in headers.items()}
        headers["connection"] = "close"
        if self.command != "HEAD":
            headers["content-length"] = str(len(reply))
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(reply)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def fault(self):
        """What the test wants done to this request: to the nth that matches, or else to all."""
        rule = control().get("fault")
        if not rule or not re.search(rule["on"], f"{self.command} {unquote(self.path)}"):
            return None
        with lock:
            matches[rule["id"]] += 1
            count = matches[rule["id"]]
        is_due = count >= rule["nth"] if rule["do"] == "deny" else count == rule["nth"]
        return rule["do"] if is_due else None

    def stall(self):
        note("stalled")
        self.close_connection = True
        self.rfile.read()

    def forward(self, body):
        # moto lists nothing for a function that is named by its ARN.
        path = re.sub(r"/functions/arn%3A[^/]*%3Afunction%3A", "/functions/", self.path)
        return moto(self.command, path, body, dict(self.headers))

    def answer(self, body):
        path, query = unquote(urlsplit(self.path).path), parse_qs(urlsplit(self.path).query)
        is_ours = "aws-sdk-rust" in self.headers.get("User-Agent", "")
        if is_ours and "/operation/" in path:
            return self.cloudwatch(path, body)
        if self.command == "HEAD" and "/clock-" in path:
            # So that a repair need not wait for a dead run's lease.
            return 200, {"Last-Modified": "Fri, 01 Jan 2100 00:00:00 GMT", "Content-Length": 0}, b""
        found = re.fullmatch(FUNCTION + r"(?:/([^/]+))?(?:/([^/]+))?", path)
        function, kind, name = found.groups() if found else (None, None, None)
        qualifier = query.get("Qualifier", ["$LATEST"])[0]
        if kind == "invocations":
            return self.invoke(function, qualifier, body)
        if kind == "policy" and self.command == "GET" and qualifier.isdigit():
            # In moto, all the versions of a function share one policy.
            if f':{qualifier}"' not in read(function, "policy")["Policy"]:
                raise Refusal(404, "ResourceNotFoundException")
        if kind == "provisioned-concurrency":
            return self.provisioned("List" in query)
        if kind == "aliases" and name and self.command in ("GET", "PUT"):
            with lock:
                read(function, f"aliases/{name}")
                revisions.setdefault((function, name), "first")
                if self.command == "PUT":
                    update_alias(function, name, json.loads(body))
                alias = read(function, f"aliases/{name}")
                return (
                    200,
                    {},
                    json.dumps(alias | {"RevisionId": revisions[function, name]}).encode(),
                )
        if function and not kind and self.command == "DELETE":
            for alias in read(function, "aliases")["Aliases"]:
                if qualifier in [alias["FunctionVersion"], *weights_of(alias)]:
                    raise Refusal(409, "ResourceConflictException")
        return self.forward(body)

    def cloudwatch(self, path, body):
        with lock:
            pass_a_minute()
            if path.endswith("GetMetricData"):
                reply = metric_data(cbor2.loads(body))
            else:
                reply = alarms(cbor2.loads(self.forward(body)[2]))
        headers = {"smithy-protocol": "rpc-v2-cbor", "Content-Type": "application/cbor"}
        headers["Date"] = email.utils.formatdate(now(), usegmt=True)
        return 200, headers, cbor2.dumps(reply, datetime_as_timestamp=True)

    def invoke(self, function, version, body):
        if self.headers.get("X-Amz-Invocation-Type") == "DryRun":
            version_of(function, version)
            return 204, {}, b""
        note(f"invoked {version}")
        [(has_failed, answer)], log = run(function, version, [json.loads(body)])
        headers = {"X-Amz-Log-Result": base64.b64encode(log[-4096:]).decode()}
        if has_failed:
            headers["X-Amz-Function-Error"] = "Unhandled"
        return 200, headers, json.dumps(answer).encode()

    def provisioned(self, is_list):
        status = control().get("provisioned")
        if is_list:
            return 200, {}, b'{"ProvisionedConcurrencyConfigs": []}'
        if not status:
            raise Refusal(404, "ProvisionedConcurrencyConfigNotFoundException")
        return 200, {}, json.dumps({"Status": status}).encode()


server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
print(f"http://127.0.0.1:{PORT}", flush=True)
server.serve_forever()
