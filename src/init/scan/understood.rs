//! The arguments and dependencies that are known to make no difference to a function's zip.
//!
//! These are lists of what is known. Anything else leaves the function alone, with the reason.

use std::io::Read as _;
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;

use wildmatch::WildMatch;

use super::configuration::{CALL, INPUTS};
use super::dependencies;
use super::found::FoundFunction;
use super::packaging::{self, ARCHIVE, MODULE_PACKAGING, OBJECTS};
use super::scope::ScanScope;
use super::tree::{self, RepositoryFiles};
use crate::log::OrLog as _;
use crate::package::Tracked;
use crate::package::runtimes::Runtime;
use crate::package::secrets::{self, PublishedPackageFiles, SecretEvidence};
use crate::terraform::config::Block;

/// In each list, a name that ends with `*` stands for all that begin so.
const META: &str = "count depends_on for_each lifecycle provider providers region timeouts";

const FUNCTION: &str = "architectures capacity_provider_config compatible_architectures \
    compatible_runtimes dead_letter_config description durable_config environment ephemeral_storage \
    file_system_config function_name handler image_config kms_key_arn layer_name layers license_info \
    logging_config memory_size package_type publish publish_to replace_security_groups_on_destroy \
    replacement_security_group_ids reserved_concurrent_executions role runtime skip_destroy \
    snap_start source_kms_key_arn tags tags_all tenancy_config timeout tracing_config vpc_config";

/// Those of terraform-aws-modules/lambda, beside the ones that it shares with the resource.
const MODULE: &str = "allowed_triggers assume_role_policy_statements attach_* authorization_type \
    cloudwatch_logs_* cors create create_* dead_letter_target_arn destination_on_* durable_config_* \
    environment_variables ephemeral_storage_size event_source_mapping file_system_* function_tags \
    ignore_source_code_hash image_config_* include_default_tag invoke_mode ipv6_allowed_for_dual_stack \
    lambda_at_edge* lambda_role layer_skip_destroy logging_* maximum_* number_of_* policies policy \
    policy_* provisioned_concurrent_executions putin_khuylo quiet_archive_local_exec recursive_loop \
    role_* s3_acl s3_kms_key_id s3_object_* s3_server_side_encryption source tracing_mode \
    trusted_entities use_existing_cloudwatch_log_group version vpc_*";

const OF_ARCHIVE: &str = "exclude_symlink_directories excludes output_file_mode output_path source \
    source_content source_content_filename source_dir source_file type";

const OF_OBJECT: &str = "acl bucket bucket_key_enabled content_type etag force_destroy key kms_key_id \
    metadata server_side_encryption source source_hash storage_class tags";

const OF_SCRIPT: &str = "input provisioner triggers triggers_replace";

/// What an archive may refer to or wait for, since none of it writes a file.
const WRITES_NO_FILE: &str = "aws_* count.* data.archive_file.* data.aws_* data.local_file.* \
    data.terraform_remote_state.* each.* local.* path.* random_* terraform.* time_* var.*";

/// What the path or the key of a function's zip may be made from, beside the blocks that build it.
const BUILDS_NOTHING: &str =
    "aws_s3_bucket.* data.aws_* data.terraform_remote_state.* random_* var.*";

/// Ignored files that no function needs.
const CLUTTER: &[&str] = &[
    ".*",
    "*.log",
    "*.pyc",
    "*.tfplan",
    "*.tfstate*",
    "*.tfvars",
    "*.zip",
    "__pycache__",
    "coverage",
    "htmlcov",
    "venv",
];

/// Resources that put a file on disk, at their `filename`.
const WRITERS: [&str; 2] = ["local_file", "local_sensitive_file"];

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| match known.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == known,
    })
}

/// Advice about the first thing that the old packaging does and that no setting of the config is
/// known to do.
pub fn doubt<'a>(
    tree: &RepositoryFiles,
    scope: &ScanScope<'a>,
    block: &'a Block,
    builders: &[&'a Block],
    function: &FoundFunction,
) -> Option<String> {
    for name in ["runtime", "architectures"] {
        if scope.is_unknown(block, name) {
            return Some(format!(
                "only Terraform can tell its `{name}`, which the zip is built for: set it here"
            ));
        }
    }
    let code = packaging::ATTRIBUTES
        .iter()
        .filter(|name| **name != "s3_bucket");
    let references = code
        .filter_map(|name| block.get(name))
        .flat_map(|value| scope.module.references(value));
    for address in references.filter(|address| scope.module.block(address).is_some()) {
        if !is_in(BUILDS_NOTHING, &address)
            && builders.iter().all(|builder| builder.address != address)
        {
            return Some(format!(
                "its code comes from `{address}`, which may build or change it: see that this table gives the same"
            ));
        }
    }
    for step in [block].into_iter().chain(builders.iter().copied()) {
        let scope = scope.beside(step);
        if let Some(name) = unknown_argument(&scope, step) {
            return Some(format!(
                "`{}` sets `{name}`, which may change what its zip must be: see that this table gives the same",
                step.address
            ));
        }
        if step.kind() == ARCHIVE
            && let Some(doubt) = of_archive(&scope, step, builders, function)
        {
            return Some(doubt);
        }
    }
    if function.makes_executable
        && let Some(program) = program_without_its_bit(tree, function)
    {
        let path = tree.show(program);
        return Some(format!(
            "its packaging makes `{path}` executable, and git does not: run `chmod +x` on it and commit that"
        ));
    }
    committed_credentials(tree, function)
}

/// The advice for a source with a key or a password in git. The old zip had it, but only the team
/// can say whether a zip that every plan may read should.
fn committed_credentials(tree: &RepositoryFiles, function: &FoundFunction) -> Option<String> {
    let source = function.shipped_source()?;
    let (tracked, is_left_out) = (Tracked::of(&tree.repository), function.excluded());
    let paths: Vec<String> = tracked
        .under(&source)
        .map(|file| tree::relative(file, &source))
        .collect();
    let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
    let published =
        PublishedPackageFiles::among(&paths, |index| tree::read(&source.join(paths[index])));
    let published = published.or_log("tell installed packages from a function's own files")?;
    paths.iter().find_map(|path| {
        let file = source.join(path);
        let is_small = file
            .metadata()
            .is_ok_and(|data| data.len() <= secrets::SIZE_LIMIT);
        if !is_small
            || is_left_out(&file)
            || secrets::is_for_tests(path)
            || published.has(path, &file.to_string_lossy())
        {
            return None;
        }
        let content = fs_err::read(&file).or_log("look for credentials")?;
        let SecretEvidence::Certain(what) = secrets::evidence(path, &content)? else {
            return None;
        };
        Some(format!(
            "its zip has {what} in `{}`: add `/{path}` to `exclude`, or `!/{path}` if it must ship",
            tree.show(&file)
        ))
    })
}

fn unknown_argument<'a>(scope: &ScanScope<'a>, block: &'a Block) -> Option<&'a str> {
    let lists: &[&str] = match block.kind() {
        ARCHIVE => &[OF_ARCHIVE],
        CALL => &[FUNCTION, MODULE],
        kind if OBJECTS.contains(&kind) => &[OF_OBJECT],
        _ if packaging::is_script(block) => &[OF_SCRIPT],
        _ => &[FUNCTION],
    };
    let is_known = |name: &str| {
        let is_packaging =
            packaging::ATTRIBUTES.contains(&name) || MODULE_PACKAGING.contains(&name);
        match name {
            // An image of the team's own may have libraries or credentials that a build needs.
            "docker_image" | "docker_file" => false,
            // A unit's own file is rewritten, and those that it includes are not.
            _ if is_packaging => block.get(name).is_some(),
            _ => is_in(META, name) || lists.iter().any(|list| is_in(list, name)),
        }
    };
    // Terragrunt's shared files give every unit inputs that only some modules have.
    let is_meant = |name: &str| {
        block.address != INPUTS
            || block.get(name).is_some()
            || name.contains("docker")
            || name.contains("signing")
            || name == "source_path"
    };
    let is_null = |name: &str| {
        scope
            .setting(block, name)
            .is_some_and(|value| value.is_null())
    };
    let mut names = scope.arguments(block).into_iter();
    names.find(|name| !is_known(name) && is_meant(name) && !is_null(name))
}

fn of_archive(
    scope: &ScanScope,
    archive: &Block,
    builders: &[&Block],
    function: &FoundFunction,
) -> Option<String> {
    let address = &archive.address;
    let skips_links = scope.has(archive, "exclude_symlink_directories")
        && scope.get(archive, "exclude_symlink_directories") != false;
    for name in ["excludes", "output_file_mode"] {
        if scope.is_unknown(archive, name) {
            return Some(format!(
                "only Terraform can tell the `{name}` of `{address}`: see that this table gives the same"
            ));
        }
    }
    let source = function.source.as_deref()?;
    let mut entries = walkdir::WalkDir::new(source).into_iter().flatten();
    if skips_links && entries.any(|entry| entry.path_is_symlink() && entry.path().is_dir()) {
        return Some(format!(
            "`{address}` leaves out links to folders, which would ship: add them to `exclude`"
        ));
    }
    let module = scope.module;
    let is_builder = |address: &String| builders.iter().any(|block| block.address == *address);
    let references = archive
        .body
        .attributes()
        .flat_map(|attribute| module.references(&attribute.value));
    // A name of a `for` expression looks like an address, and is no block.
    let mut awaited = references.filter(|address| module.block(address).is_some());
    let awaited = awaited.find(|address| !is_in(WRITES_NO_FILE, address) && !is_builder(address));
    let writes_into_source = |block: &&Block| {
        let path = scope.text(block, "filename").map(|path| scope.path(&path));
        WRITERS.contains(&block.kind()) && path.is_some_and(|path| path.starts_with(source))
    };
    let writer = module.blocks_of("resource").find(writes_into_source);
    let writer = awaited.or(writer.map(|block| block.address.clone()))?;
    Some(format!(
        "`{writer}` may write files for its zip, and would run only after the zip is built: commit those files, or have a `command` make them"
    ))
}

/// A script or a binary of the source that is not executable in a checkout.
fn program_without_its_bit<'a>(
    tree: &'a RepositoryFiles,
    function: &'a FoundFunction,
) -> Option<&'a Path> {
    function.shipped_source()?;
    let source = function.source.as_deref()?;
    let handler = function.runtime.as_deref().zip(function.handler.as_deref());
    let handler =
        handler.and_then(|(runtime, handler)| Runtime::parse(runtime).family.handler_file(handler));
    let is_left_out = function.excluded();
    let included = function.include.iter().map(|(path, _)| path.as_path());
    let mut files = [source]
        .into_iter()
        .chain(included)
        .flat_map(|path| tree.files_under(path));
    files.find(|file| {
        let name = tree::file_name(file);
        // The runtime and the linker read these, and every zip's `bootstrap` is executable.
        let is_only_read = name == "bootstrap"
            || name.contains(".so")
            || tree::extension(file) == "node"
            || handler.as_ref().is_some_and(|handler| {
                file.with_extension("").ends_with(handler) && tree::extension(file) != "sh"
            });
        let mut start = [0; 4];
        let is_program = fs_err::File::open(file)
            .and_then(|mut open| open.read_exact(&mut start))
            .is_ok()
            && (start.starts_with(b"#!") || start == *b"\x7fELF");
        let is_executable = file
            .metadata()
            .is_ok_and(|data| data.permissions().mode() & 0o100 != 0);
        is_program && !is_executable && !is_only_read && !is_left_out(file)
    })
}

/// The advice for a source in which git ignores something that the old zip had, such as the output
/// of a step before Terraform. A manifest's packages are installed anew, so they are no loss.
pub fn doubt_about_ignored_files(
    tree: &RepositoryFiles,
    function: &FoundFunction,
) -> Option<String> {
    let source = function.shipped_source()?;
    let has_manifest = function.manifest.is_some()
        || function.manifest_in(tree, &source).is_some()
        || !dependencies::manifests(function).is_empty();
    if has_manifest && function.build != Some("none") {
        return None;
    }
    let is_left_out = function.excluded();
    let is_clutter = |path: &Path| {
        let parts = path
            .strip_prefix(&source)
            .into_iter()
            .flatten()
            .filter_map(|part| part.to_str());
        parts.into_iter().any(|part| {
            CLUTTER
                .iter()
                .any(|pattern| WildMatch::new(pattern).matches(part))
        })
    };
    let mut ignored = tree.ignored.iter().filter(|path| path.starts_with(&source));
    let path = ignored.find(|path| !is_clutter(path) && !is_left_out(path))?;
    Some(format!(
        "its zip has `{}`, which git ignores and a job's checkout lacks: commit it, exclude it, or have a `command` make it",
        tree.show(path)
    ))
}
