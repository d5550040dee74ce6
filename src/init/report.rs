//! What was found, what was written, and what is left for the user to do.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::bucket::BucketStack;
use super::config_file;
use super::files::{FileAction, InitFile};
use super::migrate::Migration;
use super::next_steps::{self, Remaining};
use super::scan::{BlockLocation, RepositoryFiles, RepositoryScan, VARIABLE_BLOCK, WiringEdit};
use crate::config::{Code, FILE_NAME, Project, Target};
use crate::terraform::config::edit::assignments;
use crate::ui;

const NEW_FUNCTION: &str = "\
s3_bucket        = var.lambda_artifacts[\"NAME\"].bucket
s3_key           = var.lambda_artifacts[\"NAME\"].key
source_code_hash = var.lambda_artifacts[\"NAME\"].source_code_hash
runtime          = var.lambda_artifacts[\"NAME\"].runtime
handler          = var.lambda_artifacts[\"NAME\"].handler
architectures    = [var.lambda_artifacts[\"NAME\"].architecture]";

/// The result of `init`, which is printed for people or as JSON.
pub struct InitReport {
    pub(super) tree: RepositoryFiles,
    pub(super) scan: RepositoryScan,
    /// The config that was written, or the one that was there.
    pub(super) project: Project,
    pub(super) files: Vec<InitFile>,
    pub(super) bucket_stacks: Vec<BucketStack>,
    pub(super) branch: String,
    /// None without `--migrate`.
    pub(super) migration: Option<Migration>,
    pub(super) is_set_up: bool,
    pub(super) dry_run: bool,
}

impl InitReport {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.scan.notes.clone();
        for (name, function) in &self.scan.functions {
            match (&function.missing, function.remark) {
                (Some(advice), _) => {
                    warnings.push(format!("`{name}` cannot be packaged yet: {advice}"))
                }
                (None, Some(remark)) => warnings.push(format!("`{name}`: {remark}")),
                (None, None) => {}
            }
        }
        let guessed = self
            .scan
            .stacks
            .iter()
            .filter_map(|stack| Some((&stack.name, stack.remark?)));
        warnings.extend(guessed.map(|(name, remark)| format!("the stack `{name}`: {remark}")));
        warnings.extend(
            self.migration
                .iter()
                .flat_map(|migration| migration.left.clone()),
        );
        let edited = self
            .files
            .iter()
            .filter(|file| matches!(file.action, FileAction::KeepEdited { .. }));
        warnings.extend(edited.map(|file| {
            format!(
                "`{}` has been edited, so it was not updated: `--update --dry-run` shows the difference, and deleting it has it written again",
                self.tree.show(&file.path)
            )
        }));
        if self.project.targets.is_empty() && self.scan.functions.is_empty() {
            warnings.push(format!(
                "no function was found: add a `[functions.NAME]` table to `{FILE_NAME}`"
            ));
        }
        if self.project.stacks.is_empty() {
            warnings.push(format!(
                "there is no stack yet: add a `[stacks.NAME]` table to `{FILE_NAME}`"
            ));
        }
        warnings
    }

    pub fn json(&self) -> Value {
        let paths = |is_meant: fn(&InitFile) -> bool| {
            let files = self.files.iter().filter(|file| is_meant(file));
            files
                .map(|file| self.tree.show(&file.path))
                .collect::<Vec<_>>()
        };
        let stacks = self.project.stacks.iter().map(|stack| &stack.name);
        json!({
            "functions": self.project.targets.keys().collect::<Vec<_>>(),
            "stacks": stacks.collect::<Vec<_>>(),
            "new_files": paths(|file| file.action == FileAction::Create),
            "changed_files": paths(|file| matches!(file.action, FileAction::Rewrite { .. })),
            "kept_files": paths(|file| !file.is_written()),
            "lost_files": self.migration.iter().flat_map(|migration| &migration.lost).collect::<BTreeMap<_, _>>(),
            "wiring": self.scan.wiring,
            "warnings": self.warnings(),
        })
    }

    pub fn print(&self) {
        let functions: Vec<_> = self
            .project
            .targets
            .values()
            .map(|function| self.row(function))
            .collect();
        let stacks = self.project.stacks.iter();
        let stacks: Vec<_> = stacks
            .map(|stack| vec![stack.name.to_string(), self.tree.show(&stack.dir)])
            .collect();
        let tables = [
            (&["name", "runtime", "handler", "code"][..], functions),
            (&["stack", "folder"], stacks),
        ];
        for (header, rows) in tables.iter().filter(|(_, rows)| !rows.is_empty()) {
            ui::print_table(header, rows);
            ui::print("");
        }
        let mut parts = vec![
            self.files
                .iter()
                .map(|file| self.file_line(file))
                .collect::<Vec<_>>()
                .join("\n"),
        ];
        if self.dry_run {
            parts.extend(self.files.iter().filter_map(|file| self.preview(file)));
        }
        parts.extend(self.config_additions());
        match &self.migration {
            None => parts.extend(self.wiring()),
            Some(Migration { expect, .. }) if expect.is_empty() => {}
            Some(Migration { expect, .. }) => {
                let lines: String = expect.iter().map(|line| format!("\n  - {line}.")).collect();
                parts.push(format!("In the first plan, besides new code:{lines}"));
            }
        }
        parts.extend(self.lost_files());
        parts.extend(self.undeclared());
        parts.extend(next_steps::text(&Remaining {
            tree: &self.tree,
            project: &self.project,
            bucket_stacks: &self.bucket_stacks,
            branch: &self.branch,
            program: match (&self.scan.tools.terraform, &self.scan.tools.tofu) {
                (None, Some(_)) => "tofu",
                _ => "terraform",
            },
            migrated: (self.files.iter())
                .filter(|file| matches!(file.action, FileAction::Rewrite { .. }))
                .map(|file| self.tree.show(&file.path))
                .filter(|path| path.ends_with(".tf"))
                .collect(),
            is_set_up: self.is_set_up,
            can_migrate: self.migration.is_none()
                && (!self.scan.wiring.edits.is_empty() || self.scan.list.is_some()),
        }));
        ui::print(parts.join("\n\n"));
    }

    fn row(&self, target: &Target) -> Vec<String> {
        let code = match &target.code {
            Code::Source(source) => self.tree.show(&source.path),
            Code::Image(image) => image.clone(),
            Code::Placeholder => "(placeholder)".into(),
        };
        let handler =
            target
                .handler
                .as_deref()
                .unwrap_or(if target.is_layer { "(layer)" } else { "-" });
        vec![
            target.name.to_string(),
            target.runtime.clone().unwrap_or("-".into()),
            handler.into(),
            code,
        ]
    }

    fn file_line(&self, file: &InitFile) -> String {
        let path = self.tree.show(&file.path);
        match (&file.action, self.dry_run) {
            (FileAction::Create, false) => format!("Wrote {path}"),
            (FileAction::Create, true) => format!("Would write {path}"),
            (FileAction::Rewrite { .. }, false) => format!("Changed {path}"),
            (FileAction::Rewrite { .. }, true) => format!("Would change {path}"),
            (FileAction::Keep, _) => format!("Kept {path}, which exists"),
            (FileAction::KeepEdited { .. }, _) => format!("Kept {path}, which has been edited"),
        }
    }

    /// A new file's text, or the difference from the file that is there.
    fn preview(&self, file: &InitFile) -> Option<String> {
        let path = self.tree.show(&file.path);
        match &file.action {
            FileAction::Create => Some(format!("{path}:\n\n{}", indented(&file.content))),
            FileAction::Rewrite { before } | FileAction::KeepEdited { before } => {
                let diff = similar::TextDiff::from_lines(before, &file.content);
                let text = diff
                    .unified_diff()
                    .header(&format!("a/{path}"), &format!("b/{path}"))
                    .to_string();
                Some(text.trim_end_matches('\n').to_owned())
            }
            FileAction::Keep => None,
        }
    }

    /// The functions and stacks that an existing config lacks.
    fn config_additions(&self) -> Option<String> {
        let is_kept = self
            .files
            .iter()
            .any(|file| !file.is_written() && file.path.ends_with(FILE_NAME));
        let functions = self.scan.functions.iter();
        let functions =
            functions.map(|(name, found)| config_file::function(&self.tree, name, found));
        let stacks = self.scan.stacks.iter();
        let stacks = stacks.filter(|stack| {
            self.project
                .stacks
                .iter()
                .all(|known| known.dir != stack.dir)
        });
        let stacks = stacks.map(|stack| config_file::stack(&self.tree, stack));
        let tables: Vec<_> = functions.chain(stacks).collect();
        (is_kept && !tables.is_empty())
            .then(|| format!("To {FILE_NAME}, add:\n\n{}", indented(&tables.join("\n\n"))))
    }

    fn wiring(&self) -> Vec<String> {
        let wiring = &self.scan.wiring;
        let mut parts = Vec::new();
        if !wiring.declare_in.is_empty() {
            let folders = wiring
                .declare_in
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join("`, `");
            parts.push(format!(
                "To the Terraform in `{folders}`, add:\n\n{}",
                indented(VARIABLE_BLOCK)
            ));
        }
        parts.extend(wiring.edits.iter().map(describe));
        if self.scan.list.is_some() {
            parts.push(
                "For each function in the list, merge its entry of .lambdaseal/module-inputs.json \
                 into the inputs of terraform-aws-modules/lambda."
                    .into(),
            );
        }
        parts
    }

    fn lost_files(&self) -> Option<String> {
        let lost = self
            .migration
            .as_ref()
            .map(|migration| &migration.lost)
            .filter(|lost| !lost.is_empty())?;
        let mut text = "The old zips had these files, and the new ones do not. To keep one, see its function's `exclude`:".to_owned();
        for (name, files) in lost {
            text += &format!("\n  {name}:");
            text.extend(
                files
                    .iter()
                    .map(|file| format!("\n    {}", file.escape_debug())),
            );
        }
        Some(text)
    }

    /// What to write for the functions that only the code has.
    fn undeclared(&self) -> Option<String> {
        let names = self
            .scan
            .undeclared
            .iter()
            .map(|name| name.as_str())
            .collect::<Vec<_>>()
            .join("`, `");
        let variable = (self.scan.wiring.declare_in.is_empty())
            .then(|| format!("\n\nand in its module:\n\n{}", indented(VARIABLE_BLOCK)));
        (!names.is_empty()).then(|| {
            format!(
                "No Terraform was found for `{names}`. In an aws_lambda_function, use:\n\n{}{}",
                indented(NEW_FUNCTION),
                variable.unwrap_or_default(),
            )
        })
    }
}

fn describe(edit: &WiringEdit) -> String {
    let removal = match edit.remove.join("`, `") {
        none if none.is_empty() => none,
        names => format!("remove `{names}` and "),
    };
    let mut text = format!(
        "In {}, {removal}add:\n\n{}",
        place(&edit.block),
        indented(&assignments(&edit.add))
    );
    let replaced = edit
        .replaces
        .iter()
        .map(|block| format!("This replaces {}.", place(block)));
    let after: Vec<String> = replaced.chain(edit.advice.iter().cloned()).collect();
    if !after.is_empty() {
        text = format!("{text}\n\n  {}", after.join("\n  "));
    }
    text
}

fn place(place: &BlockLocation) -> String {
    format!("{} ({}:{})", place.address, place.file, place.line)
}

fn indented(text: &str) -> String {
    let lines = text
        .lines()
        .map(|line| format!("    {line}").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}
