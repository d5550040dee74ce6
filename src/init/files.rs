//! A file that `init` would write, and what becomes of it.

use std::path::PathBuf;

pub struct InitFile {
    pub path: PathBuf,
    pub content: String,
    pub action: FileAction,
}

#[derive(PartialEq, Eq)]
pub enum FileAction {
    Create,
    /// It is not written, because something has its name already, even if only a dangling link.
    Keep,
    Rewrite {
        before: String,
    },
    /// It would be rewritten, but a user has edited it.
    KeepEdited {
        before: String,
    },
}

impl InitFile {
    /// A file that is written only where there is none.
    pub fn new(path: PathBuf, content: String) -> Self {
        let action = match path.symlink_metadata() {
            Ok(_) => FileAction::Keep,
            Err(_) => FileAction::Create,
        };
        Self {
            path,
            content,
            action,
        }
    }

    pub fn is_written(&self) -> bool {
        matches!(self.action, FileAction::Create | FileAction::Rewrite { .. })
    }
}
