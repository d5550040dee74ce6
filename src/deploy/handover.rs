//! Writing a stack's artifacts where its tool reads them.
//!
//! Terraform is passed a file of the stack's own. Terragrunt units read `.lambdaseal/` by a fixed
//! path, so stacks that run at once may share those files only while they agree on the content.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;
use tracing::debug;

use crate::config::{Project, Stack, Storage};
use crate::error::Result;
use crate::name::Name;
use crate::package::{Artifacts, handoff};

/// The stacks that are reading the shared files now.
#[derive(Default)]
pub(super) struct SharedFiles(watch::Sender<Vec<Arc<Reader>>>);

struct Reader {
    stack: Name,
    storage: Storage,
    artifacts: Artifacts,
}

/// A stack's variables file. While this lives, the shared files hold the same artifacts.
pub struct Handover {
    pub file: PathBuf,
    reader: Arc<Reader>,
    readers: watch::Sender<Vec<Arc<Reader>>>,
}

impl Drop for Handover {
    fn drop(&mut self) {
        let is_other = |reader: &Arc<Reader>| !Arc::ptr_eq(reader, &self.reader);
        self.readers.send_modify(|all| all.retain(is_other));
    }
}

/// Writes the files. A stack that `reads_shared` files waits for those that need other content.
pub(super) async fn write(
    shared: &SharedFiles,
    project: &Project,
    stack: &Stack,
    artifacts: Artifacts,
    reads_shared: bool,
) -> Result<Handover> {
    let name = &stack.name;
    let dir = handoff::make_dir(project, &format!("variables/{name}"))?;
    let handover = Handover {
        file: handoff::write_tfvars(&dir, &artifacts)?,
        readers: shared.0.clone(),
        reader: Arc::new(Reader {
            stack: name.clone(),
            storage: stack.storage.clone(),
            artifacts,
        }),
    };
    let Handover {
        reader, readers, ..
    } = &handover;
    readers.send_modify(|all| all.retain(|reader| reader.stack != *name));
    let mut changes = readers.subscribe();
    loop {
        let content = shared_content(reader, &changes.borrow_and_update());
        match content {
            Some(content) => drop(handoff::write(project, Some(stack), &content)?),
            None if !reads_shared => {}
            None => {
                debug!("`{name}` waits for a stack that reads other artifacts from the same files");
                changes.changed().await.expect("the sender is alive");
                continue;
            }
        }
        if reads_shared {
            readers.send_modify(|all| all.push(reader.clone()));
        }
        return Ok(handover);
    }
}

/// What the files must hold for a new reader and the present ones. None if they disagree.
fn shared_content(new: &Reader, present: &[Arc<Reader>]) -> Option<Artifacts> {
    let mut content = new.artifacts.clone();
    let present = present
        .iter()
        .filter(|reader| reader.storage == new.storage);
    for (name, artifact) in present.flat_map(|reader| &reader.artifacts) {
        if content.entry(name.clone()).or_insert(artifact.clone()) != artifact {
            return None;
        }
    }
    Some(content)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::samples;
    use crate::records::stored_artifact::{self, ArtifactRole};

    fn reader(bucket: &str, function: &str, code: &str) -> Arc<Reader> {
        let artifacts = samples::artifacts(&[(function, code, ArtifactRole::Kept)]);
        Arc::new(Reader {
            stack: Name::new("any").unwrap(),
            storage: Storage {
                bucket: Some(bucket.into()),
                ..Storage::default()
            },
            artifacts: stored_artifact::artifacts(&artifacts),
        })
    }

    #[test]
    fn stacks_share_the_files_unless_they_need_other_code_for_one_function() {
        let new = reader("one", "api", "new");
        let size = |present| shared_content(&new, &[present]).map(|all| all.len());
        assert_eq!(size(reader("one", "api", "new")), Some(1));
        assert_eq!(size(reader("one", "worker", "old")), Some(2));
        assert_eq!(size(reader("one", "api", "old")), None);
        assert_eq!(size(reader("two", "api", "old")), Some(1));
    }
}
