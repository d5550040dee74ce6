//! Sets a repository up: finds what it deploys, and writes a config and workflows for it.

mod accounts;
mod bucket;
mod bucket_folder;
mod config_file;
mod files;
mod git;
mod migrate;
mod next_steps;
mod report;
mod scan;
mod workflows;
mod writing;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use report::InitReport;

use crate::config::{self, FILE_NAME, StorageSettings};
use crate::error::{Error, Result};
use bucket::BucketSettings;
use files::{FileAction, InitFile};
use scan::{RepositoryFiles, RepositoryScan};

/// What the user asked of `init`. The flags in `commands/init.rs` describe each field.
pub struct InitRequest {
    /// The folder that gets the config.
    pub root: PathBuf,
    pub bucket: Option<String>,
    pub bucket_stack: Option<PathBuf>,
    pub branch: Option<String>,
    pub action: Option<String>,
    pub comments: bool,
    pub accounts: Vec<String>,
    pub migrate: bool,
    pub update: bool,
    pub dry_run: bool,
}

/// Writes the files that the repository lacks, and returns what was found and written.
pub fn run(request: InitRequest) -> Result<InitReport> {
    let finished = finish_earlier_run(&request)?;
    let tree = RepositoryFiles::read(request.root.clone())?;
    let config_path = tree.root.join(FILE_NAME);
    let existing = config_path
        .exists()
        .then(|| config::load(Some(&config_path), &StorageSettings::default()));
    let existing = existing.transpose()?;
    let mut scan = scan::scan(&tree, existing.as_ref());
    scan.notes.extend(finished);
    refuse_terragrunt_stacks(&tree, &mut scan, existing.is_some())?;
    scan::set_accounts(&mut scan.stacks, &request.accounts)?;
    let for_the_config = [
        ("--bucket", request.bucket.is_some()),
        ("--account", !request.accounts.is_empty()),
    ];
    for (flag, _) in for_the_config
        .iter()
        .filter(|(_, is_given)| *is_given && existing.is_some())
    {
        scan.notes.push(format!(
            "`{flag}` was not used, because `{FILE_NAME}` exists: set it there"
        ));
    }

    if existing.is_none() {
        scan.notes.extend(scan::region_notes(&scan.stacks));
    }

    let mut bucket = request.bucket.as_deref();
    if existing.is_none()
        && config_file::has_bucket_for_each_stack(&scan)
        && bucket.take().is_some()
    {
        scan.notes.push(
            "`--bucket` was not used, because each stack gets a bucket in its own account".into(),
        );
    }
    let text = config_file::render(&tree, &scan, bucket);
    let project = match existing {
        Some(project) => project,
        // Loading it first means that a bad `--bucket` stops us before anything is written.
        None => config::from_text(&config_path, text.clone())?,
    };
    if !config_path.exists() && request.bucket_stack.is_none() {
        for (region, bucket) in &project.storage.regional_buckets {
            scan.notes.push(format!(
                "a function is in {region}, so it needs the bucket `{bucket}` there: `--bucket-stack` makes it"
            ));
        }
    }
    let mut files = vec![InitFile::new(config_path, text)];
    let functions = scan
        .wiring
        .moves
        .iter()
        .flat_map(|migration| &migration.functions);
    let inline_code: BTreeMap<_, _> = functions
        .flat_map(|function| function.inline_code.clone())
        .collect();
    files.extend(
        inline_code
            .into_iter()
            .map(|(path, code)| InitFile::new(path, code)),
    );
    let workflows = workflows::render(&tree, &scan.tools, &project, &request)?;
    let is_current = |file: &InitFile| file.action == FileAction::Keep;
    let is_set_up =
        request.update && request.bucket_stack.is_none() && workflows.files.iter().all(is_current);
    files.extend(workflows.files);
    scan.notes.extend(workflows.notes);

    let mut bucket_stacks = Vec::new();
    if let Some(dir) = &request.bucket_stack {
        let origin = git::OriginRemote::of(&tree.repository);
        let settings = BucketSettings {
            project: &project,
            found: &scan.stacks,
            origin: origin.as_ref(),
            branch: &workflows.branch,
        };
        let (stacks, more) = bucket::files(&config::absolute(&tree.root, dir), &settings)?;
        bucket_stacks = stacks;
        files.extend(more);
    }

    let mut migration = None;
    if request.migrate {
        let planned = migration.insert(migrate::plan(&tree, &scan, &project)?);
        if !request.dry_run {
            refuse_uncommitted(&tree, &planned.files)?;
        }
        // Last, so that inline code is in its file before it leaves the Terraform.
        files.append(&mut planned.files);
    }
    if !request.dry_run {
        writing::write_all(&tree.root, &files)?;
    }
    Ok(InitReport {
        tree,
        scan,
        project,
        files,
        bucket_stacks,
        branch: workflows.branch,
        migration,
        is_set_up,
        dry_run: request.dry_run,
    })
}

/// Refuses a migration that would rewrite uncommitted files, since git could not restore them.
fn refuse_uncommitted(tree: &RepositoryFiles, files: &[InitFile]) -> Result<()> {
    let uncommitted = files
        .iter()
        .filter(|file| !git::is_committed(&tree.repository, &file.path));
    let names: Vec<String> = uncommitted.map(|file| tree.show(&file.path)).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(
        Error::refused("`--migrate` would rewrite files that have uncommitted changes")
            .detail(format!(
                "They are `{}`. Nothing was written.",
                names.join("`, `")
            ))
            .help("commit them and run this again; `--dry-run` shows the changes without that"),
    )
}

/// Finishes a run that was cut short, and returns a note that says so.
fn finish_earlier_run(request: &InitRequest) -> Result<Option<String>> {
    if !writing::is_unfinished(&request.root) {
        return Ok(None);
    }
    if request.dry_run {
        return Err(
            Error::refused("an earlier `init` was cut short while it wrote its files")
                .help("run `init` without `--dry-run`, which finishes it"),
        );
    }
    let written = writing::finish(&request.root)?;
    let note = || {
        format!(
            "an earlier `init` was cut short, and `{}` got what it had left to write",
            written.join("`, `")
        )
    };
    Ok((!written.is_empty()).then(note))
}

/// Refuses `terragrunt.stack.hcl`. Its units exist only once Terragrunt generates them, and
/// lambdaseal runs a unit from its folder in the checkout.
fn refuse_terragrunt_stacks(
    tree: &RepositoryFiles,
    scan: &mut RepositoryScan,
    has_config: bool,
) -> Result<()> {
    const HELP: &str = "give its units `no_dot_terragrunt_stack = true`, run `terragrunt stack generate`, commit the units, and run `init` again";
    let files = scan.configurations.stack_files.iter();
    let is_generated = |file: &&PathBuf| {
        let mut units = scan.configurations.units.keys();
        units.any(|unit| file.parent().is_some_and(|dir| unit.starts_with(dir)))
    };
    let files: Vec<String> = files
        .filter(|file| !is_generated(file))
        .map(|file| tree.show(file))
        .collect();
    if files.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the Terragrunt stack of `{}` is not supported",
        files.join("`, `")
    );
    if scan.stacks.is_empty() && !has_config {
        return Err(Error::usage(message)
            .detail("Its units exist only once they are generated. Nothing was written.")
            .help(HELP));
    }
    scan.notes
        .push(format!("{message}, and was left out: {HELP}"));
    Ok(())
}
