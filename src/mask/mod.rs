//! Hides the job's own credentials in everything that is printed or posted.
//!
//! The runner masks its log, but not a comment, an issue or a terminal. A plan's sensitive values
//! are added to these credentials by `terraform::secrets`.

mod index;
pub mod spellings;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use regex::Regex;

pub use index::{ANYWHERE, Index};

/// What stands in a credential's place, as in the runner's log.
pub const STARS: &str = "***";

/// Real credentials are longer. Hiding a stand-in such as `test` would garble ordinary words.
const SHORTEST_CREDENTIAL: usize = 12;

/// How the name of a variable that holds a credential ends.
const CREDENTIAL_NAMES: [&str; 9] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSPHRASE",
    "ACCESS_KEY",
    "ACCESS_KEY_ID",
    "API_KEY",
    "PRIVATE_KEY",
    "SECRET_KEY",
];

static CREDENTIALS: LazyLock<RwLock<Arc<Index>>> = LazyLock::new(|| {
    let mut index = Index::default();
    for (name, value) in std::env::vars_os() {
        if names_a_credential(&name.to_string_lossy()) {
            insert(&mut index, &value.to_string_lossy());
        }
    }
    RwLock::new(Arc::new(index))
});

/// The credentials that are known so far: those in the environment, and those added since.
pub fn credentials() -> Arc<Index> {
    let known = CREDENTIALS.read().unwrap_or_else(PoisonError::into_inner);
    known.clone()
}

/// Hides a credential that was obtained during the run, from now on.
pub fn add_credential(credential: &str) {
    let mut known = CREDENTIALS.write().unwrap_or_else(PoisonError::into_inner);
    insert(Arc::make_mut(&mut known), credential);
}

/// Replaces each credential in the text with [`STARS`].
pub fn hide(text: &str) -> Cow<'_, str> {
    replace(text, credentials().find(text), STARS)
}

/// Replaces the `user:password` of each URL in the text.
pub fn hide_logins(text: &str) -> Cow<'_, str> {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\w://)[^/@\s]+@").expect("a valid pattern"));
    LOGIN.replace_all(text, "${1}***@")
}

/// Puts `with` at each of the places, which must be in order and must not overlap.
pub fn replace<'a>(text: &'a str, places: Vec<Range<usize>>, with: &str) -> Cow<'a, str> {
    if places.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    let mut done = 0;
    for place in places {
        shown.extend([&text[done..place.start], with]);
        done = place.end;
    }
    Cow::Owned(shown + &text[done..])
}

/// Whether a variable's name says that it holds a credential.
pub fn names_a_credential(variable: &str) -> bool {
    let name = variable.to_uppercase();
    name.starts_with("TF_TOKEN_") || CREDENTIAL_NAMES.iter().any(|end| name.ends_with(end))
}

/// Each line counts alone too, since a tool's output arrives line by line.
fn insert(index: &mut Index, credential: &str) {
    let parts = std::iter::once(credential).chain(credential.lines());
    for part in parts.map(str::trim) {
        if part.len() >= SHORTEST_CREDENTIAL {
            index.insert(part);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_by_how_its_name_ends() {
        for name in [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
            "GITHUB_TOKEN",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
            "TF_TOKEN_app_terraform_io",
            "TF_VAR_db_password",
        ] {
            assert!(names_a_credential(name), "{name}");
        }
        for name in ["AWS_WEB_IDENTITY_TOKEN_FILE", "TF_VAR_secret_name", "PATH"] {
            assert!(!names_a_credential(name), "{name}");
        }
    }

    #[test]
    fn a_stand_in_is_left_alone_and_each_line_of_a_key_is_hidden() {
        let mut index = Index::default();
        insert(&mut index, "test");
        insert(&mut index, "first/line/of/a/key\nlast+line+of+a+key\n");
        let text = "test last+line+of+a+key first%2Fline%2Fof%2Fa%2Fkey";
        assert_eq!(replace(text, index.find(text), STARS), "test *** ***");
    }
}
