//! What can be said of a function from the plan and the artifact's settings, without its files.

use std::collections::BTreeMap;

use super::resources::Resource;
use crate::config::Check;
use crate::markdown::code;
use crate::package::runtimes::{self, Family, Runtime};

/// A difference between a resource and its artifact.
pub struct SettingMismatch {
    /// Markdown that names both values.
    pub sentence: String,
    pub remedy: String,
    /// False if the function may work all the same.
    pub is_fatal: bool,
    /// The check whose name in `skip_checks` makes a warning of it.
    pub check: Option<Check>,
}

impl SettingMismatch {
    /// Such as "`aws_lambda_function.api` has the runtime `A`, and `api` was built for `B`."
    pub fn of_setting(
        function: &Resource,
        setting: &str,
        [planned, built]: [&str; 2],
        check: Check,
    ) -> Self {
        let name = function.artifact.as_ref().map_or("", |name| name.as_str());
        Self {
            sentence: format!(
                "{} has the {setting} {}, and `{name}` was built for {}.",
                code(&function.address),
                code(planned),
                code(built)
            ),
            remedy: format!(
                "set the same `{setting}` in the config and in Terraform, which can take it from \
                 `var.lambda_artifacts[\"{name}\"].{setting}`"
            ),
            is_fatal: false,
            check: Some(check),
        }
    }

    /// Makes it fatal if there is a fault, and adds that to the sentence.
    pub fn proved_by(mut self, fault: Option<String>) -> Self {
        if let Some(fault) = fault {
            self.sentence += &format!(" So {fault}.");
            self.is_fatal = true;
        }
        self
    }
}

/// Whether code that was built for one runtime must not be deployed on another.
///
/// The dependencies of an interpreted language are chosen for one version of it. Compiled code runs on
/// a later one, and on another operating system if its binaries do.
pub fn is_wrong_runtime(planned: &str, built: &str, has_layers: bool) -> bool {
    let (planned, built) = (Runtime::parse(planned), Runtime::parse(built));
    match (planned.family, built.family) {
        (Family::Other, _) | (_, Family::Other) | (Family::Provided, Family::Provided) => false,
        // A layer can bring an interpreter, or a wrapper that starts a program.
        (Family::Provided, _) | (_, Family::Provided) => !has_layers,
        (Family::Java, Family::Java) | (Family::Dotnet, Family::Dotnet) => {
            planned.version < built.version
        }
        _ => (planned.family, planned.version) != (built.family, built.version),
    }
}

/// Whether the planned handler is another way to reach the built one. Vendors' wrappers take its
/// place, and find it in a variable such as `DD_LAMBDA_HANDLER`.
pub fn leads_to_handler(function: &Resource, built: &str) -> bool {
    let runtime = Runtime::parse(function.text("runtime").unwrap_or_default());
    runtime.family == Family::Provided || function.variables.values().any(|value| value == built)
}

/// Lambda takes code only from its own region. `region_of` tells that of one of our buckets.
pub fn region<'a>(
    resource: &'a Resource,
    region_of: impl Fn(&str) -> Option<&'a str>,
) -> Option<SettingMismatch> {
    let planned = resource.region.as_deref()?;
    let (place, region, remedy) = if let Some(image) = resource.text("image_uri") {
        let region = image.split_once(".dkr.ecr.")?.1.split('.').next()?;
        let remedy =
            format!("push the image to a repository in {planned}, and name that in `image`");
        ("its image".to_owned(), region, remedy)
    } else {
        let (bucket, name) = (resource.text("s3_bucket")?, resource.artifact.as_ref()?);
        if resource.text("s3_object_storage_mode") == Some("REFERENCE") {
            return None;
        }
        let remedy = format!(
            "set `region = \"{planned}\"` on `{name}`, name a bucket there in `regional_buckets`, \
             and give Terraform `var.lambda_artifacts[\"{name}\"].bucket`. A function that is in \
             several regions needs a table for each, and one in the main bucket's region no `region`"
        );
        let region = region_of(bucket)?;
        (format!("the bucket {}", code(bucket)), region, remedy)
    };
    (planned != region).then(|| SettingMismatch {
        sentence: format!(
            "{} is in {}, and {place} is in {}. Lambda takes code only from its own region.",
            code(&resource.address),
            code(planned),
            code(region)
        ),
        remedy,
        is_fatal: true,
        check: None,
    })
}

/// One warning for each deprecated runtime among the functions.
pub fn deprecations<'a>(functions: impl Iterator<Item = &'a Resource>) -> Vec<String> {
    let mut by_runtime = BTreeMap::<&str, Vec<&Resource>>::new();
    for function in functions {
        if let Some(runtime) = function.text("runtime") {
            by_runtime.entry(runtime).or_default().push(function);
        }
    }
    let warnings = by_runtime.into_iter().filter_map(|(runtime, functions)| {
        let deprecation = runtimes::deprecation(runtime)?;
        Some(format!(
            "{deprecation}. It is the runtime of {}.",
            named(&functions)
        ))
    });
    warnings.collect()
}

/// A warning if any of the functions takes only signed zips.
pub fn signing<'a>(functions: impl Iterator<Item = &'a Resource>) -> Option<String> {
    let functions: Vec<&Resource> = functions
        .filter(|function| function.needs_signed_code())
        .collect();
    (!functions.is_empty()).then(|| {
        format!(
            "Code signing is configured for {}, and lambdaseal signs nothing. If the policy is `Enforce`, \
             Lambda will refuse a zip that was not signed beforehand.",
            named(&functions)
        )
    })
}

fn named(functions: &[&Resource]) -> String {
    let first = code(&functions[0].address);
    match functions.len() - 1 {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_compiled_code_may_move_to_a_later_runtime() {
        for (planned, built, has_layers, is_wrong) in [
            ("python3.13", "python3.12", false, true),
            ("python3.12", "python3.13", true, true),
            ("nodejs22.x", "python3.13", true, true),
            ("java21", "java17", false, false),
            ("java17.al2023", "java17", false, false),
            ("java17", "java21", false, true),
            ("dotnet10", "dotnet8", false, false),
            ("provided.al2", "provided.al2023", false, false),
            ("provided.al2023", "go1.x", false, false),
            ("provided.al2023", "python3.13", false, true),
            ("provided.al2023", "python3.13", true, false),
            ("unheard-of", "python3.13", false, false),
        ] {
            let found = is_wrong_runtime(planned, built, has_layers);
            assert_eq!(found, is_wrong, "{built} on {planned}");
        }
    }
}
