//! Gathers the entries of one zip: the target's own files, and what its builder adds to them.

use std::collections::HashMap;

use tracing::debug;

use super::builders::{TargetBuilds, Tree};
use super::contents::{self, Suppliers, ZipEntry, ZipPart};
use super::reuse::{BuildNotes, Dependencies, Key};
use super::secrets::{Maker, Screen, SecretScanner};
use super::selection::{Selection, Selector, cannot_package};
use crate::config::{Source, Target};
use crate::error::{Error, Result};
use crate::log::OrLog as _;

/// Collects the zip entries of one target: its own files, and those that its build makes.
pub struct Gatherer<'a> {
    pub target: &'a Target,
    pub source: &'a Source,
    pub selection: &'a Selection,
    pub selector: &'a Selector,
    pub builds: &'a TargetBuilds,
    pub secrets: &'a SecretScanner,
}

/// Where the builder's part of a zip comes from.
enum Installed {
    Now(Vec<Tree>),
    Earlier(Vec<ZipEntry>),
}

impl Gatherer<'_> {
    /// The entries in order, and what a later build may take from them.
    ///
    /// A build that warns is always made in full, since only that gives the warning again.
    pub fn gather(&self) -> Result<(Vec<ZipEntry>, BuildNotes)> {
        let (target, source, earlier) = (self.target, self.source, self.builds.earlier());
        let (mut whole, mut key) = (None, None);
        if earlier.is_kept() {
            whole = self.whole_key()?;
            key = self
                .builds
                .dependencies_key(target, source)
                .or_log("work out the key")
                .flatten();
        }
        let warnings = || self.builds.warnings().about(&target.name).len();
        let before = warnings();
        let reused = key.as_ref().and_then(|key| earlier.dependencies(key));
        let reused = reused.and_then(|entries| {
            let gathered = self.with(Installed::Earlier(entries));
            gathered.or_log("reuse the dependencies")
        });
        let (entries, installed) = match reused {
            Some(gathered) if warnings() == before => gathered,
            _ if let Some(found) = whole.as_ref().and_then(|whole| earlier.whole(whole)) => {
                debug!(
                    "`{}` is not built: the pull request's last plan has its zip",
                    target.name
                );
                return Ok(found);
            }
            _ => self.with(Installed::Now(self.builds.run(target, source)?))?,
        };
        let mut notes = BuildNotes {
            installs: self.builds.installs_of(&target.name),
            ..BuildNotes::default()
        };
        if warnings() == before {
            notes.whole = whole;
            if self.builds.is_repeatable(&target.name) {
                let both = key.zip(installed);
                notes.dependencies =
                    both.map(|(key, indexes)| Dependencies::new(key, indexes.into_iter()));
            }
        }
        Ok((entries, notes))
    }

    /// The key under which the whole zip can be reused. None if nothing is built, or if the sources
    /// alone do not decide the result.
    fn whole_key(&self) -> Result<Option<String>> {
        let is_built = !self.selection.digest.build_inputs.is_empty();
        if !is_built || (self.source.command.is_some() && self.source.inputs.is_none()) {
            return Ok(None);
        }
        let settings = self.builds.installer_settings(self.target, self.source);
        let Some(settings) = settings.or_log("read the installer's settings").flatten() else {
            return Ok(None);
        };
        let mut key = Key::new("whole");
        key.text(&settings).text(&self.selection.digest.finish()?);
        Ok(Some(
            key.text(&format!("{:?}", self.target.skip_checks)).finish(),
        ))
    }

    /// All the entries, less credentials. Also gives the indexes of the installed ones, unless one of
    /// those is not in the zip as it was installed.
    fn with(&self, installed: Installed) -> Result<(Vec<ZipEntry>, Option<Vec<usize>>)> {
        let (target, source) = (self.target, self.source);
        let failed = |error: Error| cannot_package(target, error);
        let mut parts = self.selection.parts.clone();
        if source.command.is_some() {
            parts.extend(self.selector.includes(source).map_err(failed)?);
        }
        let mut screen = Screen::new(self.secrets, target, source, &self.selection.layout);
        let mut entries: Vec<ZipEntry> = Vec::new();
        for part in parts {
            entries.extend(screen.sift(part, Maker::User).map_err(failed)?.entries());
        }
        let own: Vec<_> = entries
            .iter()
            .map(|entry| (&*entry.path, &*entry.blob.path))
            .collect();
        let bytecode = self.builds.bytecode(target, source, &own)?;

        let mut built = Vec::new();
        let mut add_tree = |Tree { dir, to }, maker, entries: &mut Vec<ZipEntry>| -> Result<()> {
            let files = self
                .selector
                .files
                .list(&dir, &source.exclude)
                .map_err(failed)?;
            entries.extend(
                screen
                    .sift(ZipPart { files, to }, maker)
                    .map_err(failed)?
                    .entries(),
            );
            built.push(dir);
            Ok(())
        };
        let first_installed = entries.len();
        match installed {
            Installed::Now(trees) => {
                for (index, tree) in trees.into_iter().enumerate() {
                    let is_output = index == 0 && source.command.is_some();
                    let maker = if is_output {
                        Maker::Command
                    } else {
                        Maker::Builder
                    };
                    add_tree(tree, maker, &mut entries)?;
                }
            }
            Installed::Earlier(reused) => {
                self.builds.check_own_code(target, source, &reused)?;
                debug!(
                    "`{}` takes its dependencies from an earlier zip",
                    target.name
                );
                entries.extend(reused);
            }
        }
        let modes = entries[first_installed..].iter();
        let modes: HashMap<String, bool> = modes
            .map(|entry| (entry.path.clone(), entry.is_executable()))
            .collect();
        if let Some(tree) = bytecode {
            add_tree(tree, Maker::Builder, &mut entries)?;
        }
        screen.finish(self.builds.warnings()).map_err(failed)?;

        let source = Some(source);
        let entries = contents::arrange(entries, &Suppliers { source, built }).map_err(failed)?;
        let mut indexes = Some(Vec::new());
        for (index, entry) in entries.iter().enumerate() {
            match (modes.get(&entry.path), &mut indexes) {
                (Some(mode), Some(indexes)) if *mode == entry.is_executable() => {
                    indexes.push(index)
                }
                // An own file with the same bytes has taken its place, and has another mode.
                (Some(_), _) => indexes = None,
                (None, _) => {}
            }
        }
        Ok((entries, indexes))
    }
}
