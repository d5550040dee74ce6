//! Functions that only the code or a list shows.

use serde_json::json;

use super::{NODE, PYTHON, config, packaged, repository};

#[test]
fn handlers_are_found_in_each_language() {
    let sandbox = repository(&[
        (
            "py/orders/app.py",
            "def lambda_handler(\n    event: dict[str, Any],\n    context: Context,\n):\n",
        ),
        ("py/orders/test_app.py", PYTHON),
        ("py/jobs/nightly.py", PYTHON),
        ("py/jobs/weekly.py", PYTHON),
        ("js/mailer/package.json", "{}"),
        (
            "js/mailer/src/index.js",
            "module.exports.handler = async () => {};",
        ),
        ("js/mailer/node_modules/x/index.js", NODE),
        ("ts/api/index.ts", NODE),
        ("rb/hello/function.rb", "def process(event:, context:)\nend"),
        (
            "go/cmd/ingest/main.go",
            "func main() { lambda.Start(handle) }",
        ),
        ("rs/Cargo.toml", ""),
        (
            "rs/src/bin/resize.rs",
            "use lambda_runtime::run;\nasync fn main() {}",
        ),
        (
            "scripts/tool.py",
            "def main(argv):\n    pass\ndef handler(signum, frame):\n    pass",
        ),
        ("tests/app.py", PYTHON),
        ("webhook.py", PYTHON),
    ]);
    sandbox
        .run(&["init"])
        .success()
        .says("`api` cannot be packaged yet: TypeScript");
    let entry = |source, runtime, handler| json!({"source": source, "runtime": runtime, "handler": handler});
    let expected = json!({
        "orders": {"source": "py/orders", "runtime": "python3.13", "handler": "app.lambda_handler", "exclude": ["/test_app.py"]},
        "nightly": entry("py/jobs", "python3.13", "nightly.handler"),
        "weekly": entry("py/jobs", "python3.13", "weekly.handler"),
        "mailer": entry("js/mailer", "nodejs24.x", "src/index.handler"),
        "hello": entry("rb/hello", "ruby3.4", "function.process"),
        "ingest": entry("go/cmd/ingest", "provided.al2023", "bootstrap"),
        "resize": {"source": "rs", "main": "resize", "runtime": "provided.al2023", "handler": "bootstrap"},
        "webhook": entry("webhook.py", "python3.13", "webhook.handler"),
    });
    assert_eq!(config(&sandbox)["functions"], expected);
}

#[test]
fn awkward_and_repeated_folder_names_give_a_config_that_packages() {
    let sandbox = repository(&[
        ("a/api/app.py", PYTHON),
        ("b/api/app.py", PYTHON),
        ("my \"new\"\nfn/app.py", PYTHON),
        ("v1.2/src/index.mjs", NODE),
    ]);
    sandbox.run(&["init"]).success();
    assert_eq!(packaged(&sandbox), ["api", "api-2", "my-new-fn", "v1.2"]);
}

#[test]
fn a_function_list_is_used_and_not_repeated() {
    let list = "commonlambdas:\n\
        - {function_name: orders, runtime: python3.13, handler: app.handler, source_path: src/api}\n\
        - {function_name: later, runtime: python3.13, handler: app.handler}\n";
    let sandbox = repository(&[
        ("_common/lambdas.yaml", list),
        (
            "old.json",
            r#"[{"function_name": "old", "runtime": "python3.9"}]"#,
        ),
        ("event.json", r#"{"context": {"function_name": "orders"}}"#),
        ("src/api/app.py", PYTHON),
    ]);
    let run = sandbox
        .run(&["init"])
        .success()
        .says("gives no code for `later`");
    run.says("`old.json` lists functions too")
        .says("module-inputs.json")
        .never_says("event.json");
    assert_eq!(
        config(&sandbox),
        json!({"functions_from": "_common/lambdas.yaml", "skip_unchanged": true, "comments": "one"})
    );
    assert_eq!(packaged(&sandbox), ["later", "orders"]);
}

#[test]
fn an_empty_repository_is_told_what_to_add() {
    let run = repository(&[]).run(&["init"]).success();
    run.says("no function was found")
        .says("there is no stack yet");
}

#[test]
fn a_javascript_handler_is_found_however_it_is_exported_and_only_in_the_projects_own_code() {
    let sandbox = repository(&[
        ("indented/index.mjs", "  export const handler = () => 1"),
        (
            "second/index.mjs",
            "import a from './a.mjs'; export async function handler() {}",
        ),
        (
            "listed/index.mjs",
            "export {\n  other,\n  main as handler,\n};",
        ),
        ("object/index.js", "module.exports = { handler: main }\n"),
        (
            "comment/index.mjs",
            "// a(); export const handler = 1\n/**\n * exports.handler = 1\n */",
        ),
        (
            "quoted/stack.js",
            "const code = `\n  exports.handler = () => 1\n`;",
        ),
        ("renamed/index.mjs", "export { handler as other };"),
        (
            "passed-on/index.mjs",
            "export { handler } from '../second/index.mjs';",
        ),
        ("env/lib/site-packages/theirs/app.py", PYTHON),
    ]);
    let result = sandbox.run(&["init", "--json"]).success().json();
    assert_eq!(
        result["functions"],
        json!(["indented", "listed", "object", "second"])
    );
}
