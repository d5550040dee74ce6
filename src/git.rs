//! The one way to run git on the user's repository.

use std::path::Path;
use std::process::Command;

use crate::error::{Context as _, Error, Result};

/// git in a folder, with no hooks and no prompts.
pub fn command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    // In a container job the checkout belongs to another user.
    git.args(["-c", "safe.directory=*", "-c", "core.hooksPath=/dev/null"]);
    git.current_dir(dir).env("GIT_TERMINAL_PROMPT", "0");
    git
}

/// What a command prints. If it fails, the error is git's own message.
pub fn bytes(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output().context(|| "cannot run git")?;
    if !output.status.success() {
        return Err(Error::new(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(output.stdout)
}

/// Like [`bytes`], as text without the last line's end.
pub fn text(git: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(git)?).trim_end().to_owned())
}
