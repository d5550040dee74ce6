//! Environment markers, such as `python_version < "3.11"`, judged for a Lambda runtime.

use pep508_rs::{ExtraName, MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree};

use super::ranges::NEWEST_PATCH;
use crate::package::runtimes::MajorMinor;

/// What differs between Lambda's Python runtimes, as far as a marker can tell.
#[derive(Clone, Copy)]
pub struct LambdaPython {
    pub python: MajorMinor,
    pub machine: &'static str,
}

impl LambdaPython {
    pub fn full_version(self) -> String {
        format!("{}.{NEWEST_PATCH}", self.python)
    }

    /// Whether a marker holds. `extra` is the one that is being installed, empty for none.
    ///
    /// An empty marker holds, and so does an invalid one: a spare package does less harm than a
    /// missing one.
    pub fn satisfies(self, marker: &str, extra: &str) -> bool {
        self.satisfies_with(marker, &[extra.to_owned()])
    }

    /// Like [`Self::satisfies`], with several extras at once.
    pub fn satisfies_with(self, marker: &str, extras: &[String]) -> bool {
        let extras: Vec<ExtraName> = extras.iter().flat_map(|extra| extra.parse()).collect();
        match marker.parse::<MarkerTree>() {
            Ok(marker) => marker.evaluate(&self.values(), &extras),
            Err(_) if marker.trim().is_empty() => true,
            Err(error) => {
                tracing::debug!("taking the marker `{marker}` to hold: {}", error.message);
                true
            }
        }
    }

    fn values(self) -> MarkerEnvironment {
        let full_version = self.full_version();
        let values = MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full_version,
            os_name: "posix",
            platform_machine: self.machine,
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: &full_version,
            python_version: &self.python.to_string(),
            sys_platform: "linux",
        };
        values.try_into().expect("the versions are made of numbers")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_judged_for_the_runtime() {
        let lambda = LambdaPython {
            python: MajorMinor(3, 10),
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
