//! The errors of a run, with each cause told once.

use crate::error::Error;
use crate::name::Name;

/// Joins the errors that differ only in the name in their headline, as when a shared install fails.
/// The first of them stays, and says which others failed with it.
pub fn without_repeats(failures: Vec<(Name, Error)>) -> Vec<Error> {
    // Each with its text but for the name, and the other names.
    let mut causes: Vec<(String, Name, Error, Vec<Name>)> = Vec::new();
    for (name, error) in failures {
        let text = error.to_string().replacen(&format!("`{name}`"), "", 1);
        let is_whole = error.report().parts.is_empty();
        match causes.iter_mut().find(|cause| is_whole && cause.0 == text) {
            Some((.., others)) => others.push(name),
            None => causes.push((text, name, error, Vec::new())),
        }
    }
    let joined = causes.into_iter().map(|(_, name, error, others)| {
        let others = others
            .iter()
            .map(Name::as_str)
            .collect::<Vec<_>>()
            .join("`, `");
        match error.report().message.split_once(&format!("`{name}`")) {
            Some((before, after)) if !others.is_empty() => {
                let also = format!("For the same reason: {before}`{others}`{after}.");
                error.detail(also)
            }
            _ => error,
        }
    });
    joined.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_cause_is_told_once_and_names_every_function() {
        let failures = [
            ("a", "no ms"),
            ("b", "no lock"),
            ("c", "no ms"),
            ("d", "no ms"),
        ];
        let failures = failures.map(|(name, cause)| {
            (
                Name::nearest(name),
                Error::new(format!("cannot build `{name}`")).detail(cause),
            )
        });
        let errors = without_repeats(failures.into());
        assert_eq!(
            Vec::from_iter(errors.iter().map(Error::to_string)),
            [
                "cannot build `a`\n  no ms\n  For the same reason: cannot build `c`, `d`.",
                "cannot build `b`\n  no lock",
            ]
        );
    }
}
