//! The changes that make Terraform take its code from lambdaseal.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::configuration::INPUTS;
use super::declared::{FunctionDeclaration, Style, VARIABLE};
use super::found::FoundFunction;
use super::names::ArtifactKey;
use super::packaging::{self, MODULE_PACKAGING};
use super::tree::{self, RepositoryFiles};
use crate::name::Name;
use crate::terraform::config::{Block, Module, attribute};

pub const VARIABLE_BLOCK: &str = "variable \"lambda_artifacts\" {\n  type = any\n}";

#[derive(Default, Serialize)]
pub struct Wiring {
    /// The folders whose module must declare the variable.
    pub declare_in: BTreeSet<String>,
    pub edits: Vec<WiringEdit>,
    /// The same changes, as `--migrate` needs them.
    #[serde(skip)]
    pub moves: Vec<BlockMigration>,
}

/// All that it takes for one block to get its code from lambdaseal.
pub struct BlockMigration {
    /// The folder of its module or unit.
    pub dir: PathBuf,
    pub block: Block,
    pub remove: Vec<String>,
    pub add: Vec<(&'static str, String)>,
    /// The runtime, the handler and the architecture, each with the artifact's field for it.
    pub facts: Vec<(&'static str, String)>,
    /// The expression for its artifact, if that holds anywhere in the module.
    pub artifact: Option<String>,
    /// Each instance's name in the config. None if they cannot be told.
    pub names: Option<Vec<Name>>,
    /// Each instance as Terraform has it.
    pub functions: Vec<FoundFunction>,
    /// The blocks that package its code now, from the zip back to the first step.
    pub replaces: Vec<Block>,
    /// The module calls that must pass the variable on.
    pub calls: Vec<WiringCall>,
    pub ignores_code: bool,
}

pub struct WiringCall {
    pub dir: PathBuf,
    pub block: Block,
    /// How it reaches the map of artifacts.
    pub artifacts: String,
}

#[derive(Serialize)]
pub struct WiringEdit {
    pub block: BlockLocation,
    /// Attributes to take out.
    pub remove: Vec<String>,
    /// Attributes to put in, each with its expression.
    pub add: Vec<(&'static str, String)>,
    /// Blocks that are no longer needed.
    pub replaces: Vec<BlockLocation>,
    pub advice: Vec<String>,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct BlockLocation {
    pub address: String,
    pub file: String,
    pub line: usize,
}

impl Wiring {
    pub(super) fn add(
        &mut self,
        tree: &RepositoryFiles,
        declaration: &FunctionDeclaration,
        key: &ArtifactKey,
    ) {
        let mut edit = WiringEdit::of(tree, declaration.block);
        let index = match key {
            ArtifactKey::Expression(expression) => expression.as_str(),
            ArtifactKey::OneOf(names) => {
                let names: Vec<&str> = names.iter().map(|name| name.as_str()).collect();
                edit.advice.push(format!(
                    "For NAME, pass in one of `{}`.",
                    names.join("`, `")
                ));
                "NAME"
            }
        };
        let artifact = format!(
            "{}[{index}]",
            self.artifacts(tree, declaration.module, declaration.block)
        );
        edit.add = code_lines(declaration, &artifact);
        let of_module = if declaration.style == Style::Module {
            MODULE_PACKAGING
        } else {
            &[]
        };
        let present = packaging::ATTRIBUTES
            .iter()
            .chain(of_module)
            .filter(|name| declaration.block.get(name).is_some());
        edit.remove = present.map(|name| name.to_string()).collect();
        edit.replaces = declaration
            .replaces
            .iter()
            .map(|block| BlockLocation::of(tree, block))
            .collect();
        let facts = facts(declaration, &artifact);
        let functions = declaration
            .instances
            .iter()
            .map(|instance| instance.function.clone());
        let mut moved = BlockMigration {
            dir: declaration.module.dir.clone(),
            block: declaration.block.clone(),
            remove: edit.remove.clone(),
            add: edit.add.clone(),
            facts: facts.clone(),
            artifact: (!index.contains("each.") && !index.contains("count.")).then_some(artifact),
            names: declaration
                .instances
                .iter()
                .map(|instance| key.name_of(instance))
                .collect(),
            replaces: declaration.replaces.iter().copied().cloned().collect(),
            calls: Vec::new(),
            functions: functions.collect(),
            ignores_code: ignores_code(declaration.block),
        };
        let written = facts
            .iter()
            .filter(|(name, _)| declaration.block.get(name).is_some());
        edit.remove
            .extend(written.map(|(name, _)| name.to_string()));
        edit.add.extend(facts);
        edit.drop_leftovers(declaration);
        self.edits.push(edit);

        for (module, call) in declaration
            .instances
            .iter()
            .flat_map(|instance| &instance.calls)
        {
            if call.get(VARIABLE).is_some() {
                continue;
            }
            let (mut edit, artifacts) = (
                WiringEdit::of(tree, call),
                self.artifacts(tree, module, call),
            );
            if self.edits.iter().all(|other| other.block != edit.block) {
                edit.add = vec![(VARIABLE, artifacts.clone())];
                self.edits.push(edit);
            }
            let (dir, block) = (module.dir.clone(), (*call).clone());
            moved.calls.push(WiringCall {
                dir,
                block,
                artifacts,
            });
        }
        self.moves.push(moved);
    }

    /// How a block reaches the map of artifacts.
    fn artifacts(&mut self, tree: &RepositoryFiles, module: &Module, block: &Block) -> String {
        if block.address == INPUTS {
            let file = tree::relative(
                &tree.root.join(".lambdaseal/artifacts.tfvars.json"),
                &module.dir,
            );
            return format!("jsondecode(file(\"${{get_terragrunt_dir()}}/{file}\")).{VARIABLE}");
        }
        if module.variable(VARIABLE).is_none() {
            self.declare_in.insert(tree.show(&module.dir));
        }
        format!("var.{VARIABLE}")
    }
}

/// The settings that a function's zip is built for. Read from the artifact, they move with the code
/// in an upgrade and in a rollback.
fn facts(declaration: &FunctionDeclaration, artifact: &str) -> Vec<(&'static str, String)> {
    let functions = || {
        declaration
            .instances
            .iter()
            .map(|instance| &instance.function)
    };
    let mut facts = Vec::new();
    if functions().any(|function| function.is_layer || function.is_image) {
        return facts;
    }
    if functions().all(|function| function.runtime.is_some()) {
        facts.push(("runtime", format!("{artifact}.runtime")));
    }
    if functions().all(|function| function.handler.is_some()) {
        facts.push(("handler", format!("{artifact}.handler")));
    }
    facts.push(("architectures", format!("[{artifact}.architecture]")));
    facts
}

fn ignores_code(block: &Block) -> bool {
    let mut lifecycle = block.body.get_blocks("lifecycle");
    let ignored = lifecycle.find_map(|block| attribute(&block.body, "ignore_changes"));
    let ignored = ignored.map(ToString::to_string).unwrap_or_default();
    ignored.trim() == "all"
        || packaging::ATTRIBUTES
            .iter()
            .any(|name| ignored.contains(name))
}

fn code_lines(declaration: &FunctionDeclaration, artifact: &str) -> Vec<(&'static str, String)> {
    let field = |name| format!("{artifact}.{name}");
    let mut lines = match declaration.style {
        _ if declaration.instances[0].function.is_image => vec![("image_uri", field("image_uri"))],
        Style::Resource => vec![
            ("s3_bucket", field("bucket")),
            ("s3_key", field("key")),
            ("source_code_hash", field("source_code_hash")),
        ],
        Style::Module => {
            let package = format!(
                "{{\n  bucket = {}\n  key    = {}\n}}",
                field("bucket"),
                field("key")
            );
            vec![("s3_existing_package", package)]
        }
    };
    if declaration.style == Style::Module {
        lines.insert(0, ("create_package", "false".into()));
    }
    lines
}

impl WiringEdit {
    fn of(tree: &RepositoryFiles, block: &Block) -> Self {
        let in_json = block
            .file
            .is_json()
            .then(|| "In JSON, write each expression as \"${...}\".".to_owned());
        Self {
            block: BlockLocation::of(tree, block),
            remove: Vec::new(),
            add: Vec::new(),
            replaces: Vec::new(),
            advice: Vec::from_iter(in_json),
        }
    }

    /// Deals with settings that would name a deleted block, or hide the new code from Terraform.
    fn drop_leftovers(&mut self, declaration: &FunctionDeclaration) {
        let awaited = declaration
            .block
            .get("depends_on")
            .map(|list| declaration.module.references(list));
        let is_replaced =
            |address: &String| self.replaces.iter().any(|place| place.address == *address);
        let (gone, kept): (Vec<_>, Vec<_>) = awaited.into_iter().flatten().partition(is_replaced);
        match (gone.is_empty(), kept.is_empty()) {
            (true, _) => {}
            (false, true) => self.remove.push("depends_on".into()),
            (false, false) => self
                .advice
                .push(format!("Take `{}` out of `depends_on`.", gone.join("`, `"))),
        }
        if ignores_code(declaration.block) {
            self.advice.push("Its `ignore_changes` would keep new code from being deployed: take the code's attributes out.".into());
        }
    }
}

impl BlockLocation {
    fn of(tree: &RepositoryFiles, block: &Block) -> Self {
        Self {
            address: block.address.clone(),
            file: tree.show(&block.file.path),
            line: block.line(),
        }
    }
}
