//! The step's outputs.

use crate::error::Result;

/// Sets outputs for later steps. Outside Actions it does nothing.
pub fn set(outputs: &[(&str, String)]) -> Result<()> {
    let Some(file) = super::runner_file("GITHUB_OUTPUT") else {
        return Ok(());
    };
    let entries = outputs.iter().map(|(name, value)| entry(name, value));
    super::append_to(&file, &entries.collect::<String>())
        .map_err(|error| error.within("cannot write the step's outputs"))
}

/// The format has no escapes, so a value of several lines goes between delimiters that it lacks.
fn entry(name: &str, value: &str) -> String {
    if !value.contains(['\n', '\r']) {
        return format!("{name}={value}\n");
    }
    loop {
        let end = format!("lambdaseal_{:032x}", fastrand::u128(..));
        if !value.contains(&end) {
            return format!("{name}<<{end}\n{value}\n{end}\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_add_an_output() {
        assert_eq!(entry("hash", "a<<b="), "hash=a<<b=\n");
        for value in ["a\nforged=1", "a\rforged=1"] {
            let text = entry("key", value);
            let end = text.lines().next().unwrap().strip_prefix("key<<").unwrap();
            assert_eq!(text, format!("key<<{end}\n{value}\n{end}\n"));
        }
    }
}
