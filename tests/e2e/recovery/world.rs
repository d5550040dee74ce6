//! One stack, with moto behind a proxy, and applies that a test can interrupt.

use std::fs::File;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::proxy::{Fate, Proxy};
use crate::rig::{self, Aws};
use crate::support::sandbox::{Run, Sandbox, binary};

pub const STATE_WRITE: &str = "PUT /state/prod?";
pub const LOCK_WRITE: &str = "PUT /state/prod.tflock";
pub const UNLOCK: &str = "DELETE /state/prod.tflock";
pub const JOURNAL_WRITE: &str = "PUT /artifacts/_runs/";
pub const PERSIST_INTERVAL: &str = "TF_STATE_PERSIST_INTERVAL";

/// Creates `first`, then stays in the create of `slow` until the file `go` exists.
pub const SLOW: &str = r#"
variable "outside" {}
resource "terraform_data" "first" {}
resource "terraform_data" "slow" {
  input = terraform_data.first.id
  provisioner "local-exec" {
    command = "cd ${var.outside}; echo $PPID $$ > p; mv p pids; until [ -f go ]; do sleep 0.2; done"
  }
}
"#;

pub struct World {
    pub aws: Aws,
    pub proxy: Proxy,
    pub sandbox: Sandbox,
}

impl World {
    /// A stack named `prod` in `infra`, with its state in S3 and no functions.
    pub fn new(resources: &str) -> Self {
        let aws = rig::moto();
        aws.create_bucket("state");
        aws.create_bucket("artifacts");
        let (proxy, mut sandbox) = (Proxy::start(aws.endpoint()), aws.sandbox());
        sandbox.set("AWS_ENDPOINT_URL", &proxy.endpoint);
        // S3 Control puts the account in front of the host. This keeps that call on loopback.
        sandbox
            .set("HTTP_PROXY", &proxy.endpoint)
            .set("NO_PROXY", "127.0.0.1/32");
        // Long enough that a busy machine does not cost a run its lease.
        sandbox.set("LAMBDASEAL_LEASE_SECONDS", "40");
        // State is written at the end alone, however slowly the apply goes.
        sandbox.set(PERSIST_INTERVAL, "3600");
        sandbox.set("TF_VAR_outside", sandbox.outside("").display());
        sandbox.write("infra/backend.tf", rig::backend("state", "prod"));
        sandbox.write("infra/main.tf", resources);
        let world = Self {
            aws,
            proxy,
            sandbox,
        };
        world.configure("");
        world
    }

    pub fn configure(&self, functions: &str) {
        let stack = "bucket = \"artifacts\"\n[stacks.prod]\ndir = \"infra\"\n";
        self.sandbox
            .write("lambdaseal.toml", format!("{stack}{functions}"));
    }

    /// For a test that waits for a lease to run out.
    pub fn with_short_lease(mut self) -> Self {
        self.sandbox.set("LAMBDASEAL_LEASE_SECONDS", "16");
        self
    }

    /// Like [`Proxy::rule`], from the moment that an apply has written its intent.
    pub fn during_apply(&self, mut rule: impl FnMut(&str) -> Fate + Send + 'static) {
        let mut begun = false;
        self.proxy.rule(move |head| {
            begun |= head.starts_with(JOURNAL_WRITE);
            if begun { rule(head) } else { Fate::Pass }
        });
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.sandbox.run(args)
    }

    /// Returns the plan's id.
    pub fn plan(&self) -> String {
        let planned = self.run(&["plan", "--json"]).success().json();
        planned["plan_id"].as_str().unwrap().to_owned()
    }

    pub fn apply(&self, plan: &str) -> Run {
        self.run(&["apply", "--plan-id", plan])
    }

    pub fn terraform(&self, args: &[&str]) -> Run {
        Run::of(
            self.sandbox
                .program("terraform")
                .arg("-chdir=infra")
                .args(args),
        )
    }

    pub fn start(&self, args: &[&str]) -> Running {
        let log = self.sandbox.outside(&format!("log-{}", fastrand::u64(..)));
        let file = File::create(&log).unwrap();
        let mut command = self.sandbox.program(binary());
        command
            .args(args)
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        Running {
            child: command.spawn().unwrap(),
            log,
        }
    }

    pub fn start_apply(&self, plan: &str) -> Running {
        self.start(&["apply", "--plan-id", plan])
    }

    /// Starts an apply of [`SLOW`], and returns once it is in the middle of its second create.
    pub fn start_slow_apply(&self, plan: &str) -> Running {
        let mut apply = self.start_apply(plan);
        apply.until(|| self.sandbox.outside("pids").exists());
        apply
    }

    pub fn let_slow_finish(&self) {
        std::fs::write(self.sandbox.outside("go"), "").unwrap();
    }

    /// Whether the Terraform that runs [`SLOW`], or its provisioner, is alive.
    pub fn slow_is_running(&self) -> bool {
        let pids = std::fs::read_to_string(self.sandbox.outside("pids")).unwrap();
        pids.split_whitespace().any(|pid| {
            let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
            stat.is_ok_and(|stat| !stat.contains(") Z "))
        })
    }

    pub fn is_locked(&self) -> bool {
        self.aws
            .keys("state")
            .iter()
            .any(|key| key.ends_with(".tflock"))
    }

    pub fn state(&self) -> Value {
        serde_json::from_slice(&self.aws.get("state", "prod")).unwrap()
    }

    /// All that is in the journals, but for copies of state.
    pub fn journal(&self) -> String {
        let keys = self.aws.keys("artifacts").into_iter();
        let keys = keys.filter(|key| key.starts_with("_runs/") && key.ends_with(".json"));
        let texts = keys.map(|key| String::from_utf8(self.aws.get("artifacts", &key)).unwrap());
        texts.collect()
    }
}

/// A lambdaseal in the background. It is killed when dropped.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    /// Waits for something that this process brings about.
    #[track_caller]
    pub fn until(&mut self, condition: impl Fn() -> bool) {
        eventually(|| self.has_ended() || condition());
        assert!(condition(), "it ended first:\n{}", self.log());
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// As the runner does: SIGINT, and SIGTERM after 7.5 s. Its kill, 2.5 s later, is left to the
    /// tests that kill, so that the outcome does not depend on the machine's speed.
    pub fn cancel(mut self) -> Run {
        self.signal(Signal::SIGINT);
        let sent = Instant::now();
        eventually(|| self.has_ended() || sent.elapsed() > Duration::from_millis(7500));
        if !self.has_ended() {
            self.signal(Signal::SIGTERM);
        }
        self.end()
    }

    pub fn kill(mut self) -> Run {
        self.child.kill().unwrap();
        self.end()
    }

    #[track_caller]
    pub fn end(mut self) -> Run {
        eventually(|| self.has_ended());
        let code = self.child.wait().unwrap().code();
        Run {
            code,
            stdout: String::new(),
            stderr: self.log(),
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(900),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Runs cases side by side, since each spends most of its time waiting. Fails if any does.
pub fn side_by_side<T: Sync + std::fmt::Debug>(cases: &[T], check: impl Fn(&T) + Sync) {
    let failed: Vec<_> = std::thread::scope(|scope| {
        let start = |case| {
            let (thread, check) = (
                std::thread::Builder::new().name(format!("{case:?}")),
                &check,
            );
            (
                case,
                thread.spawn_scoped(scope, move || check(case)).unwrap(),
            )
        };
        let threads: Vec<_> = cases.iter().map(start).collect();
        threads
            .into_iter()
            .filter_map(|(case, thread)| thread.join().err().map(|_| case))
            .collect()
    });
    assert!(failed.is_empty(), "failed: {failed:?}");
}
