//! Ranges of versions, as PEP 440 and Poetry write them. Only a version's leading numbers count.

use std::sync::LazyLock;

use regex::Regex;

use super::super::runtime::Version;

/// Stands for whichever patch release Lambda has, since it keeps its runtimes up to date.
pub const NEWEST_PATCH: u32 = 99;

/// The numbers that a version starts with: `1.2rc1` has 1 and 2.
pub fn numbers(version: &str) -> Vec<u64> {
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.');
    let parts = version[..end.unwrap_or(version.len())].split('.');
    parts.map_while(|part| part.parse().ok()).collect()
}

/// Whether some release of a minor version of Python is in a range.
pub fn admits(range: &str, python: Version) -> bool {
    (0..=NEWEST_PATCH).any(|patch| contains(range, &format!("{python}.{patch}")))
}

pub fn contains(range: &str, version: &str) -> bool {
    static CLAUSE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([<>=!~^]*)\s*(\d[^\s,]*)").expect("the pattern is valid"));
    let version = numbers(version);
    range.replace("||", "|").split('|').any(|choice| {
        let mut clauses = CLAUSE.captures_iter(choice);
        clauses.all(|clause| meets(&version, &clause[1], &clause[2]))
    })
}

fn meets(version: &[u64], operator: &str, written: &str) -> bool {
    let bound = numbers(written);
    let compare = |length: usize| {
        let padded = |numbers: &[u64]| {
            Vec::from_iter((0..length).map(|at| numbers.get(at).copied().unwrap_or(0)))
        };
        padded(version).cmp(&padded(&bound))
    };
    let order = compare(version.len().max(bound.len()));
    let later_within = |fixed: usize| order.is_ge() && compare(fixed).is_eq();
    let is_equal = || order.is_eq() || (written.ends_with('*') && compare(bound.len()).is_eq());
    match operator {
        ">=" => order.is_ge(),
        ">" => order.is_gt(),
        "<=" => order.is_le(),
        "<" => order.is_lt(),
        "!=" => !is_equal(),
        "~=" => later_within(bound.len().saturating_sub(1)),
        "~" => later_within(bound.len().min(2)),
        "^" => later_within(
            bound
                .iter()
                .position(|n| *n > 0)
                .map_or(bound.len(), |at| at + 1),
        ),
        _ => is_equal(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_has_its_bounds() {
        for (range, inside, outside) in [
            (">=1.25.4,<1.27", "1.26.20", "2.2.3"),
            (">=1,<2.2.0 || >2.2.0,<3", "2.10", "2.2"),
            (">= 1.2 < 2.0a0", "1.2.0.post1", "2"),
            ("!=3.0.*", "3.1", "3.0.4"),
            ("0.1.1", "0.1.1", "0.1.2"),
            ("^0.2.3", "0.2.9", "0.3"),
            ("^1.2", "1.9", "2"),
            ("~1.2", "1.2.9", "1.3"),
            ("~=1.2", "1.3", "2.0"),
        ] {
            assert!(
                contains(range, inside) && !contains(range, outside),
                "{range}"
            );
        }
    }
}
