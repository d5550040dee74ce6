//! The action's `options` input: the flags that a refusal or a recovery advises, as one text.
//!
//! Whoever can start a workflow by hand types this text, and the job may have the apply role. So it
//! takes no flag that could change what Terraform is given or where the store is.

use crate::error::{Error, Result};

const SWITCHES: [&str; 7] = [
    "--all",
    "--assume-ended",
    "--discard-rescued-state",
    "--overwrite-with-placeholder",
    "--recover",
    "--verbose",
    "--yes",
];
const WITH_VALUE: [&str; 6] = [
    "--assume-absent",
    "--import",
    "--lock-id",
    "--release",
    "--untaint",
    "--workspace",
];

/// The arguments that the action's step adds to the command line.
pub fn of_action() -> Result<Vec<String>> {
    parse(&std::env::var("ACTION_OPTIONS").unwrap_or_default())
}

fn parse(text: &str) -> Result<Vec<String>> {
    let words = shlex::split(text).ok_or_else(|| {
        Error::usage("the input `options` has a quote that is not closed")
            .help("write it as in a shell, such as `--untaint 'aws_sqs_queue.main[\"a\"]'`")
    })?;
    let (mut words, mut arguments) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let (flag, value) = word.split_once('=').unzip();
        let flag = flag.unwrap_or(&word);
        if SWITCHES.contains(&word.as_str()) {
            arguments.push(word);
        } else if WITH_VALUE.contains(&flag) {
            let value = value.map(str::to_owned).or_else(|| words.next());
            let value = value
                .ok_or_else(|| Error::usage(format!("`{flag}` in `options` needs a value")))?;
            arguments.push(format!("{flag}={value}"));
        } else {
            let known = [&SWITCHES[..], &WITH_VALUE].concat().join("`, `");
            return Err(
                Error::usage(format!("`{flag}` cannot be given in `options`"))
                    .help(format!("use the input of that name, or one of `{known}`")),
            );
        }
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_values_and_other_flags_are_refused() {
        let parsed = parse(r#" --yes --import 'a.b["k"]=x y' --untaint=c.d --lock-id --var "#);
        let expected = [
            "--yes",
            r#"--import=a.b["k"]=x y"#,
            "--untaint=c.d",
            "--lock-id=--var",
        ];
        assert_eq!(parsed.unwrap(), expected);
        for text in [
            "--var a=b",
            "--yes --bucket=x",
            "orders",
            "--import",
            "--import 'a",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
