//! Ranges of versions: those of PEP 440, and Poetry's `^`, `~`, `||` and bare versions.

use std::sync::LazyLock;

use pep440_rs::VersionSpecifiers;
use regex::Regex;

use crate::log::OrLog as _;
use crate::package::runtimes::MajorMinor;

/// Stands for whichever patch release Lambda has, since it keeps its runtimes up to date.
pub const NEWEST_PATCH: u32 = 99;

/// None if it is not a version of PEP 440.
pub fn version(text: &str) -> Option<pep440_rs::Version> {
    text.parse()
        .or_log(format_args!("read the version `{text}`"))
}

/// Whether some release of a minor version of Python is in a range.
pub fn admits(range: &str, python: MajorMinor) -> bool {
    (0..=NEWEST_PATCH).any(|patch| contains(range, &format!("{python}.{patch}")))
}

/// Whether a version is in a range. A clause that cannot be read rules nothing out.
pub fn contains(range: &str, written: &str) -> bool {
    static CLAUSE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([<>=!~^]*)\s*(\d[^\s,]*)").expect("the pattern is valid"));
    let Some(version) = version(written) else {
        return false;
    };
    range.replace("||", "|").split('|').any(|choice| {
        let clauses = CLAUSE.captures_iter(choice);
        let mut clauses = clauses.filter_map(|clause| specifiers(&clause[1], &clause[2]));
        clauses.all(|clause| clause.contains(&version))
    })
}

/// One clause in the terms of PEP 440.
fn specifiers(operator: &str, written: &str) -> Option<VersionSpecifiers> {
    // Old packages write `>=3.6.*`, which PEP 440 does not allow.
    let bound = written.trim_end_matches(".*");
    let text = match operator {
        "" | "=" | "==" => format!("=={written}"),
        "!=" => format!("!={written}"),
        "^" | "~" => {
            let numbers = version(bound)?.release().to_vec();
            let first_above_zero = numbers.iter().position(|number| *number > 0);
            let fixed = match operator {
                "^" => first_above_zero.map_or(numbers.len(), |at| at + 1),
                _ => numbers.len().min(2),
            };
            format!(
                ">={bound},=={}.*",
                pep440_rs::Version::new(&numbers[..fixed])
            )
        }
        _ => format!("{operator}{bound}"),
    };
    text.parse().or_log(format_args!("read the range `{text}`"))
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
            (">=3.6.*", "3.12", "3.5"),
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
