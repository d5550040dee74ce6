//! Releases, with the AWS provider, against a stand-in for the parts of Lambda and CloudWatch that moto
//! lacks. The project is `examples/release`.

mod checks;
mod interruptions;
mod lifecycle;
mod plans;
mod unchecked;

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::gate::team::{BUCKET, STATE_KEY, Team};
use crate::rig::{self, Server};
use crate::support::sandbox::{Run, binary, project_root};

const CONFIG: &str = "lambdaseal.toml";
const MAIN: &str = "infra/main.tf";
const CANARY: &str = "canary = { percent = 10, minutes = 5 }";
const ALARMS: &str = r#"alarms = ["orders-5xx"]"#;
const ALIAS_WRITE: &str = "^PUT .*/aliases/";

/// Handlers, as the first line of their bodies.
const GOOD: &str = "pass";
const ALWAYS_FAILS: &str = "raise ValueError('always')";
const FAILS_A_FIFTH: &str = "assert event['order'] == 'smoke-test' or event['order'] % 5";

struct Shop {
    team: Team,
    _stand_in: Server,
    folder: TempDir,
    control: Value,
    edits: u32,
}

impl Shop {
    /// The example, not yet deployed, with a thousand calls a minute.
    async fn new() -> Self {
        let (mut team, folder) = (Team::new("").await, TempDir::new().unwrap());
        team.repo.copy("examples/release", ".");
        team.repo.write("infra/variables.tf", rig::PROVIDER);
        team.repo
            .write("infra/backend.tf", rig::backend(BUCKET, STATE_KEY));
        team.edit(CONFIG, "handler = ", "start_check = false\nhandler = ");
        let stand_in = Server::start(|port, _| {
            let mut python = Command::new(rig::installed("moto/bin/python"));
            python
                .env_clear()
                .arg(project_root().join("tests/e2e/releases/stand_in.py"));
            python
                .args([&port.to_string(), team.aws.endpoint()])
                .arg(folder.path());
            python
        });
        team.repo.set("AWS_ENDPOINT_URL", &stand_in.endpoint);
        // A release looks once a heartbeat, which is an eighth of this.
        team.repo.set("LAMBDASEAL_LEASE_SECONDS", "10");
        let mut shop = Self {
            team,
            _stand_in: stand_in,
            folder,
            control: json!({}),
            edits: 0,
        };
        shop.set("calls_a_minute", json!(1000));
        shop.events();
        shop
    }

    /// With version 1 deployed.
    async fn deployed() -> Self {
        let mut shop = Self::new().await;
        shop.team.ship();
        assert_eq!(shop.events(), ["invoked 1"]);
        shop
    }

    fn set(&mut self, key: &str, value: Value) {
        self.control[key] = value;
        let new = self.folder.path().join("new");
        std::fs::write(&new, self.control.to_string()).unwrap();
        std::fs::rename(new, self.folder.path().join("control.json")).unwrap();
    }

    /// Does something to the nth request that matches. A denial lasts from then on.
    fn fault(&mut self, on: &str, nth: u32, action: Value) {
        self.edits += 1;
        self.set(
            "fault",
            json!({"id": self.edits, "on": on, "nth": nth, "do": action}),
        );
    }

    /// The smoke events and alias writes since this was last called.
    fn events(&self) -> Vec<String> {
        let path = self.folder.path().join("events");
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        std::fs::write(path, "").unwrap();
        text.lines().map(str::to_owned).collect()
    }

    /// Gives the function new code, and returns its number, which the handler answers with.
    fn code(&mut self, first_line: &str) -> u32 {
        self.edits += 1;
        let code = format!(
            "def handler(event, context):\n    {first_line}\n    return {}\n",
            self.edits
        );
        self.team.repo.write("orders/app.py", code);
        self.edits
    }

    /// Reviews and merges the working tree. Returns its pull request.
    #[track_caller]
    fn merged(&mut self) -> u64 {
        let pr = self.team.review();
        self.team.merge(pr);
        pr
    }

    #[track_caller]
    fn ship(&mut self, first_line: &str) -> (u64, Run) {
        self.code(first_line);
        (self.merged(), self.team.apply())
    }

    /// The alias as moto has it, such as `1` or `1 2=0.1`.
    fn alias(&self) -> String {
        let lambda = aws_sdk_lambda::Client::new(&self.team.aws.config());
        let alias = rig::block_on(
            lambda
                .get_alias()
                .function_name("orders")
                .name("live")
                .send(),
        )
        .unwrap();
        let weights = alias
            .routing_config
            .and_then(|routing| routing.additional_version_weights);
        let weights = weights
            .into_iter()
            .flatten()
            .map(|(version, weight)| format!(" {version}={weight}"));
        alias.function_version.into_iter().chain(weights).collect()
    }

    /// Asserts that Terraform itself, with the code that it was last given, has nothing to do.
    #[track_caller]
    fn plan_is_empty(&self) {
        let artifacts = "-var-file=../.lambdaseal/artifacts.tfvars.json";
        self.team.repo.tool(
            "terraform",
            &["-chdir=infra", "plan", "-detailed-exitcode", artifacts],
        );
    }

    /// Plans with these arguments, and applies that plan by its id.
    #[track_caller]
    fn plan_and_apply(&mut self, args: &[&str]) -> Run {
        let head = self.team.repo.tool("git", &["rev-parse", "HEAD"]).stdout;
        self.team
            .github
            .on_workflow_dispatch(&mut self.team.repo, head.trim());
        self.team.repo.run(&[&["plan"], args].concat()).success();
        let id = self.team.plan_id();
        self.team.repo.run(&["apply", "--plan-id", &id])
    }

    /// Starts an apply, and returns once the stand-in has stalled one of its requests.
    #[track_caller]
    fn stalled_apply(&self) -> Child {
        let mut command = self.team.repo.program(binary());
        let mut apply = command
            .arg("apply")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (path, started) = (self.folder.path().join("events"), Instant::now());
        while !std::fs::read_to_string(&path).unwrap().contains("stalled") {
            if apply.try_wait().unwrap().is_some() || started.elapsed() > Duration::from_secs(300) {
                apply.kill().unwrap();
                panic!(
                    "nothing stalled:\n{}",
                    Run::from(apply.wait_with_output().unwrap()).log()
                );
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        self.events();
        apply
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}
