//! The Python and the platform that a function's packages are installed for.

use super::ranges;
use crate::config::Target;
use crate::error::{Error, Result};
use crate::package::runtimes::{AL2_GLIBC, Family, MajorMinor, Runtime, machine};

/// The runtime's version of Python.
pub fn version(target: &Target) -> Result<MajorMinor> {
    let runtime = Runtime::of(target);
    let version = runtime.version_of(Family::Python);
    version.ok_or_else(|| {
        Error::usage("Python packages and bytecode are made for one Python version, and none is set")
            .help("set a runtime such as `python3.13`, or `build = \"none\"` to zip the files as they are")
    })
}

/// uv's flags for the wheels and markers of the target.
pub fn uv_flags(target: &Target) -> Result<Vec<String>> {
    // uv has no platform between glibc 2.17 and 2.28.
    let tag = match Runtime::of(target).glibc {
        AL2_GLIBC => "manylinux2014".to_owned(),
        MajorMinor(major, minor) => format!("manylinux_{major}_{minor}"),
    };
    Ok(vec![
        format!(
            "--python-version={}.{}",
            version(target)?,
            ranges::NEWEST_PATCH
        ),
        format!("--python-platform={}-{tag}", machine(target.architecture)),
    ])
}
