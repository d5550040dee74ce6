//! AWS's own runtime clients, behind its emulator of Lambda.

use std::io::{Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::rig::installed;
use crate::support::sandbox::Sandbox;

/// Invokes the function that is unzipped in `root/task`, with its layers in `root/opt`, and with
/// the AWS SDK present as it is on Lambda, as is any Python package in `root/runtime`.
/// Returns the response, or else what came in its place.
pub fn invoke(sandbox: &Sandbox, root: &Path, runtime: &str, handler: &str) -> Value {
    let clients = installed("runtime-clients/clients");
    let (task, layers) = (root.join("task"), root.join("opt"));
    let paths = |paths: &[&Path]| std::env::join_paths(paths).unwrap();
    let [front, back] = [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|free| free.local_addr().unwrap().to_string());
    let mut emulator = sandbox.program(installed("runtime-clients/bin/aws-lambda-rie"));
    // Without both addresses it listens on every interface.
    emulator.args(["--runtime-interface-emulator-address", &front]);
    emulator.args(["--runtime-api-address", &back]);
    emulator.current_dir(&task).env("LAMBDA_TASK_ROOT", &task);
    emulator.env("AWS_EXECUTION_ENV", format!("AWS_Lambda_{runtime}"));
    emulator
        .env("AWS_DEFAULT_REGION", "us-east-1")
        .env("TABLE", "orders");
    let prefix = |own| {
        installed(if own {
            "runtime-clients/bin"
        } else {
            "tools/bin"
        })
    };
    if runtime.starts_with("python") {
        let (client, sdk) = (clients.join(runtime), clients.join("boto3"));
        emulator.env(
            "PYTHONPATH",
            paths(&[
                &task,
                &layers.join("python"),
                &client,
                &sdk,
                &root.join("runtime"),
            ]),
        );
        emulator.arg(prefix(runtime == "python3.13").join(runtime));
        emulator.args(["-SB", "-m", "awslambdaric", handler]);
    } else if runtime.starts_with("nodejs") {
        // Lambda's Node also uses NODE_PATH for `import`. Others need the folder to be above.
        let sdk = installed("runtime-clients/clients/aws-sdk/node_modules");
        std::os::unix::fs::symlink(sdk, root.join("node_modules")).unwrap();
        emulator.env("NODE_PATH", layers.join("nodejs/node_modules"));
        emulator.env(
            "NODE_OPTIONS",
            "--no-experimental-require-module --no-experimental-detect-module",
        );
        let is_22 = runtime == "nodejs22.x";
        let client = if is_22 {
            "ric22/bin/index.mjs"
        } else {
            "ric24/index.mjs"
        };
        emulator.arg(prefix(is_22).join("node"));
        emulator
            .arg(clients.join("node_modules").join(client))
            .arg(handler);
    } else {
        emulator.arg(task.join("bootstrap"));
    }
    let log = std::fs::File::create(root.join("emulator.log")).unwrap();
    let mut emulator = emulator
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let reply = post(&front);
    kill(Pid::from_raw(emulator.id() as i32), Signal::SIGTERM).unwrap();
    emulator.wait().unwrap();
    let reply = reply.unwrap();
    let (_, body) = reply.split_once("\r\n\r\n").unwrap();
    let log = || {
        std::fs::read_to_string(root.join("emulator.log"))
            .unwrap()
            .into()
    };
    serde_json::from_str(body).unwrap_or_else(|_| log())
}

fn post(address: &str) -> std::io::Result<String> {
    let start = Instant::now();
    let mut stream = loop {
        match TcpStream::connect(address) {
            Err(_) if start.elapsed().as_secs() < 120 => {
                std::thread::sleep(Duration::from_millis(20))
            }
            connected => break connected?,
        }
    };
    let path = "/2015-03-31/functions/function/invocations";
    write!(
        stream,
        "POST {path} HTTP/1.0\r\nContent-Length: 2\r\n\r\n{{}}"
    )?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).map(|_| reply)
}
