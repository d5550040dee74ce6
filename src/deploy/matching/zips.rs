//! Copies of a plan's zips on this machine, each fetched when it is first needed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::deploy::StackContext;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::tool::PrivateDir;

pub struct Zips<'a> {
    cx: &'a StackContext<'a>,
    artifacts: &'a StoredArtifacts,
    dir: Option<PrivateDir>,
    fetched: BTreeMap<Name, PathBuf>,
}

impl<'a> Zips<'a> {
    pub fn new(cx: &'a StackContext<'a>, artifacts: &'a StoredArtifacts) -> Self {
        Self {
            cx,
            artifacts,
            dir: None,
            fetched: BTreeMap::new(),
        }
    }

    /// The file lasts as long as `self`.
    pub async fn get(&mut self, name: &Name) -> Result<PathBuf> {
        if let Some(path) = self.fetched.get(name) {
            return Ok(path.clone());
        }
        let artifact = self.artifacts.get(name);
        let Some((key, sha256)) =
            artifact.and_then(|artifact| Some((artifact.key()?, artifact.sha256)))
        else {
            return Err(Error::new(format!("the plan has no zip of `{name}`")));
        };
        let dir = match &mut self.dir {
            Some(dir) => dir,
            none => none.insert(PrivateDir::new()?),
        };
        let file = format!("{name}.zip");
        let path = dir.join(&file);
        // This job has usually just built it. It is copied first, since another stack may build anew.
        let built = self.cx.run.project.output_dir().join("zips").join(file);
        let is_at_hand = fs_err::copy(built, &path).is_ok()
            && Sha256::of_reader(fs_err::File::open(&path)?)? == sha256;
        if !is_at_hand {
            self.cx.store.download(key, &path, &sha256).await?;
        }
        self.fetched.insert(name.clone(), path.clone());
        Ok(path)
    }
}
