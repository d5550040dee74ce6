//! The user's own build command, which fills `$LAMBDASEAL_OUT`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::tool::ToolFailureCause;
use super::{BuildJob, Tree, files, layer, tool};
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::package::parallel::lock;
use crate::package::runtimes::Runtime;

/// 1980-01-01, the date of every entry in our zips.
pub const SOURCE_DATE_EPOCH: &str = "315532800";

/// The shell's exit code for a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// A lock for each folder. Two commands in one would write over each other's working files.
#[derive(Default)]
struct Turns(Memo<PathBuf, Arc<Mutex<()>>>);

/// Runs the script in `dir`, and returns what it wrote.
pub fn run(job: BuildJob, script: &str, dir: &Path) -> Result<Tree> {
    let BuildJob {
        target, scratch, ..
    } = job;
    let turn = job.cache::<Turns>().0.get_now(dir.to_owned(), Arc::default);
    let _turn = lock(&turn);

    let out = scratch.folder()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-e", "-c", script]).current_dir(dir);
    shell.env("LAMBDASEAL_OUT", &out).envs([
        ("LAMBDASEAL_NAME", target.name.as_str()),
        (
            "LAMBDASEAL_RUNTIME",
            target.runtime.as_deref().unwrap_or(""),
        ),
        ("LAMBDASEAL_ARCHITECTURE", target.architecture.as_str()),
        ("SOURCE_DATE_EPOCH", SOURCE_DATE_EPOCH),
    ]);
    tool::run(&mut shell, "its `command`").map_err(|failure| match failure.cause {
        ToolFailureCause::Exited(status) if status.code() == Some(NOT_FOUND) => Error::from(
            failure,
        )
        .help("install that program in an earlier step. A relative path starts from `source`"),
        _ => failure.into(),
    })?;
    // A command may remove the folder, to move its own into that place.
    fs_err::create_dir_all(&out)?;

    let dir = scratch.folder()?;
    // npm's launchers are links, which do not work as copies.
    scratch.copy(&out, &dir, |path, _| {
        path.ends_with("node_modules/.bin") || path.ends_with(".gitignore")
    })?;
    if files::list(&dir)?.is_empty() {
        if let Some(first) = files::list(&out)?.first() {
            let first = first.display();
            return Err(Error::new(format!(
                "its `command` wrote only files that never ship, such as `{first}`"
            ))
            .help("have the command put the function's code in `$LAMBDASEAL_OUT` too"));
        }
        return Err(
            Error::new("its `command` wrote no file to `$LAMBDASEAL_OUT`")
                .help("have the command put what should be deployed in that folder"),
        );
    }
    let to = layer::folder_for(target, Runtime::of(target).family, &dir);
    Ok(Tree { dir, to })
}
