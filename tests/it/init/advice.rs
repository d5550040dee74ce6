//! Whatever a refusal or a recovery advises can be given in the generated manual run.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;

use super::{BACKEND, repository, workflow};
use crate::support::sandbox::project_root;

#[test]
fn every_advised_flag_is_an_input_or_an_option() {
    let mut sandbox = repository(&[("main.tf", BACKEND)]);
    sandbox.run(&["init"]).success();
    let deploy = workflow(&sandbox, ".github/workflows/lambdaseal.yml");
    let inputs = &deploy["on"]["workflow_dispatch"]["inputs"];
    for job in ["plan", "apply"] {
        let step = deploy["jobs"][job]["steps"]
            .as_array()
            .unwrap()
            .last()
            .unwrap();
        assert_eq!(step["with"]["options"], "${{ inputs.options }}");
    }

    let (flag, mut advised) = (
        Regex::new(r#"[ `"]--([a-z][a-z-]+)"#).unwrap(),
        BTreeSet::new(),
    );
    for place in [
        "recovery",
        "gate/refusal.rs",
        "deploy/apply.rs",
        "deploy/skip",
        "report/apply.rs",
    ] {
        let files = walkdir::WalkDir::new(project_root().join("src").join(place));
        for file in files
            .into_iter()
            .map(Result::unwrap)
            .filter(|file| file.file_type().is_file())
        {
            let text = fs::read_to_string(file.path()).unwrap();
            advised.extend(flag.captures_iter(&text).map(|found| found[1].to_owned()));
        }
    }
    assert!(advised.contains("assume-absent") && advised.contains("plan-id"));
    let mut is_refused = |name: &str| {
        sandbox.set("ACTION_OPTIONS", format!("--{name}"));
        sandbox
            .run(&["--version"])
            .log()
            .contains("cannot be given")
    };
    advised.retain(|name| inputs[name].is_null() && is_refused(name));
    assert_eq!(advised, BTreeSet::new());
    assert!(is_refused("var"));
}
