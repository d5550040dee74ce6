//! `prune`, on a bucket filled in the stored formats, with a script in Terraform's place.

mod keeping;
mod plans;
mod refusing;

use std::os::unix::fs::PermissionsExt as _;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::s3::{FakeS3, sha256_hex};
use crate::support::sandbox::{Run, Sandbox};

const CONFIG: &str = r#"
bucket = "artifacts"
prefix = "team/"
[stacks.prod]
dir = "prod"
"#;

/// `state pull` prints the file `state`, and fails without it.
const TERRAFORM: &str = "#!/bin/sh\nif [ \"$1\" = state ]; then cat state; fi\n";

struct Scene {
    sandbox: Sandbox,
    s3: FakeS3,
}

fn days(number: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * number)
}

/// A zip's bytes are its label, such as `orders-1`.
fn key(label: &str) -> String {
    let (name, _) = label.split_once('-').unwrap();
    format!("team/{name}/{}.zip", sha256_hex(label))
}

fn artifacts(label: &str) -> Value {
    let (name, _) = label.split_once('-').unwrap();
    json!({name: {
        "kind": "function", "key": key(label), "sha256": sha256_hex(label), "architecture": "arm64",
        "placeholder": false, "pinned": false, "role": "deployed",
    }})
}

impl Scene {
    async fn new() -> Self {
        let s3 = FakeS3::start().await;
        let mut sandbox = Sandbox::new();
        sandbox.set_all(s3.env());
        sandbox
            .write("lambdaseal.toml", CONFIG)
            .write("bin/terraform", TERRAFORM);
        let executable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(sandbox.path("bin/terraform"), executable).unwrap();
        let path = format!("{}:{}", sandbox.path("bin").display(), sandbox.env["PATH"]);
        sandbox.set("PATH", path);
        let scene = Self { sandbox, s3 };
        scene.set_state("prod", &[("aws_iam_role", json!({}))]);
        scene
    }

    fn set_state(&self, stack: &str, resources: &[(&str, Value)]) {
        let resource = |(kind, attributes): &(&str, Value)| json!({"mode": "managed", "type": kind, "name": "x", "instances": [{"attributes": attributes}]});
        let resources = Value::from_iter(resources.iter().map(resource));
        let state = json!({"lineage": "l", "serial": 1, "resources": resources});
        self.sandbox
            .write(&format!("{stack}/state"), state.to_string());
    }

    fn put(&self, key: &str, bytes: impl Into<Vec<u8>>, age: i64) {
        self.s3.put(key, bytes);
        self.s3.edit(key, |object| object.modified -= days(age));
    }

    /// Stores zips that are past the grace period, each newer than the one before.
    fn old_zips(&self, labels: &[&str]) {
        for (index, label) in labels.iter().enumerate() {
            self.put(&key(label), *label, 5000 - index as i64);
        }
    }

    /// Adds an entry to a stack's history.
    fn history(&self, stack: &str, event: &str, plan_id: &str, label: &str, age: i64) {
        let number = self.s3.keys(&format!("team/_history/{stack}/")).len() + 1;
        let entry = json!({
            "version": 1, "event": event, "plan_id": plan_id,
            "time": Timestamp::now() - days(age), "artifacts": artifacts(label),
        });
        self.put(
            &format!("team/_history/{stack}/{number:08}.json"),
            entry.to_string(),
            age,
        );
    }

    /// Deletes all that it may, keeping none for being newest.
    fn prune(&self, flags: &[&str]) -> Run {
        self.sandbox
            .run(&[&["prune", "--yes", "--keep", "0"], flags].concat())
    }

    /// The labels of the zips that are left, sorted.
    fn zips(&self) -> Vec<String> {
        let keys = self
            .s3
            .keys("team/")
            .into_iter()
            .filter(|key| key.ends_with(".zip"));
        let label = |key: String| String::from_utf8(self.s3.get(&key).unwrap()).unwrap();
        let mut labels: Vec<String> = keys.map(label).collect();
        labels.sort();
        labels
    }
}
