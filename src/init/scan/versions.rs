//! Chooses one release of a tool from Terraform's version constraints.

type ToolRelease = [u32; 3];

/// The version to install for a `required_version`: the first of `releases` that it allows, or else
/// one that it names. None if the first release will do, or the text is no constraint.
pub fn choose(constraint: &str, releases: &[&str]) -> Option<String> {
    let bounds: Option<Vec<_>> = constraint.split(',').map(bounds).collect();
    let bounds = bounds?.concat();
    let is_allowed = |candidate: &ToolRelease| {
        bounds.iter().all(|(operator, version)| match *operator {
            "<" => candidate < version,
            "<=" => candidate <= version,
            ">" => candidate > version,
            ">=" => candidate >= version,
            "!=" => candidate != version,
            _ => candidate == version,
        })
    };
    let known = releases
        .iter()
        .filter_map(|text| Some(padded(&numbers(text)?)));
    let named = bounds.iter().map(|(_, version)| *version);
    let next = named
        .clone()
        .map(|[major, minor, patch]| [major, minor, patch.saturating_add(1)]);
    let [major, minor, patch] = known.chain(named).chain(next).find(is_allowed)?;
    let chosen = format!("{major}.{minor}.{patch}");
    (releases.first() != Some(&chosen.as_str())).then_some(chosen)
}

/// Whether a version is at least `wanted`.
pub fn reaches(installed: &str, wanted: ToolRelease) -> bool {
    numbers(installed).is_some_and(|numbers| padded(&numbers) >= wanted)
}

/// A version such as `1.9.8`, without any `v`.
pub fn exact(text: &str) -> Option<&str> {
    (numbers(text)?.len() == 3).then(|| text.trim_start_matches('v'))
}

fn bounds(condition: &str) -> Option<Vec<(&str, ToolRelease)>> {
    let version = condition.trim_start_matches([' ', '~', '<', '>', '=', '!']);
    let operator = condition[..condition.len() - version.len()].trim();
    let numbers = numbers(version.trim())?;
    let version = padded(&numbers);
    Some(match (operator, &numbers[..]) {
        ("~>", [major, minor, _]) => {
            vec![(">=", version), ("<", [*major, minor.checked_add(1)?, 0])]
        }
        ("~>", [major, _]) => vec![(">=", version), ("<", [major.checked_add(1)?, 0, 0])],
        ("~>", _) => vec![(">=", version)],
        ("" | "=", _) => vec![("", version)],
        ("<" | "<=" | ">" | ">=" | "!=", _) => vec![(operator, version)],
        _ => return None,
    })
}

fn numbers(text: &str) -> Option<Vec<u32>> {
    let parts = text.trim_start_matches('v').split('.');
    parts.map(|part| part.parse().ok()).collect()
}

fn padded(numbers: &[u32]) -> ToolRelease {
    std::array::from_fn(|index| numbers.get(index).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constraint_that_rules_out_the_default_gives_one_release() {
        for (constraint, expected) in [
            (">= 1.5", None),
            ("~> 1.9", None),
            ("~> 1.15.0, != 1.15.1", None),
            ("soon", None),
            ("= 1.5.7", Some("1.5.7")),
            ("~> 1.9.2", Some("1.9.8")),
            ("~> 0.14", Some("0.14.0")),
            (">= 1.3, < 1.6", Some("1.5.7")),
            (">=1.16", Some("1.16.0")),
            ("> 1.15.5", Some("1.15.6")),
        ] {
            assert_eq!(
                choose(constraint, &["1.15.5", "1.9.8", "1.5.7"]).as_deref(),
                expected,
                "{constraint}"
            );
        }
    }
}
