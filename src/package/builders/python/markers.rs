//! Environment markers, such as `python_version < "3.11"`, judged for a Lambda runtime.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::super::runtime::Version;
use super::ranges::{self, NEWEST_PATCH};
use super::requirements::normalize;

#[derive(Clone, Copy)]
pub struct Environment {
    pub python: Version,
    pub machine: &'static str,
}

impl Environment {
    pub fn full_version(self) -> String {
        format!("{}.{NEWEST_PATCH}", self.python)
    }

    /// `extra` is the one that is being installed, empty for none. An empty marker holds.
    pub fn satisfies(self, marker: &str, extra: &str) -> bool {
        static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
            let operand = r#"("[^"]*"|'[^']*'|[a-z_.]+)"#;
            Regex::new(&format!(
                r"{operand}\s*([<>=!~]+|\bnot\s+in\b|\bin\b)\s*{operand}"
            ))
            .expect("the pattern is valid")
        });
        let digit = |holds: bool| if holds { "1" } else { "0" };
        let flat = |text: &str| text.split("or").any(|all| !all.contains('0'));
        let judge = |parts: &Captures| digit(self.compare(&parts[1], &parts[2], &parts[3], extra));
        let mut text = COMPARISON.replace_all(marker, judge).into_owned();
        while let Some(close) = text.find(')') {
            let open = text[..close].rfind('(').unwrap_or(0);
            text.replace_range(open..=close, digit(flat(&text[open..close])));
        }
        flat(&text)
    }

    fn compare(self, left: &str, operator: &str, right: &str, extra: &str) -> bool {
        let is_version = [left, right].iter().any(|name| name.ends_with("_version"));
        let is_extra = [left, right].contains(&"extra");
        let [left, right] = [left, right].map(|operand| match self.value(operand, extra) {
            value if is_extra => normalize(&value),
            value => value,
        });
        match operator {
            "in" => right.contains(&left),
            _ if operator.starts_with("not") => !right.contains(&left),
            _ if is_version => ranges::contains(&format!("{operator}{right}"), &left),
            "!=" => left != right,
            _ => left == right,
        }
    }

    fn value(self, operand: &str, extra: &str) -> String {
        match operand.replace('.', "_").as_str() {
            "python_version" => self.python.to_string(),
            "python_full_version" | "implementation_version" => self.full_version(),
            "platform_machine" => self.machine.into(),
            "sys_platform" => "linux".into(),
            "platform_system" => "Linux".into(),
            "os_name" => "posix".into(),
            "implementation_name" => "cpython".into(),
            "platform_python_implementation" | "python_implementation" => "CPython".into(),
            "extra" => extra.into(),
            _ => operand.trim_matches(['"', '\'']).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_judged_for_the_runtime() {
        let lambda = Environment {
            python: Version(3, 10),
            machine: "aarch64",
        };
        for (marker, holds) in [
            ("", true),
            (r#"python_version < "3.9""#, false),
            (r#"python_full_version >= "3.10.2""#, true),
            (r#""3.9" < python_version"#, true),
            (
                "os_name == 'nt' and python_version > '3' or sys_platform != 'win32'",
                true,
            ),
            (
                "os_name == 'nt' and (python_version > '3' or sys_platform != 'win32')",
                false,
            ),
            (
                "((platform_machine in 'arm64 aarch64')) and extra == 'Fast_Path'",
                true,
            ),
            ("platform_machine not in 'arm64 aarch64'", false),
            ("extra == 'other'", false),
        ] {
            assert_eq!(lambda.satisfies(marker, "fast-path"), holds, "{marker}");
        }
    }
}
