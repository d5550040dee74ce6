use serde_json::json;

use super::{in_both_ways, project, write_bootstrap, write_program};
use crate::support::sandbox::{Run, binary};

#[test]
fn the_response_goes_to_stdout_and_the_logs_and_usage_to_stderr() {
    for sandbox in in_both_ways(r#"echo loading; next; answer response "$event""#, "") {
        let saved_on_windows = "\u{feff}{\"name\": \"é\"}".encode_utf16();
        sandbox.write(
            "event.json",
            Vec::from_iter(saved_on_windows.flat_map(u16::to_le_bytes)),
        );
        let run = sandbox
            .run(&["invoke", "api", "--event", "event.json"])
            .success();
        assert_eq!(run.stdout, "{\"name\": \"é\"}\n");
        let usage =
            r"\nloading\nStart: \d+ ms, [\d.]+ .B of memory\nCall: \d+ ms, [\d.]+ .B of memory\n$";
        assert!(
            regex::Regex::new(usage).unwrap().is_match(&run.stderr),
            "{}",
            run.stderr
        );
        assert!(!sandbox.path(".lambdaseal/store").exists());

        let mut piped = sandbox.program("sh");
        piped
            .args(["-c", "echo [1] | \"$0\" invoke api --event -"])
            .arg(binary());
        assert_eq!(Run::of(&mut piped).success().json(), json!([1]));
    }
}

#[test]
fn a_variable_on_the_command_line_wins_over_the_configs() {
    let script = r#"next; answer response "\"$STAGE $TABLE\"""#;
    let sandbox = project(script, "env = { STAGE = 'dev', TABLE = 'orders' }");
    let run = sandbox.run(&["invoke", "api", "--env", "STAGE=a=b"]);
    assert_eq!(run.success().json(), json!("a=b orders"));
    let run = sandbox.run(&["invoke", "api", "--env", "hunter2"]).exits(2);
    run.says("NAME=VALUE").never_says("hunter2");
}

#[test]
fn a_function_error_is_printed_and_exits_1() {
    let sandbox = project(r#"next; answer error '{"errorType":"Sold"}'"#, "");
    let run = sandbox.run(&["invoke", "api"]).exits(1);
    assert_eq!(run.json(), json!({"errorType": "Sold"}));
    run.says("error: `api` returned an error")
        .says("add them to its `env`");
}

#[test]
fn a_start_that_takes_too_long_gets_the_flag_that_allows_more() {
    let run = project("sleep 60", "").run(&["invoke", "api", "--timeout", "1"]);
    run.exits(1)
        .says("did not start")
        .says("`--timeout SECONDS`");
}

#[test]
fn a_class_is_not_called_absent_while_a_jar_cannot_be_read() {
    let sandbox = project("", "handler = 'shop.Api'\nskip_checks = ['handler']");
    let config = sandbox.read("lambdaseal.toml");
    sandbox.write(
        "lambdaseal.toml",
        config.replace("provided.al2023", "java21"),
    );
    let run = sandbox.run(&["invoke", "api"]).exits(1);
    run.says("the class `shop.Api` is not in the zip");
    let run = sandbox
        .write("api/lib/odd.jar", "no zip")
        .run(&["invoke", "api"]);
    run.exits(1)
        .says("`odd.jar` cannot be read, and may hold shop/Api");
}

#[test]
fn credentials_are_passed_only_when_asked_and_other_variables_never() {
    let script = r#"next; answer response "[\"${#AWS_SECRET_ACCESS_KEY}\", \"$GITHUB_TOKEN\", \"$TABLE $SIZE $AWS_LAMBDA_FUNCTION_NAME\"]""#;
    let settings = "env = { TABLE = 'orders' }\n[defaults]\nenv = { TABLE = 'other', SIZE = 3 }";
    for mut sandbox in in_both_ways(script, settings) {
        sandbox.set("GITHUB_TOKEN", "a-token");
        let run = sandbox.run(&["invoke", "api"]).success();
        assert_eq!(run.json(), json!(["0", "", "orders 3 api"]));
        let run = sandbox
            .run(&["invoke", "api", "--aws-credentials"])
            .success();
        assert_eq!(run.json(), json!(["14", "", "orders 3 api"]));
    }
}

#[test]
fn a_stored_zip_and_layer_run_by_their_hashes() {
    let settings = "layers = ['first', 'second']\n\
                    [layers.first]\nsource = 'first'\n[layers.second]\nsource = 'second'";
    let says = |code| format!(r#"next; answer response "\"{code} $(word)\"""#);
    let sandbox = project(&says("old"), settings);
    let layer = |name, word| write_program(&sandbox, name, "word", &format!("echo {word}"));
    layer("first", "replaced");
    layer("second", "one");
    let stored = sandbox.run(&["package", "--json"]).success().json();
    let hash = |name: &str| &stored["artifacts"][name]["sha256"].as_str().unwrap()[..7];
    write_bootstrap(&sandbox, &says("new"));
    layer("second", "two");

    let invoke = |flags: &[&str]| sandbox.run(&[&["invoke", "api"], flags].concat());
    assert_eq!(invoke(&[]).success().json(), "new two");
    assert_eq!(invoke(&["--hash", hash("api")]).success().json(), "old two");
    let layer = format!("second/{}", hash("second"));
    assert_eq!(
        invoke(&["--hash", hash("api"), "--hash", &layer])
            .success()
            .json(),
        "old one"
    );
    invoke(&["--hash", "0000000"])
        .exits(1)
        .says("no stored zip of `api` has a hash");
    invoke(&["--hash", "secnod/00"])
        .exits(2)
        .says("did you mean `second`?");
}

#[test]
fn wrong_input_is_refused_before_anything_runs() {
    let image = "[functions.box]\nimage = '000000000000.dkr.ecr.us-east-1.amazonaws.com/box:1'";
    let sandbox = project("echo it ran", image);
    sandbox
        .write("bad.json", "{'a': 1}")
        .write("latin.json", b"{\n\"name\": \"caf\xe9\"}")
        .write("big.json", " ".repeat(7_000_000));
    for (args, code, text) in [
        ("ap", 2, "did you mean `api`?"),
        ("box", 2, "`box` is an image"),
        (
            "api --event bad.json",
            1,
            "the event in `bad.json` is not JSON",
        ),
        ("api --event big.json", 1, "over the limit of 6.3 MB"),
        (
            "api --event latin.json",
            1,
            "line 2 of the event in `latin.json` is not UTF-8",
        ),
        (
            "api --event absent.json",
            1,
            "`absent.json`\nhelp: pass the path",
        ),
        ("api --event api", 1, "there is no event file `api`"),
        (
            "api --sdk absent",
            1,
            "`absent`\nhelp: pass `--sdk` the folder",
        ),
        ("api --timeout 0", 2, "1..=900"),
    ] {
        let args = Vec::from_iter(["invoke"].into_iter().chain(args.split(' ')));
        sandbox
            .run(&args)
            .exits(code)
            .says(text)
            .never_says("it ran");
    }
    for (settings, text) in [
        (
            "env = { 'A-B' = '1' }",
            "Lambda allows no variable named `A-B`",
        ),
        (
            "env = { A = [1] }",
            "expected a string, a whole number or a boolean",
        ),
        (
            "[layers.l]\nsource = 'api'\nstart_check = true",
            "a layer cannot have `start_check`",
        ),
    ] {
        project("", settings)
            .run(&["invoke", "api"])
            .exits(2)
            .says(text);
    }
}

#[test]
fn a_response_over_lambdas_limit_is_an_error() {
    let sandbox = project(
        r#"next; answer response "$(head -c 6400000 /dev/zero | tr '\0' 1)"; sleep 60"#,
        "",
    );
    let run = sandbox.run(&["invoke", "api", "--timeout", "120"]).exits(1);
    assert_eq!(run.json()["errorType"], "Function.ResponseSizeTooLarge");
}

#[test]
fn what_a_function_prints_stays_text() {
    let script = r###"printf '::error::a\n\033[2J\377\n'; next; answer response '"##[error]b"'"###;
    let mut sandbox = project(script, "");
    let run = sandbox.in_actions().run(&["invoke", "api"]).success();
    assert_eq!(run.json(), "##[error]b");
    let run = run.says(": :error::a\n\\u{1b}[2J\u{fffd}\n");
    run.never_says("##[").never_says("\u{1b}");
}
