//! Many stacks: environments, promotion, skipping, parallel plans and `status`.

mod one_comment;
mod parallel;
mod promotion;
mod regions;
mod requests;
mod skipping;
mod waiting_plans;

use crate::rig::Repository;
use crate::support::sandbox::Sandbox;

const DEFAULTS: &str = "[defaults]\nruntime = 'python3.13'\nhandler = 'app.handler'\n";

/// Stands in for a stack's functions.
fn functions(names: &[impl AsRef<str>]) -> String {
    let names = Vec::from_iter(names.iter().map(AsRef::as_ref));
    format!(
        r#"
variable "lambda_artifacts" {{}}

resource "terraform_data" "function" {{
  for_each = toset({names:?})
  input    = "${{var.lambda_artifacts[each.key].bucket}}/${{var.lambda_artifacts[each.key].key}}"
}}
"#
    )
}

fn write_stack(repo: &Repository, tree: &Sandbox, name: &str, terraform: &str) {
    tree.write(&format!("{name}/backend.tf"), repo.backend(name));
    tree.write(&format!("{name}/main.tf"), terraform);
}

fn code(function: &str, version: u32) -> impl FnOnce(&Sandbox) + use<> {
    let text = format!("def handler(event, context):\n    return '{function} {version}'\n");
    file(&format!("{function}/app.py"), &text)
}

fn file(path: &str, text: &str) -> impl FnOnce(&Sandbox) + use<> {
    let (path, text) = (path.to_owned(), text.to_owned());
    move |tree| {
        tree.write(&path, text);
    }
}

/// The bucket and the key of the zip that a function runs.
#[track_caller]
fn live(repo: &Repository, stack: &str, function: &str) -> (String, String) {
    let place = &repo.inputs(stack)[&format!("function.{function}")];
    let (bucket, key) = place.as_str().unwrap().split_once('/').unwrap();
    (bucket.to_owned(), key.to_owned())
}
