//! A server process that listens on loopback and ends with its test.

use std::fs::File;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Server {
    child: Child,
    dir: TempDir,
    pub endpoint: String,
}

impl Server {
    /// Runs the command made for a port and a folder, until its log shows the endpoint.
    pub fn start(command: impl Fn(u16, &Path) -> Command) -> Self {
        let mut log = String::new();
        // Another process can take the port between our finding it and the server binding it.
        for _ in 0..3 {
            let mut server = Self::spawn(&command);
            if server.becomes_ready() {
                return server;
            }
            log = server.log();
        }
        panic!("the server did not start:\n{log}");
    }

    fn spawn(command: impl Fn(u16, &Path) -> Command) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
        let port = free.unwrap().port();
        let dir = TempDir::new().unwrap();
        let log = File::create(dir.path().join("log")).unwrap();
        let child = command(port, dir.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        Self {
            child,
            dir,
            endpoint: format!("http://127.0.0.1:{port}"),
        }
    }

    fn becomes_ready(&mut self) -> bool {
        let start = Instant::now();
        while self.child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
            if self.log().contains(&self.endpoint) {
                return true;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        false
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.dir.path().join("log")).unwrap()).into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
