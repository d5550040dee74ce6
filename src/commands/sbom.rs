//! `sbom`: the packages in a zip, or in all that a stack runs, as CycloneDX.

use std::path::PathBuf;

use super::diff;
use super::flags::{ProjectFlags, StackFlags};
use crate::deploy::RunContext;
use crate::error::{Error, Result};
use crate::inventory::{InventoriedCode, Inventory, cyclonedx};
use crate::status::packages;
use crate::ui;

#[derive(clap::Args)]
pub struct SbomArgs {
    /// A path, an s3:// URL, a key in the bucket, or NAME/HASH [default: all that the stack runs]
    #[arg(conflicts_with_all = ["stack", "stack_dir"])]
    zip: Option<String>,
    /// Write the document to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

pub async fn run(args: SbomArgs) -> Result<()> {
    let (document, all) = match &args.zip {
        Some(zip) => {
            let source = diff::find(zip, &args.project).await?;
            let code = InventoriedCode::new(zip, Inventory::of(source).await?);
            (cyclonedx::of_zip(&code), vec![code])
        }
        None => {
            let project = args.project.load()?;
            let stack = args.stack.select_one(&project)?;
            let run = RunContext::without_github(project);
            let all = packages::live_code(&run, &stack).await?.ok_or_else(|| {
                Error::new(format!(
                    "`{}` has no apply in its history, so what it runs is unknown",
                    stack.name
                ))
                .help("check the stack and the bucket, or name a zip")
            })?;
            (cyclonedx::of_stack(stack.name.as_str(), &all), all)
        }
    };
    match &args.output {
        Some(file) => fs_err::write(file, format!("{document:#}\n"))?,
        None => ui::print_json(&document)?,
    }
    all.iter().for_each(InventoriedCode::log_doubts);
    let failures = all.into_iter().filter_map(|code| code.failure);
    Error::gather(failures.collect(), |failed| {
        format!("{failed} zips could not be read")
    })
}
