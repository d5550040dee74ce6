//! The code section of a plan's comment.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use super::{files, node_module, stored_zip, wheel, zip};
use crate::support::s3::{ALWAYS, BUCKET, FakeS3, Fault, sha256_hex};
use crate::support::sandbox::Sandbox;

struct Scene {
    sandbox: Sandbox,
    s3: FakeS3,
}

impl Scene {
    async fn new() -> Self {
        let s3 = FakeS3::start().await;
        let mut sandbox = Sandbox::new();
        sandbox.set_all(s3.env());
        sandbox.set("LAMBDASEAL_BUCKET", BUCKET);
        Self { sandbox, s3 }
    }

    /// Stores a zip under its hash, and returns the attributes that deploy it.
    fn stored(&self, name: &str, zip: Vec<u8>) -> Value {
        let key = format!("{name}/{}.zip", sha256_hex(&zip));
        self.s3.put(&key, zip);
        code(name, &key)
    }

    fn comment(&self, changes: &[Value]) -> String {
        let plan = json!({
            "format_version": "1.2", "terraform_version": "1.15.5",
            "planned_values": {}, "resource_changes": changes,
        });
        self.sandbox.write("plan.json", plan.to_string());
        self.sandbox.run(&["comment", "plan.json"]).success().stdout
    }
}

fn code(name: &str, key: &str) -> Value {
    json!({"function_name": name, "s3_bucket": BUCKET, "s3_key": key})
}

fn change(name: &str, before: Value, after: Value) -> Value {
    let action = match &before {
        Value::Null => "create",
        _ if before == after => "no-op",
        _ => "update",
    };
    json!({
        "address": format!("aws_lambda_function.{name}"), "mode": "managed",
        "type": "aws_lambda_function", "name": name,
        "change": {"actions": [action], "before": before, "after": after},
    })
}

#[track_caller]
fn row<'a>(comment: &'a str, name: &str) -> &'a str {
    let mut lines = comment.lines();
    lines
        .find(|line| line.starts_with(&format!("| `{name}`")))
        .expect(comment)
}

#[tokio::test]
async fn each_function_and_layer_gets_a_row_and_its_files() {
    let scene = Scene::new().await;
    let orders = |text, version| {
        let own = files(&[("app.py", text), (&format!("{text}.py"), "")]);
        scene.stored(
            "orders",
            stored_zip(&[own, wheel("", "requests", version)].concat()),
        )
    };
    let modules =
        ["a", "b", "c"].map(|name| node_module(&format!("nodejs/node_modules/{name}"), "1.0.0"));
    let mut layer = change(
        "deps",
        Value::Null,
        scene.stored("deps", stored_zip(&modules.concat())),
    );
    layer["type"] = json!("aws_lambda_layer_version");
    let image = |digest| json!({"function_name": "render", "image_uri": format!("registry/render@sha256:{}", sha256_hex(digest))});
    let unchanged = code("idle", "idle/v1.zip");

    let comment = scene.comment(&[
        change("orders", orders("old", "2.32.3"), orders("newer", "2.34.2")),
        layer,
        change("render", image("1"), image("2")),
        change("idle", unchanged.clone(), unchanged),
    ]);
    let start = comment.find("| Function").expect(&comment);
    let end = comment
        .find("<details><summary>Terraform changes")
        .expect(&comment);
    insta::assert_snapshot!(comment[start..end], @"
    | Function | Package | Size | Code |
    |---|---|---|---|
    | `orders` | `fab4c7b` → `8116aa9` | 3.6 kB (+6 B), under 1% of the limit | 1 file changed, 1 added, 1 removed, `requests` 2.32.3 → 2.34.2 |
    | `deps` (layer) | new → `4d85d6b` | 9.2 kB, under 1% of the limit | 3 dependencies added |
    | `render` | `6b86b27` → `d4735e3` |  | container image |

    <details><summary>Files in <code>orders</code></summary>

    ```diff
    ! app.py  5 B (+2 B)
    + newer.py  0 B
    - old.py  0 B
    ```

    Dependencies:

    ```diff
    ! requests 2.32.3 → 2.34.2
    ```

    </details>

    <details><summary>Files in <code>deps</code></summary>

    Dependencies:

    ```diff
    + a 1.0.0 added
    + b 1.0.0 added
    + c 1.0.0 added
    ```

    </details>
    ");
    assert!(
        scene
            .s3
            .calls()
            .iter()
            .all(|call| !call.key.starts_with("idle"))
    );
}

#[tokio::test]
async fn a_zip_that_another_tool_deployed_is_read_at_its_version_in_its_bucket() {
    let scene = Scene::new().await;
    scene.s3.configure(|s3| s3.versioned = true);
    for path in ["deployed.py", "overwritten.py"] {
        scene
            .s3
            .bucket("legacy")
            .put("orders.zip", zip(&files(&[(path, "")])));
    }
    let before = json!({"s3_bucket": "legacy", "s3_key": "orders.zip", "s3_object_version": "v1"});
    let after = scene.stored("orders", zip(&files(&[("app.py", "")])));
    let comment = scene.comment(&[change("orders", before, after)]);
    assert!(
        row(&comment, "orders").contains("`orders.zip@v1` →"),
        "{comment}"
    );
    assert!(
        comment.contains("- deployed.py") && !comment.contains("overwritten"),
        "{comment}"
    );
}

#[tokio::test]
async fn a_zip_that_cannot_be_read_is_said_to_be_and_the_comment_goes_on() {
    let scene = Scene::new().await;
    let new = |name| scene.stored(name, zip(&files(&[("app.py", "")])));
    scene.s3.put("damaged.zip", "not a zip");
    scene
        .s3
        .fail("*", "denied.zip", ALWAYS, Fault::Error(403, "AccessDenied"));
    let comment = scene.comment(&[
        change("gone", code("gone", "gone.zip"), new("gone")),
        change("damaged", code("damaged", "damaged.zip"), new("damaged")),
        change("denied", code("denied", "denied.zip"), new("denied")),
        change("local", json!({"filename": "local.zip"}), new("local")),
        change("future", new("future"), code("future", "future.zip")),
    ]);
    for (name, text) in [
        (
            "gone",
            "1 file; no old zip to compare: `s3://artifacts/gone.zip does not exist`",
        ),
        ("damaged", "is not a zip"),
        ("denied", "403"),
        ("local", "not deployed from S3"),
        (
            "future",
            "not compared: `s3://artifacts/future.zip does not exist`",
        ),
    ] {
        assert!(row(&comment, name).contains(text), "{comment}");
    }
}

#[tokio::test]
async fn artifacts_that_are_unused_or_passed_over_get_a_warning() {
    let scene = Scene::new().await;
    let mut config = "[functions.later]\nplaceholder = true\nruntime = \"python3.13\"\nhandler = \"app.handler\"\n".to_owned();
    for name in ["used", "stale", "unused"] {
        scene.sandbox.write(&format!("{name}/app.py"), name);
        config += &format!("[functions.{name}]\nsource = \"{name}\"\n");
    }
    scene.sandbox.write("lambdaseal.toml", &config);
    let built = scene.sandbox.run(&["package", "--json"]).success().json();
    let used = code("used", built["artifacts"]["used"]["key"].as_str().unwrap());
    let old = code("stale", &format!("stale/{}.zip", sha256_hex("old")));
    let changes = [
        change("used", Value::Null, used),
        change("stale", old.clone(), old),
    ];

    let comment = scene.comment(&changes);
    let (was, is) = (
        sha256_hex("old"),
        built["artifacts"]["stale"]["sha256"].as_str().unwrap(),
    );
    let stale = format!(
        "`aws_lambda_function.stale` points at `{}`, not at `{}`",
        &was[..7],
        &is[..7]
    );
    assert!(comment.contains(&stale), "{comment}");
    assert!(
        comment.contains("used by no resource in this plan: `unused`."),
        "{comment}"
    );

    let mut unknown = change("unknown", Value::Null, json!({}));
    unknown["change"]["after_unknown"] = json!({"s3_key": true});
    assert!(!scene.comment(&[unknown]).contains("used by no resource"));

    config += "[stacks.one]\ndir = \"used\"\n[stacks.two]\ndir = \"stale\"\n";
    let mut scene = scene;
    scene.sandbox.write("lambdaseal.toml", &config);
    scene.sandbox.set("LAMBDASEAL_STACK", "one");
    let shared = scene.comment(&changes);
    assert!(
        shared.contains(&stale) && !shared.contains("used by no resource"),
        "{shared}"
    );
}

#[tokio::test]
async fn an_artifact_that_no_stack_uses_gets_a_warning() {
    let mut scene = Scene::new().await;
    let mut config = "[stacks.one]\ndir = 'ours'\n[stacks.two]\ndir = 'theirs'\n".to_owned();
    for name in ["ours", "theirs", "nobodys"] {
        scene.sandbox.write(&format!("{name}/app.py"), name);
        config += &format!("[functions.{name}]\nsource = '{name}'\n");
    }
    scene.sandbox.write("lambdaseal.toml", &config);
    let built = scene.sandbox.run(&["package", "--json"]).success().json();
    let create = |name: &str| {
        let key = built["artifacts"][name]["key"].as_str().unwrap();
        [change(name, Value::Null, code(name, key))]
    };
    scene.sandbox.set("LAMBDASEAL_STACK", "two");
    scene.comment(&create("theirs"));
    let recorded = scene
        .sandbox
        .run(&["comment", "plan.json", "--json"])
        .json();
    let verify = [
        "verify",
        "plan.json",
        "--plan-id",
        recorded["plan_id"].as_str().unwrap(),
    ];
    scene.sandbox.run(&verify).success();

    scene.sandbox.set("LAMBDASEAL_STACK", "one");
    let comment = scene.comment(&create("ours"));
    assert!(comment.contains("in this plan: `nobodys`."), "{comment}");
}

#[tokio::test]
async fn a_functions_layers_count_toward_its_limit() {
    let scene = Scene::new().await;
    let config =
        "[functions.orders]\nsource = 'orders'\nlayers = ['data']\n[layers.data]\nsource = 'data'";
    scene.sandbox.write("lambdaseal.toml", config);
    scene
        .sandbox
        .write("orders/app.py", "")
        .write("data/table", vec![0; 6_000_000]);
    let built = scene.sandbox.run(&["package", "--json"]).success().json();
    let key = built["artifacts"]["orders"]["key"].as_str().unwrap();
    let comment = scene.comment(&[change("orders", Value::Null, code("orders", key))]);
    let size = "2% of the limit with its layers";
    assert!(row(&comment, "orders").contains(size), "{comment}");
}

#[tokio::test]
async fn a_warning_of_packaging_is_shown_with_the_plan_that_deploys_its_zip() {
    let scene = Scene::new().await;
    let sandbox = &scene.sandbox;
    sandbox.write("lambdaseal.toml", "[functions.orders]\nsource = 'orders'");
    sandbox
        .write("orders/app.py", "code")
        .write("orders/.env.`@team`", "A=1");
    let deployed = || {
        let built = sandbox.run(&["package", "--json"]).success().json();
        code(
            "orders",
            built["artifacts"]["orders"]["key"].as_str().unwrap(),
        )
    };
    let (after, warning) = (deployed(), "`orders`: left out for holding credentials");
    let comment = scene.comment(&[change("orders", Value::Null, after.clone())]);
    assert!(comment.contains(warning), "{comment}");
    let mentions = |event: Event| matches!(event, Event::Text(text) if text.contains('@'));
    assert!(!Parser::new(&comment).any(mentions), "{comment}");

    let unchanged = scene.comment(&[change("orders", after.clone(), after)]);
    std::fs::remove_file(sandbox.path("orders/.env.`@team`")).unwrap();
    let mended = scene.comment(&[change("orders", Value::Null, deployed())]);
    assert!(!unchanged.contains(warning) && !mended.contains(warning));
}

#[tokio::test]
async fn names_from_a_zip_stay_text_and_secrets_stay_hidden() {
    let scene = Scene::new().await;
    let secret = "correct-horse-battery";
    let markup = "```\n</details><img src=x> @someone | <!-- lambdaseal:v1 -->".replace('/', "");
    let cut_by_the_limit = format!("{}{secret}", "x".repeat(190));
    let content = [
        files(&[(&markup, ""), (&cut_by_the_limit, "")]),
        node_module(&format!("node_modules/{markup}"), &markup),
    ];
    let mut after = scene.stored("orders", zip(&content.concat()));
    after["function_name"] = json!(markup);
    after["description"] = json!(secret);
    let mut resource = change("orders", Value::Null, after);
    resource["change"]["after_sensitive"] = json!({"description": true});

    let comment = scene.comment(&[resource]);
    assert!(
        comment.contains("@someone") && !comment.contains("correct-"),
        "{comment}"
    );
    let (mut in_code, mut cells) = (false, 0);
    for event in Parser::new_ext(&comment, Options::ENABLE_TABLES) {
        match event {
            Event::Start(tag) => {
                in_code = matches!(tag, Tag::CodeBlock(_));
                cells += usize::from(tag == Tag::TableCell);
            }
            Event::Text(_) if in_code => {}
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                assert!(
                    !text.contains("<img") && !text.contains("@someone"),
                    "{comment}"
                );
            }
            _ => {}
        }
    }
    assert_eq!(cells, 8, "{comment}");
}

#[tokio::test]
async fn many_files_lose_their_detail_and_many_functions_their_rows() {
    let scene = Scene::new().await;
    let many = (0..400).map(|n| (format!("{}/{n}.py", "folder".repeat(10)), Vec::new()));
    let after = scene.stored("large", stored_zip(&many.collect()));
    let one = scene.comment(&[change("large", Value::Null, after)]);
    assert!(row(&one, "large").contains("400 files added"), "{one}");
    assert!(one.contains("\nand 350 more\n"), "{one}");

    let image = |n| {
        let after =
            json!({"function_name": format!("f{n}"), "image_uri": format!("registry/f:v{n}")});
        change(&format!("f{n}"), Value::Null, after)
    };
    let all = scene.comment(&(0..1000).map(image).collect::<Vec<_>>());
    assert!(all.contains("The code of 900 more changes too."), "{all}");
}
