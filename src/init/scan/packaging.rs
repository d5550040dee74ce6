//! Finds the blocks that build or upload a function's code now.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hcl_edit::expr::Expression;
use regex::Regex;

use super::configuration::CALL;
use super::scope::ScanScope;
use super::tree;
use crate::terraform::config::Block;

/// Inputs of terraform-aws-modules/lambda that only its own packaging uses.
pub const MODULE_PACKAGING: &[&str] = &[
    "create_package",
    "store_on_s3",
    "s3_prefix",
    "artifacts_dir",
    "build_in_docker",
    "docker_image",
    "docker_file",
    "hash_extra",
    "recreate_missing_package",
    "trigger_on_package_timestamp",
];

/// What says where the code is, in the resources and in terraform-aws-modules/lambda.
pub const ATTRIBUTES: &[&str] = &[
    "filename",
    "s3_bucket",
    "s3_key",
    "s3_object_version",
    "source_code_hash",
    "code_sha256",
    "image_uri",
    "source_path",
    "local_existing_package",
    "s3_existing_package",
];

pub const ARCHIVE: &str = "archive_file";
pub const OBJECTS: &[&str] = &["aws_s3_object", "aws_s3_bucket_object"];
const SCRIPTS: &[&str] = &["null_resource", "terraform_data"];

/// Tells a script that packages code from one that, say, migrates a database.
static BUILDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(zip|pip3?|uv|poetry|npm (ci|install)|pnpm|yarn|esbuild|build|package|docker|mvnw?|gradlew?|dotnet)\b")
        .expect("the pattern is valid")
});

/// The blocks that make or upload a function's zip: by reference, or by naming the same file. If
/// the function is given its zip by a variable, they are looked for in the module that passes it.
pub fn builders<'a>(scope: &ScanScope<'a>, function: &'a Block) -> Vec<&'a Block> {
    let mut leads: Vec<String> = ATTRIBUTES.iter().map(|name| name.to_string()).collect();
    let (mut scope, mut user) = (scope, function);
    loop {
        let found = builders_in_module(scope, user, &leads);
        let values = leads.iter().filter_map(|name| user.get(name));
        let references = values.flat_map(|value| scope.module.references(value));
        leads = references
            .filter_map(|address| Some(address.strip_prefix("var.")?.to_owned()))
            .collect();
        match scope
            .caller
            .as_deref()
            .and_then(|caller| Some((caller, caller.block?)))
        {
            Some(call) if found.is_empty() && !leads.is_empty() => (scope, user) = call,
            _ => return found,
        }
    }
}

/// `code` names the attributes of `first` that lead to the zip.
fn builders_in_module<'a>(
    scope: &ScanScope<'a>,
    first: &'a Block,
    code: &[String],
) -> Vec<&'a Block> {
    let module = scope.module;
    let mut chain = vec![first];
    let mut next = 0;
    while let Some(&user) = chain.get(next) {
        let is_function = next == 0;
        let leads = |name: &str| {
            !is_function || name == "depends_on" || code.iter().any(|lead| lead == name)
        };
        let used = user
            .body
            .attributes()
            .filter(|attribute| leads(attribute.key.as_str()));
        let references: Vec<String> = used
            .flat_map(|attribute| module.references(&attribute.value))
            .collect();
        let own = scope.beside(user);
        let zip = zip_path(&own, user);
        let key = own.text(user, "s3_key");
        let zipped = ["source_dir", "source_file"]
            .iter()
            .find_map(|name| own.text(user, name));
        let zipped = if user.kind() == ARCHIVE {
            zipped.map(|path| own.path(&path))
        } else {
            None
        };
        // Any script that comes before a zip is made may add to it. One that only the function waits
        // for, such as a database's migration, is no part of a zip that an archive has made already.
        let comes_before_zip = user.kind() == ARCHIVE
            || is_script(user)
            || (zip.is_some() && !references.iter().any(|address| address.contains(ARCHIVE)));

        for block in module.blocks() {
            let is_referred_to = references.contains(&block.address);
            let text = |name| scope.beside(block).text(block, name);
            let is_builder = match block.kind() {
                CALL => is_referred_to && only_packages(block),
                // An object that Terraform only looks up was uploaded by something else.
                kind if block.keyword != "resource" && kind != ARCHIVE => false,
                ARCHIVE => {
                    is_referred_to
                        || (zip.is_some()
                            && text("output_path").map(|path| scope.path(&path)) == zip)
                }
                kind if OBJECTS.contains(&kind) => {
                    let mut code = code.iter().filter_map(|name| user.get(name));
                    code.any(|value| module.references(value).contains(&block.address))
                        || (key.is_some() && text("key") == key)
                }
                kind if SCRIPTS.contains(&kind) => {
                    let script = scope.beside(block).all_text(&block.body);
                    let names_zip = zip.as_deref().is_some_and(|zip| {
                        words(&script)
                            .any(|word| tree::file_name(Path::new(word)) == tree::file_name(zip))
                    });
                    let names_source = zipped
                        .as_deref()
                        .filter(|source| *source != scope.dir())
                        .is_some_and(|source| {
                            commands_of(&scope.beside(block), block)
                                .iter()
                                .any(|word| scope.path(word).starts_with(source))
                        });
                    let runs_commands = block.body.has_blocks("provisioner");
                    names_zip
                        || names_source
                        || (is_referred_to
                            && ((comes_before_zip && runs_commands) || BUILDS.is_match(&script)))
                }
                _ => false,
            };
            if is_builder && !chain.iter().any(|known| known.address == block.address) {
                chain.push(block);
            }
        }
        next += 1;
    }
    chain.split_off(1)
}

/// The words of a script's provisioners. Its triggers may name a source without writing to it.
fn commands_of(scope: &ScanScope, script: &Block) -> Vec<String> {
    let provisioners = script.body.get_blocks("provisioner");
    let text: String = provisioners
        .map(|provisioner| scope.all_text(&provisioner.body))
        .collect();
    words(&text).map(str::to_owned).collect()
}

/// The zip on disk that a function is given, or that an S3 object uploads.
pub fn zip_path(scope: &ScanScope, block: &Block) -> Option<PathBuf> {
    let names: &[&str] = if OBJECTS.contains(&block.kind()) {
        &["source"]
    } else {
        &["filename", "local_existing_package"]
    };
    let written = names.iter().find_map(|name| scope.text(block, name))?;
    Some(scope.path(&written))
}

/// Whether a call of terraform-aws-modules/lambda builds a zip, and makes no function or layer of it.
pub fn only_packages(call: &Block) -> bool {
    call.get("source_path").is_some()
        && call.get("create_layer").is_none()
        && is_off(call, "create_function")
}

/// Whether a switch is written as `false`, and so is off whatever the variables are.
pub fn is_off(block: &Block, switch: &str) -> bool {
    block.get(switch).and_then(Expression::as_bool) == Some(false)
}

/// Whether a block is there to run commands.
pub fn is_script(block: &Block) -> bool {
    SCRIPTS.contains(&block.kind())
}

pub fn words(script: &str) -> impl Iterator<Item = &str> {
    let words = script.split(|c: char| c.is_whitespace() || "\"';&|()=*".contains(c));
    words.filter(|word| !word.is_empty())
}
