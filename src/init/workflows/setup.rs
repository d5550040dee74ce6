//! The steps with which each job begins: the checkout, the tools and the credentials.

use std::collections::BTreeSet;
use std::path::Path;

use super::template::{TemplateValues, quoted};
use crate::config::{Build, Code, Project, Target};
use crate::error::Result;
use crate::init::scan::{RepositoryFiles, Tools, relative};
use crate::package::runtimes::{Family, MajorMinor, Runtime, machine};

const CHECKOUT: &str = "\
- uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
  with:
    persist-credentials: false
";

const TERRAFORM: &str = "\
- uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
  with:
    terraform_version: \"%VERSION%\"
    terraform_wrapper: false
";

const TOFU: &str = "\
- uses: opentofu/setup-opentofu@a1320f892987e89d278cc92dc5adc984fb93aca4 # v2.0.2
  with:
    tofu_version: \"%VERSION%\"
    tofu_wrapper: false
";

const TERRAGRUNT: &str = r#"- name: Install Terragrunt
  working-directory: ${{ runner.temp }}
  env:
    RELEASE: https://github.com/gruntwork-io/terragrunt/releases/download/v%VERSION%
  run: |
    curl -fsSL --retry 3 -O "$RELEASE/terragrunt_linux_amd64" -O "$RELEASE/SHA256SUMS"
    sha256sum --check --ignore-missing SHA256SUMS
    sudo install terragrunt_linux_amd64 /usr/local/bin/terragrunt
"#;

/// What installs each language. `%VERSION%` is `MAJOR.MINOR`.
const LANGUAGES: [(Family, &str); 5] = [
    (
        Family::Node,
        "- uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
  with:
    node-version: \"%MAJOR%\"
    package-manager-cache: false
",
    ),
    (
        Family::Python,
        "- uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
  with:
    python-version: \"%VERSION%\"
",
    ),
    (
        Family::Java,
        "- uses: actions/setup-java@b6effb05e454b25005698d916606bdc6ffcbf961 # v5.7.0
  with:
    distribution: corretto
    java-version: \"%MAJOR%\"
",
    ),
    (
        Family::Dotnet,
        "- uses: actions/setup-dotnet@a98b56852c35b8e3190ac28c8c2271da59106c68 # v6.0.0
  with:
    dotnet-version: \"%VERSION%.x\"
",
    ),
    (
        Family::Ruby,
        "- uses: ruby/setup-ruby@0dafeac902942906541bc140009cdbf32665b601 # v1.315.0
  with:
    ruby-version: \"%VERSION%\"
",
    ),
];

/// The runner's image has no older Python. Such a function is packaged with another interpreter.
const OLDEST_PYTHON: MajorMinor = MajorMinor(3, 8);

/// Each setup-ruby takes the one before it off `PATH`, so that one is kept under its version.
const KEEP_RUBY: &str = r#"- name: Keep Ruby %VERSION%
  run: |
    mkdir -p "$RUNNER_TEMP/versions"
    ln -s "$(command -v ruby)" "$RUNNER_TEMP/versions/ruby%VERSION%"
    echo "$RUNNER_TEMP/versions" >> "$GITHUB_PATH"
"#;

/// A `go.mod` that asks for a newer Go gets it from this one.
const GO: &str = "\
- uses: actions/setup-go@4a3601121dd01d1626a1e23e37211e3254c1c06c # v6.4.0
  with:
    go-version: \"1.26.3\"
    cache: false
";

/// The runner links for its own architecture and its own glibc, which is newer than Lambda's.
const RUST: &str = r#"- name: Install Rust, and a linker for Lambda
  run: |
    rustup toolchain install 1.95.0 --profile minimal --no-self-update
    rustup default 1.95.0
    python3 -m venv "$RUNNER_TEMP/zig"
    "$RUNNER_TEMP/zig/bin/pip" install --quiet --only-binary :all: cargo-zigbuild==0.24.1 ziglang==0.15.2
    mkdir "$RUNNER_TEMP/zig/tools"
    ln -s ../bin/cargo-zigbuild "$RUNNER_TEMP/zig/tools"
    echo "$RUNNER_TEMP/zig/tools" >> "$GITHUB_PATH"
    echo "CARGO_ZIGBUILD_PYTHON_PATH=$RUNNER_TEMP/zig/bin/python" >> "$GITHUB_ENV"
"#;

/// It runs beside any `rust-toolchain.toml`, which wins over the default toolchain.
const RUST_TARGET: &str = "\
- run: rustup toolchain install --no-self-update && rustup target add %MACHINE%-unknown-linux-gnu
  working-directory: %FOLDER%
";

const CREDENTIALS: &str = "\
- uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
  with:
    role-to-assume: ${{ vars.%ROLE%_ROLE_ARN }}
    aws-region: ${{ vars.AWS_REGION }}
";

/// The checkout, and a step for each tool and each version of a language.
pub fn checkout_and_tools(
    tree: &RepositoryFiles,
    tools: &Tools,
    project: &Project,
) -> Result<String> {
    let mut steps = CHECKOUT.to_owned();
    // Without these, the zips would get pointer files and empty folders.
    steps.extend(tools.lfs.then_some("    lfs: true\n"));
    steps.extend(tools.submodules.then_some("    submodules: recursive\n"));
    for (step, version) in [
        (TERRAFORM, &tools.terraform),
        (TOFU, &tools.tofu),
        (TERRAGRUNT, &tools.terragrunt),
    ] {
        let fill = |version| {
            TemplateValues::default()
                .with("VERSION", version)
                .fill(step)
        };
        steps.extend(version.as_ref().map(fill));
    }
    for (family, step) in LANGUAGES {
        // The newest comes last, so that it is the one on PATH.
        let mut versions = versions(project, family);
        versions.retain(|version| family != Family::Python || *version >= OLDEST_PYTHON);
        for version in &versions {
            let values = TemplateValues::default().with("VERSION", version.to_string());
            let values = values.with("MAJOR", version.0.to_string());
            steps += &values.fill(step);
            if family == Family::Ruby && Some(version) != versions.last() {
                steps += &values.fill(KEEP_RUBY);
            }
        }
        if family == Family::Node {
            let managers = tools.package_managers.iter();
            steps.extend(managers.map(|command| format!("- run: {command}\n")));
        }
    }
    Ok(steps + &compilers(tree, project)?)
}

/// The steps that install Go and Rust, if a function is written in them.
fn compilers(tree: &RepositoryFiles, project: &Project) -> Result<String> {
    let mut steps = String::new();
    let targets = || project.targets.values();
    if targets().any(|target| compiled_in(tree, target, Build::Go, "go.mod").is_some()) {
        steps += GO;
    }
    let mut rust_targets = BTreeSet::new();
    for target in targets() {
        if let Some(source) = compiled_in(tree, target, Build::Rust, "Cargo.toml") {
            let names = ["rust-toolchain.toml", "rust-toolchain"];
            let mut folders = tree.upward(source);
            let pinned_in = folders.find(|dir| names.iter().any(|name| tree.has(&dir.join(name))));
            let folder = relative(pinned_in.unwrap_or(&tree.repository), &tree.repository);
            rust_targets.insert((folder, machine(target.architecture)));
        }
    }
    if !rust_targets.is_empty() {
        steps += RUST;
    }
    for (folder, machine) in rust_targets {
        let values = TemplateValues::default().with("FOLDER", quoted("folder", &folder)?);
        steps += &values.with("MACHINE", machine).fill(RUST_TARGET);
    }
    Ok(steps)
}

/// The target's source, if this builder compiles it or its `command` may run that compiler.
fn compiled_in<'a>(
    tree: &RepositoryFiles,
    target: &'a Target,
    builder: Build,
    manifest: &str,
) -> Option<&'a Path> {
    let Code::Source(source) = &target.code else {
        return None;
    };
    let is_compiled = match source.build {
        Some(chosen) => chosen == builder,
        None => {
            let mut folders = tree.upward(&source.path);
            matches!(Runtime::of(target).family, Family::Provided | Family::Other)
                && !source.is_archive()
                && folders.any(|dir| tree.has(&dir.join(manifest)))
        }
    };
    is_compiled.then_some(&source.path)
}

/// The step that assumes the `PLAN` or `APPLY` role for stacks that name no role of their own.
pub fn credentials(role: &str) -> String {
    TemplateValues::default()
        .with("ROLE", role)
        .fill(CREDENTIALS)
}

fn versions(project: &Project, family: Family) -> BTreeSet<MajorMinor> {
    let targets = project.targets.values();
    let built = targets.filter(|target| matches!(target.code, Code::Source(_)));
    let runtimes = built
        .map(Runtime::of)
        .filter(|runtime| runtime.family == family);
    runtimes.filter_map(|runtime| runtime.version).collect()
}
