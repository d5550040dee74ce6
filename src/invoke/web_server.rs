//! Functions whose handler is a script that starts a web server, as with the Lambda Web Adapter.
//!
//! The adapter is a layer that runs the script and waits for an answer to `GET /`. The start check
//! does the same, without the adapter.

use std::collections::BTreeMap;
use std::io::Read as _;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;

use super::InvokeRuntime;
use super::job::FunctionFolders;
use crate::error::{Context as _, Result};

/// Where a loader that the script has started leaves its error. It cannot end the run through the
/// Runtime API, because the script may go on without it.
pub const ERROR_FILE: &str = "/tmp/.lambdaseal-error.json";
/// The adapter's default.
const PORT: &str = "8080";
const POLL: Duration = Duration::from_millis(10);

/// The command that runs a script of the zip, which is at `file` on this machine.
pub fn command(handler: &str, file: &Path) -> Result<Vec<PathBuf>> {
    let mut start = Vec::new();
    fs_err::File::open(file)?.take(64).read_to_end(&mut start)?;
    let first_line = start
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let script = FunctionFolders::on_lambda().task.join(handler);
    // Lambda's `sh` is bash, and this machine's may know less.
    if first_line.ends_with(b"/sh") || first_line.ends_with(b" sh") {
        return Ok(vec!["/bin/bash".into(), script]);
    }
    let exec = ["/bin/bash", "-c", r#"exec -- "$0""#].map(PathBuf::from);
    Ok(exec.into_iter().chain([script]).collect())
}

/// The variables that a script gets on top of a handler's, unless `env` sets them.
///
/// Its `python`, `node` or `ruby` is `interpreter`, a command line for the runtime's version that
/// sees none of this machine's packages. Those commands are written to a new folder in `loaders`.
pub fn variables(
    runtime: InvokeRuntime,
    interpreter: &[PathBuf],
    loaders: &Path,
) -> Result<BTreeMap<String, String>> {
    let (names, arguments) = match runtime {
        InvokeRuntime::Python(major, minor) => (
            format!("python python{major} python{major}.{minor}"),
            "/var/runtime/loader.py /opt",
        ),
        InvokeRuntime::Node(_) => ("node".to_owned(), "--import=/var/runtime/loader.mjs"),
        _ => ("ruby".to_owned(), ""),
    };
    let words: Vec<_> = interpreter
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    let line = shlex::try_join(words.iter().map(AsRef::as_ref));
    let line = line.context(|| "cannot write the interpreter's command")?;
    let commands = tempfile::tempdir_in(loaders)?.keep();
    for name in names.split(' ') {
        let file = commands.join(name);
        fs_err::write(
            &file,
            format!("#!/bin/sh\nexec {line} {arguments} \"$@\"\n"),
        )?;
        fs_err::set_permissions(file, std::fs::Permissions::from_mode(0o755))?;
    }
    let folder = commands.file_name().unwrap_or_default().display();
    let path = format!("/var/runtime/{folder}:/usr/local/bin:/usr/bin:/bin:/opt/bin");
    let variables = [
        ("LAMBDASEAL_ERROR_FILE", ERROR_FILE),
        ("PATH", &path),
        ("PORT", PORT),
    ];
    Ok(variables
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into())
}

/// Returns once a server has answered a request, on any port but the Runtime API's. Terraform may
/// tell the adapter another port than its default.
///
/// Call it only in a network namespace of the function's own, where every port is the function's.
pub async fn wait_for_an_answer(api_port: u16) {
    let tables = [
        ("/proc/net/tcp", IpAddr::from(Ipv4Addr::LOCALHOST)),
        ("/proc/net/tcp6", IpAddr::from(Ipv6Addr::LOCALHOST)),
    ];
    loop {
        for (table, loopback) in tables {
            // A kernel without IPv6 has no such table.
            let table = std::fs::read_to_string(table).unwrap_or_default();
            for port in listening_ports(&table).filter(|port| *port != api_port) {
                // Listening is not enough: gunicorn listens before it imports the application.
                if ask(SocketAddr::new(loopback, port)).await.is_ok() {
                    return;
                }
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn ask(server: SocketAddr) -> std::io::Result<u8> {
    let mut stream = TcpStream::connect(server).await?;
    let request = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    stream.write_all(request.as_bytes()).await?;
    stream.read_u8().await
}

/// Reads lines such as `0: 0100007F:1F90 00000000:0000 0A`, where state `0A` means listening.
fn listening_ports(table: &str) -> impl Iterator<Item = u16> {
    table.lines().filter_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, address, _, "0A", ..] = fields[..] else {
            return None;
        };
        u16::from_str_radix(address.rsplit(':').next()?, 16).ok()
    })
}
