//! Terraform in its JSON syntax.

use serde_json::json;

use super::{NODE, PYTHON, config, repository};

const MAIN: &str = r#"{
  "//": "Generated.",
  "terraform": {"required_version": "1.9.8", "backend": {"s3": {"bucket": "b", "key": "k"}}},
  "variable": {"runtime": {"default": "python3.9"}},
  "locals": {"folders": {"mailer": "mail"}},
  "data": {"archive_file": {
    "orders": {"source_dir": "${path.module}/../orders", "output_path": "orders.zip"},
    "node": {"for_each": "${local.folders}", "source_dir": "../${local.folders["mailer"]}"}
  }},
  "resource": [{"aws_lambda_function": {
    "orders": [{
      "runtime": "${var.runtime}", "handler": "app.handler", "architectures": ["arm64"], "timeout": 3,
      "filename": "${data.archive_file.orders.output_path}",
      "depends_on": ["data.archive_file.orders"], "lifecycle": {"ignore_changes": "all"}
    }],
    "node": {
      "for_each": "${local.folders}", "runtime": "nodejs22.x", "handler": "index.handler",
      "filename": "${data.archive_file.node[each.key].output_path}"
    }
  }}]
}"#;

#[test]
fn it_is_read_like_the_native_one_however_it_is_laid_out() {
    let main = MAIN.replace(r#"["mailer"]"#, r#"[\"mailer\"]"#);
    for (main, line) in [(main.clone(), 11), (main.replace('\n', ""), 1)] {
        let sandbox = repository(&[
            ("infra/main.tf.json", &main),
            ("infra/a.auto.tfvars.json", r#"{"runtime": "python3.12"}"#),
            ("orders/app.py", PYTHON),
            ("mail/index.mjs", NODE),
        ]);
        let result = sandbox.run(&["init", "--json"]).success().json();
        assert_eq!(result["warnings"], json!([]));
        let expected = json!({
            "mailer": {"source": "mail", "runtime": "nodejs22.x", "handler": "index.handler"},
            "orders": {
                "source": "orders", "runtime": "python3.12", "handler": "app.handler",
                "architecture": "arm64",
            },
        });
        assert_eq!(config(&sandbox)["functions"], expected);

        let mut edits = result["wiring"]["edits"].as_array().unwrap().iter();
        let edit = edits.find(|edit| edit["block"]["address"] == "aws_lambda_function.orders");
        let edit = edit.unwrap();
        assert_eq!(edit["block"]["line"], line);
        assert_eq!(
            edit["remove"],
            json!([
                "filename",
                "runtime",
                "handler",
                "architectures",
                "depends_on"
            ])
        );
        assert_eq!(edit["replaces"][0]["address"], "data.archive_file.orders");
        let advice = edit["advice"].to_string();
        assert!(
            advice.contains("In JSON") && advice.contains("ignore_changes"),
            "{advice}"
        );
    }
}
