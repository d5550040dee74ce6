use serde_json::{Value, json};

use super::*;

const LIKE_LAMBDA: Conditions = Conditions {
    runtime: InvokeRuntime::Python(3, 13),
    is_isolated: true,
    is_native: true,
    has_layers: false,
    has_other_layers: false,
    is_web_server: false,
    has_stand_ins: false,
    limit: Duration::from_secs(20),
};

fn ending(ending: JobEnding, logs: &[&str], conditions: &Conditions) -> StartVerdict {
    let report = JobReport {
        start: None,
        call: None,
        ending,
        borrowed_libraries: Vec::new(),
    };
    let logs: Vec<String> = logs.iter().map(|line| (*line).to_owned()).collect();
    decide(&report, &logs, conditions)
}

/// The reason for "not proved", or "fails".
fn judge(diagnosis: Value, conditions: &Conditions) -> String {
    let error = json!({"errorType": "Oops", "errorMessage": "no", "diagnosis": diagnosis});
    match ending(JobEnding::Error(error.to_string()), &[], conditions) {
        StartVerdict::NotProved { reason } => reason,
        verdict => {
            assert_eq!(verdict, StartVerdict::fails("Oops: no"));
            "fails".to_owned()
        }
    }
}

#[test]
fn only_the_four_certain_causes_fail() {
    for cause in ["module", "handler", "syntax", "native"] {
        assert_eq!(judge(json!({"cause": cause}), &LIKE_LAMBDA), "fails");
    }
    let other = judge(json!({"cause": "other"}), &LIKE_LAMBDA);
    assert_eq!(other, "it raised Oops while it loaded");
}

#[test]
fn an_unset_variable_excuses_only_an_import_that_could_depend_on_it() {
    let excused = "it may want the variable STAGE";
    for (step, asker, expected) in [
        ("import", "unset", "fails"),
        ("call", "unset", excused),
        ("branch", "unset", excused),
        ("computed", "unset", excused),
        ("call", "unset_in_dependencies", "fails"),
        ("branch", "unset_in_dependencies", excused),
        ("branch", "nobody", "fails"),
    ] {
        let diagnosis = json!({"cause": "module", "steps": ["import", step], asker: ["STAGE"]});
        assert_eq!(judge(diagnosis, &LIKE_LAMBDA), expected, "{step} {asker}");
    }
    for (mentioned, expected) in [(true, excused), (false, "fails")] {
        let facts = json!({"cause": "handler", "mentions_handler": mentioned, "unset": ["STAGE"]});
        assert_eq!(judge(facts, &LIKE_LAMBDA), expected);
    }
}

#[test]
fn what_a_runtime_provides_is_never_missing() {
    for (runtime, module, is_there) in [
        (InvokeRuntime::Python(3, 13), "urllib3.util", true),
        (InvokeRuntime::Python(3, 13), "requests", false),
        (InvokeRuntime::Python(3, 11), "pkg_resources", true),
        (InvokeRuntime::Python(3, 12), "pkg_resources", false),
        (
            InvokeRuntime::Python(3, 13),
            "aws_durable_execution_sdk_python",
            true,
        ),
        (
            InvokeRuntime::Python(3, 12),
            "aws_durable_execution_sdk_python",
            false,
        ),
        (
            InvokeRuntime::Node(24),
            "@aws/durable-execution-sdk-js",
            true,
        ),
        (InvokeRuntime::Node(16), "aws-sdk/clients/s3", true),
        (InvokeRuntime::Node(20), "aws-sdk", false),
        (InvokeRuntime::Node(20), "@smithy/signature-v4", true),
        (InvokeRuntime::Ruby(3, 4), "aws-sdk-s3", true),
    ] {
        let conditions = Conditions {
            runtime,
            ..LIKE_LAMBDA
        };
        let verdict = judge(json!({"cause": "module", "modules": [module]}), &conditions);
        assert_eq!(verdict != "fails", is_there, "{module}: {verdict}");
    }
}

#[test]
fn a_difference_between_this_machine_and_lambda_is_never_a_failure() {
    let native = |message: &str| json!({"cause": "native", "messages": [message]});
    let missing = |name| {
        native(&format!(
            "{name}: cannot open shared object file: No such file"
        ))
    };
    let searched = |path| json!({"cause": "module", "searched": [path]});
    let in_folder = Conditions {
        is_isolated: false,
        ..LIKE_LAMBDA
    };
    let on_a_mac = Conditions {
        is_native: false,
        ..LIKE_LAMBDA
    };
    for (diagnosis, conditions, fails) in [
        (missing("libpq.so.5"), &LIKE_LAMBDA, true),
        (missing("libssl.so.3"), &LIKE_LAMBDA, false),
        (missing("libpython3.13.so.1.0"), &LIKE_LAMBDA, false),
        (missing("libpq.so.5"), &on_a_mac, false),
        (
            native("version `GLIBC_2.34' not found"),
            &LIKE_LAMBDA,
            false,
        ),
        (
            json!({"cause": "module", "standard": true}),
            &LIKE_LAMBDA,
            false,
        ),
        (json!({"cause": "syntax"}), &on_a_mac, true),
        (searched("/mnt/efs/lib"), &LIKE_LAMBDA, false),
        (searched("/opt/vendor"), &LIKE_LAMBDA, true),
        (searched("/opt/vendor"), &in_folder, false),
    ] {
        let verdict = judge(diagnosis.clone(), conditions);
        assert_eq!(verdict == "fails", fails, "{diagnosis}: {verdict}");
    }
}

#[test]
fn a_bootstrap_fails_only_if_the_system_refuses_to_load_it() {
    let exit = |log| {
        ending(
            JobEnding::Exited("exit status: 127".into()),
            &[log],
            &LIKE_LAMBDA,
        )
    };
    let refusal = "/var/task/bootstrap: error while loading shared libraries: libpq.so.5: \
                   cannot open shared object file: No such file or directory";
    assert_eq!(exit(refusal), StartVerdict::fails(refusal));
    let ended = StartVerdict::not_proved("it ended while it loaded (exit status: 127)");
    assert_eq!(exit("TABLE is not set"), ended);
}

#[test]
fn what_only_a_layer_from_terraform_can_provide_is_no_failure() {
    for (module, has_layers, fails) in [
        ("aws_lambda_powertools.utilities", true, false),
        ("/opt/nodejs/shared", false, false),
        ("/opt/nodejs/shared", true, true),
    ] {
        let conditions = Conditions {
            has_layers,
            ..LIKE_LAMBDA
        };
        let verdict = judge(json!({"cause": "module", "modules": [module]}), &conditions);
        assert_eq!(verdict == "fails", fails, "{module}: {verdict}");
    }
}
