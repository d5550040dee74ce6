//! A team's repository, with the steps that its workflows take.

use serde_json::Value;

use crate::rig::{self, Aws};
use crate::support::github::FakeGitHub;
use crate::support::sandbox::{Run, Sandbox};

pub const BUCKET: &str = "artifacts";
pub const STATE_KEY: &str = "prod.tfstate";

pub const CONFIG: &str = r#"
bucket = "artifacts"

[defaults]
runtime = "python3.13"
handler = "app.handler"

[functions.orders]
source = "orders"

[functions.billing]
source = "billing"

[stacks.prod]
dir = "infra"
"#;

/// Stands in for the functions where AWS is not the point: it plans in a tenth of the time.
pub const STAND_INS: &str = r#"
resource "terraform_data" "function" {
  for_each = var.lambda_artifacts
  input    = each.value.key
}
"#;

pub struct Team {
    pub aws: Aws,
    pub github: FakeGitHub,
    pub repo: Sandbox,
}

impl Team {
    pub async fn new(terraform: &str) -> Self {
        let aws = rig::moto();
        aws.create_bucket(BUCKET);
        let mut repo = aws.sandbox();
        repo.set("LAMBDASEAL_TOOL", "terraform");
        repo.write("lambdaseal.toml", CONFIG);
        repo.write(".gitignore", ".terraform*\n.terragrunt-cache\ntfplan\n");
        repo.write("infra/backend.tf", rig::backend(BUCKET, STATE_KEY));
        repo.write("infra/variables.tf", "variable \"lambda_artifacts\" {}\n");
        repo.write("infra/main.tf", terraform);
        let github = FakeGitHub::start().await;
        let team = Self { aws, github, repo };
        team.code("orders", 1);
        team.code("billing", 1);
        team
    }

    /// With its first pull request merged and applied.
    pub async fn deployed(terraform: &str) -> Self {
        let mut team = Self::new(terraform).await;
        team.ship();
        team
    }

    pub fn code(&self, function: &str, version: u32) {
        let code = format!("def handler(event, context):\n    return '{function} {version}'\n");
        self.repo.write(&format!("{function}/app.py"), code);
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.repo.read(path);
        assert!(text.contains(from), "no {from:?} in {path}");
        self.repo.write(path, text.replace(from, to));
    }

    /// Opens a pull request with the working tree, without planning it.
    pub fn open(&mut self) -> u64 {
        let pr = self.github.open_pull(&self.repo.commit());
        self.github.on_pull_request(&mut self.repo, pr);
        pr
    }

    /// Opens a pull request and plans it.
    #[track_caller]
    pub fn review(&mut self) -> u64 {
        let pr = self.open();
        self.repo.run(&["plan"]).success();
        pr
    }

    /// Merges it as the working tree now is, and starts the run for that push.
    pub fn merge(&mut self, pr: u64) -> String {
        let sha = self.repo.commit();
        self.github.merge_pull(pr, &sha);
        self.github.on_push(&mut self.repo, &sha);
        sha
    }

    /// Reviews, merges and applies the working tree. Returns the merge commit.
    #[track_caller]
    pub fn ship(&mut self) -> String {
        let pr = self.review();
        let sha = self.merge(pr);
        self.apply().success();
        sha
    }

    pub fn apply(&self) -> Run {
        self.repo.run(&["apply"])
    }

    pub fn by_hand(&mut self, args: &[&str]) -> Run {
        let sha = self.repo.commit();
        self.github.on_workflow_dispatch(&mut self.repo, &sha);
        self.repo.run(args)
    }

    /// Runs a commit's workflow again, in a checkout of that commit.
    pub fn rerun_at(&mut self, sha: &str) {
        self.repo.tool("git", &["checkout", "-q", sha, "--", "."]);
        self.github.on_push(&mut self.repo, sha);
    }

    pub fn plan_id(&self) -> String {
        self.repo.outputs()["plan-id"].clone()
    }

    /// Asserts that `apply` refuses, for this reason, and that the state stays as it was.
    #[track_caller]
    pub fn refuses(&self, reason: &str) -> Run {
        let before = self.state_text();
        let run = self.apply().exits(3).says(reason);
        assert_eq!(self.state_text(), before);
        run
    }

    fn state_text(&self) -> Option<Vec<u8>> {
        let exists = self.aws.keys(BUCKET).iter().any(|key| key == STATE_KEY);
        exists.then(|| self.aws.get(BUCKET, STATE_KEY))
    }

    /// The attributes of each instance of the resources with this name.
    pub fn instances(&self, name: &str) -> Vec<Value> {
        let state: Value = serde_json::from_slice(&self.state_text().unwrap()).unwrap();
        let resources = state["resources"].as_array().unwrap().iter();
        let named = resources.filter(|resource| resource["name"] == name);
        let instances = named.flat_map(|resource| resource["instances"].as_array().unwrap());
        instances
            .map(|instance| instance["attributes"].clone())
            .collect()
    }

    /// The key that a stand-in function has in the state.
    pub fn deployed_key(&self, function: &str) -> String {
        let instances = self.instances("function");
        let mut keys = instances
            .iter()
            .filter_map(|one| one["input"]["value"].as_str());
        keys.find(|key| key.starts_with(function))
            .unwrap()
            .to_owned()
    }

    /// What the last command handed to Terraform for a function.
    pub fn artifact(&self, function: &str, field: &str) -> String {
        let file = self.repo.read(".lambdaseal/artifacts.tfvars.json");
        let all: Value = serde_json::from_str(&file).unwrap();
        all["lambda_artifacts"][function][field]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

/// The id in the `apply --plan-id` command that a run printed.
#[track_caller]
pub fn offered_id(run: &Run) -> String {
    let log = run.log();
    let (_, rest) = log.rsplit_once("apply --plan-id ").expect(&log);
    rest[..64].to_owned()
}
