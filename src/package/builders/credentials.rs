//! Registries' passwords and tokens: hiding them in messages, and finding them in what would ship.

use std::sync::LazyLock;

use regex::Regex;

use crate::config::{Check, Target};
use crate::error::{Error, Result};

/// Whether a password or token is written out, and not as a `${VARIABLE}` that stands for one.
pub fn are_in(text: &str) -> bool {
    static WRITTEN_OUT: LazyLock<Regex> = LazyLock::new(|| {
        let in_url = r#"https?://(?:[^/\s"'@:]*:[^/\s"'@$][^/\s"'@]*|[^/\s"'@:$]{20,})@"#;
        let setting = "(?:_authToken|_auth|_password|npmAuthToken)";
        let in_setting =
            format!(r#"(?m)^[ \t]*(?:[^#;\s]*:)?{setting}[ \t]*[=:][ \t]*["']?[^\s"'$]"#);
        Regex::new(&format!("{in_url}|{in_setting}")).expect("the pattern is valid")
    });
    WRITTEN_OUT.is_match(text)
}

/// An installed package's list of dependencies ships with it, URLs and all.
pub fn check_declared<'a>(
    target: &Target,
    package: &str,
    mut dependencies: impl Iterator<Item = &'a str>,
) -> Result<()> {
    if target.skip_checks.contains(&Check::Secrets) || !dependencies.any(are_in) {
        return Ok(());
    }
    Err(Error::new(format!("a registry's credentials would ship in the metadata of `{package}`"))
        .detail("They are in the URL of one of its dependencies.")
        .help("give them to the installer in its settings or environment (or set `skip_checks = [\"secrets\"]`)"))
}

/// A tool's message without credentials, be they in URLs or in our environment.
pub fn hide(text: &str) -> String {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    hide_with(text, &secrets_in(variables))
}

/// The values of variables whose names say that they are secret, longest first.
fn secrets_in(variables: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let words = ["TOKEN", "SECRET", "PASS", "_AUTH", "API_KEY", "HTTP_BASIC"];
    let secret = |name: &str| words.iter().any(|word| name.to_uppercase().contains(word));
    let mut values: Vec<_> = variables
        .filter(|(name, value)| value.len() >= 6 && secret(name))
        .map(|(_, value)| value)
        .collect();
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
}

fn hide_with(text: &str, secrets: &[String]) -> String {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r#"(://)[^/\s"'`]+(@)"#,
            r"(?i)([?&][\w-]*(?:token|key|signature|sig|credential|password)=)[^&\s]+()",
            r#"(?i)((?:_authToken|_auth|_password)"?\s*[=:]\s*)\S+()"#,
            r"(?i)(authorization:\s*(?:bearer |basic |token )?)\S+()",
        ]
        .map(|pattern| Regex::new(pattern).expect("the patterns are valid"))
    });
    let mut text = console::strip_ansi_codes(text).into_owned();
    for secret in secrets {
        text = text.replace(secret, "***");
    }
    for pattern in PATTERNS.iter() {
        text = pattern.replace_all(&text, "${1}***${2}").into_owned();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_and_the_rest_is_kept() {
        let variables = [("npm_token", "hunter22"), ("HOME", "/home/runner")];
        let secrets = secrets_in(variables.into_iter().map(|(n, v)| (n.into(), v.into())));
        for (said, shown) in [
            ("https://me:p@ss@host/simple", "https://***@host/simple"),
            ("https://host/@scope/pkg@1", "https://host/@scope/pkg@1"),
            (
                "a.whl?X-Amz-Signature=abc&v=1",
                "a.whl?X-Amz-Signature=***&v=1",
            ),
            ("//host/:_authToken=abc", "//host/:_authToken=***"),
            ("Authorization: Bearer abc", "Authorization: Bearer ***"),
            ("hunter22 in /home/runner", "*** in /home/runner"),
        ] {
            assert_eq!(hide_with(said, &secrets), shown);
        }
    }
}
