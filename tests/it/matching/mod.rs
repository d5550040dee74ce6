//! Each function in a plan is held to its artifact. The plans are JSON, as the AWS provider writes it.

mod settings;
mod starts;

use serde_json::{Value, json};

use crate::support::s3::{BUCKET, FakeS3};
use crate::support::sandbox::{Run, Sandbox};

const FOREIGN_LAYER: &str = "arn:aws:lambda:us-east-1:444455556666:layer:vendor:7";
const MISMATCH: &str = "the plan does not match the code that it deploys";

struct Scene {
    sandbox: Sandbox,
    _s3: FakeS3,
    artifacts: Value,
}

impl Scene {
    /// Packages a project, whose files `write` makes.
    async fn packaged(config: &str, write: impl FnOnce(&Sandbox)) -> Self {
        let s3 = FakeS3::start().await;
        let mut sandbox = Sandbox::new();
        sandbox.set_all(s3.env());
        sandbox.set("LAMBDASEAL_BUCKET", BUCKET);
        sandbox.write("lambdaseal.toml", config);
        write(&sandbox);
        let artifacts = sandbox.run(&["package", "--json"]).success().json()["artifacts"].take();
        Self {
            sandbox,
            _s3: s3,
            artifacts,
        }
    }

    /// Creates a function with the artifact's own settings, and `overrides` in their place.
    fn function(&self, name: &str, overrides: Value) -> Value {
        let artifact = &self.artifacts[name];
        let mut after = json!({
            "function_name": name, "s3_bucket": BUCKET, "s3_key": artifact["key"], "region": "us-east-1",
            "runtime": artifact["runtime"], "handler": artifact["handler"],
            "architectures": [artifact["architecture"]], "layers": null, "environment": [],
        });
        after
            .as_object_mut()
            .unwrap()
            .extend(overrides.as_object().unwrap().clone());
        created("aws_lambda_function", name, after)
    }

    /// Publishes a layer, whose ARN is not known yet.
    fn layer(&self, name: &str) -> Value {
        let after =
            json!({"layer_name": name, "s3_bucket": BUCKET, "s3_key": self.artifacts[name]["key"]});
        let mut layer = created("aws_lambda_layer_version", name, after);
        layer["change"]["after_unknown"] = json!({"arn": true, "version": true});
        layer
    }

    fn comment(&self, changes: &[Value]) -> Run {
        self.comment_on(json!({"resource_changes": changes}))
    }

    fn comment_on(&self, mut plan: Value) -> Run {
        plan["format_version"] = json!("1.2");
        self.sandbox.write("plan.json", plan.to_string());
        self.sandbox.run(&["comment", "plan.json"])
    }
}

fn created(kind: &str, name: &str, after: Value) -> Value {
    json!({
        "address": format!("{kind}.{name}"), "mode": "managed", "type": kind, "name": name,
        "change": {"actions": ["create"], "before": null, "after": after, "after_unknown": {}},
    })
}

fn variables(variables: Value) -> Value {
    json!([{"variables": variables}])
}
