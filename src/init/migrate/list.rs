//! Migrates a Terragrunt unit that feeds a list of functions to the module's `wrappers`.

use hcl_edit::expr::Expression;

use super::{Migration, MigrationInput, obstacles};
use crate::init::scan::{INPUTS, relative};
use crate::terraform::config::Block;
use crate::terraform::config::edit::{Edits, span_of, text_of};

const PACKAGES: &str = ".lambdaseal/module-inputs.json";

/// Merges each function's package into its item, last, so that it beats the item's own.
pub fn merge_packages(repository: &MigrationInput, edits: &mut Edits, migration: &mut Migration) {
    for stack in &repository.project.stacks {
        let unit = repository.scan.configurations.units.get(&stack.dir);
        let Some(call) = unit
            .and_then(|unit| unit.block(INPUTS))
            .filter(|call| needs_packages(call))
        else {
            continue;
        };
        let file = relative(&repository.project.root.join(PACKAGES), &stack.dir);
        let packages = format!("jsondecode(file(\"${{get_terragrunt_dir()}}/{file}\"))");
        let packages = repository.for_stack(&stack.dir, &packages);
        let reason = match (obstacles::in_block(call), item_and_name(call)) {
            (Some(reason), _) => reason,
            _ if repository.project.targets.is_empty() => {
                "the config has no functions. Name their list in `functions_from`".into()
            }
            (None, None) => format!(
                "its `items` are no loop over functions with a `function_name`. Merge each one's entry of `{packages}` into it by hand"
            ),
            (None, Some((item, name))) => {
                let text = text_of(&call.file, item).replace("\r\n", "\n");
                let merged = format!("merge({text}, lookup({packages}, {name}, {{}}))");
                edits.replace(&call.file, span_of(item), &merged);
                continue;
            }
        };
        migration.left.push(format!(
            "{} was left as it is: {reason}",
            repository.place(call)
        ));
    }
}

fn needs_packages(call: &Block) -> bool {
    let source = call
        .get("source")
        .map(ToString::to_string)
        .unwrap_or_default();
    ["terraform-aws-modules/", "lambda", "wrappers"]
        .iter()
        .all(|part| source.contains(part))
        && !call.file.text.contains("module-inputs.json")
}

/// The expression that gives one item, and the one that gives its function's name in the list.
fn item_and_name(call: &Block) -> Option<(&Expression, String)> {
    let items = call.get("items")?;
    let each = items.as_for_expr()?;
    let name = format!("{}.function_name", each.intro.value_var.as_str());
    (text_of(&call.file, items).contains(&name) && !each.grouping)
        .then_some((&each.value_expr, name))
}
