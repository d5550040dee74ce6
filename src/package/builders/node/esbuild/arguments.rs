//! esbuild's command line, from a function's settings.

use crate::config::{Source, Target};
use crate::package::runtimes::{Family, Runtime};

/// An ES module has no `require`, which the CommonJS packages in a bundle call for Node's own.
const REQUIRE: &str = "import { createRequire as __createRequire } from \"node:module\"; \
    const require = __createRequire(import.meta.url);";

/// Nor has it `__filename` or `__dirname`. These names leave those free for the user's own.
const PATHS: &str = "import { fileURLToPath as __fileURLToPath } from \"node:url\"; \
    const __bundleFile = __fileURLToPath(import.meta.url), \
    __bundleFolder = __bundleFile.slice(0, __bundleFile.lastIndexOf(\"/\"));";

/// The value of the last of the user's arguments that begins with `flag`.
pub fn given<'a>(source: &'a Source, flag: &str) -> Option<&'a str> {
    source
        .esbuild
        .args
        .iter()
        .rev()
        .find_map(|arg| arg.strip_prefix(flag))
}

/// The patterns in `external`, less those with `!`, which keep a package in the bundle.
pub fn externals(source: &Source) -> impl Iterator<Item = &str> {
    let patterns = source.esbuild.external.iter().map(String::as_str);
    patterns.filter(|pattern| !pattern.starts_with('!'))
}

/// Whether the user's arguments leave no choice of the format.
pub fn name_a_format(source: &Source) -> bool {
    given(source, "--format=").is_some() || given(source, "--out-extension:.js=").is_some()
}

/// Whether the bundle is an ES module: as the arguments say, else as Node would take the entry file.
pub fn is_module(source: &Source, entry_name: &str, package_type: Option<&str>) -> bool {
    match (given(source, "--format="), entry_name.rsplit('.').next()) {
        (Some(format), _) => format == "esm",
        (None, _) if given(source, "--out-extension:.js=") == Some(".mjs") => true,
        (None, Some("mts" | "mjs")) => true,
        (None, Some("cts" | "cjs")) => false,
        (None, _) => package_type == Some("module"),
    }
}

/// All but the paths of the input and the output. The user's come late, so that they prevail.
pub fn options(target: &Target, source: &Source, is_module: bool) -> Vec<String> {
    let (settings, runtime) = (&source.esbuild, Runtime::of(target));
    let mut args =
        Vec::from(["--bundle", "--platform=node", "--log-level=warning"].map(String::from));
    args.push(format!(
        "--format={}",
        if is_module { "esm" } else { "cjs" }
    ));
    if runtime.family == Family::Node
        && let Some(version) = runtime.version
    {
        args.push(format!("--target=node{}", version.0));
    }
    args.extend(externals(source).map(|name| format!("--external:{name}")));
    args.extend(settings.minify.then(|| "--minify".into()));
    args.extend(settings.sourcemap.then(|| "--sourcemap".into()));
    if is_module {
        args.push("--define:__filename=__bundleFile".into());
        args.push("--define:__dirname=__bundleFolder".into());
    }
    args.extend(settings.args.iter().cloned());
    if is_module {
        // esbuild takes only the last banner, and the user's may well define `require` already.
        let own = given(source, "--banner:js=").unwrap_or_default();
        let require = if own.contains("createRequire") {
            ""
        } else {
            REQUIRE
        };
        args.push(format!("--banner:js={own}\n{require}{PATHS}"));
    }
    args
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_follows_the_argument_then_the_extension_then_the_package() {
        for (args, entry, package_type, module) in [
            (&[][..], "a.ts", None, false),
            (&[], "a.ts", Some("module"), true),
            (&["--out-extension:.js=.mjs"], "a.ts", None, true),
            (&[], "a.cts", Some("module"), false),
            (&[], "a.mjs", Some("commonjs"), true),
            (
                &["--format=esm", "--format=cjs"],
                "a.mts",
                Some("module"),
                false,
            ),
        ] {
            let mut source = Source::default();
            source.esbuild.args = args.iter().map(|arg| arg.to_string()).collect();
            assert_eq!(is_module(&source, entry, package_type), module, "{entry}");
        }
    }
}
