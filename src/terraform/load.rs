//! Loads the plan file that a user names, whether it is a saved plan or JSON.

use std::io::Read;
use std::path::Path;

use super::plan::{MAX_BYTES, Plan, too_large};
use super::source::PlannedModules;
use super::tool::Terraform;
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::text;

const ENVELOPE: &[u8] = b"{\"meta\"";

impl Plan {
    /// `-` is standard input. A saved plan is read by the stack's own tool, in its directory.
    pub async fn load(path: &Path, stack: &Stack) -> Result<Self> {
        let headline = match path.to_str() {
            Some("-") => "cannot read a plan from standard input".to_owned(),
            _ => format!("cannot read the plan `{}`", path.display()),
        };
        let json = json(path, stack).await;
        let plan = json
            .and_then(|text| Self::parse_for(stack, &text))
            .map_err(|e| e.within(headline))?;
        Ok(if path.is_file() {
            plan.with_state_of(path)
        } else {
            plan
        })
    }
}

impl PlannedModules {
    /// The configuration inside a plan file. None if the plan is JSON, or comes through a pipe.
    pub async fn load(path: &Path, stack: &Stack) -> Result<Option<Self>> {
        if !is_saved_plan_file(path)? {
            return Ok(None);
        }
        let working_dir = Terraform::new(stack)?.find_working_dir().await?;
        Self::of_plan_file(path, &working_dir).map(Some)
    }
}

async fn json(path: &Path, stack: &Stack) -> Result<String> {
    let bytes = bytes(path)?;
    if !is_saved_plan(&bytes) {
        return Ok(text::decode(bytes));
    }
    let shown = show(path, bytes, stack).await;
    shown.map_err(|error| match error.report().help {
        Some(_) => error,
        None => error.help(where_to_show(path, stack)),
    })
}

async fn show(path: &Path, bytes: Vec<u8>, stack: &Stack) -> Result<String> {
    let terraform = Terraform::new(stack)?;
    if path.is_file() {
        return terraform.show_json(&std::path::absolute(path)?).await;
    }
    // What came through a pipe cannot be read a second time.
    let copy = tempfile::NamedTempFile::new()?;
    fs_err::write(copy.path(), bytes)?;
    terraform.show_json(copy.path()).await
}

/// The tool needs the providers that `init` put in the directory where the plan was made.
fn where_to_show(path: &Path, stack: &Stack) -> String {
    let folder = path.parent().unwrap_or(path);
    let is_elsewhere = folder.canonicalize().is_ok_and(|real| real != stack.dir);
    if is_elsewhere && folder.join(".terraform").is_dir() {
        let folder = folder.display();
        return format!("if the plan was made in `{folder}`, pass `--stack-dir {folder}`");
    }
    format!(
        "run `init` in `{}` with the version that made the plan, name its folder with \
         `--stack-dir`, or give the plan's `show -json` form",
        stack.dir.display()
    )
}

fn bytes(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error: std::io::Error| {
        Error::from(error).help("give the file of `terraform plan -out`, or its `show -json` form")
    };
    let (source, length): (Box<dyn Read>, u64) = if path == Path::new("-") {
        (Box::new(std::io::stdin()), 0)
    } else {
        let file = fs_err::File::open(path).map_err(unreadable)?;
        let length = file.metadata()?.len();
        (Box::new(file), length)
    };
    if length > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize);
    let read = source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    if read.map_err(unreadable)? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

/// Whether a path is a saved plan that can be read again, unlike one that comes through a pipe.
fn is_saved_plan_file(path: &Path) -> Result<bool> {
    if path == Path::new("-") || !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    fs_err::File::open(path)?.take(8).read_to_end(&mut start)?;
    // Only the end of OpenTofu's envelope tells it from other JSON.
    Ok(is_saved_plan(&start) || (start.starts_with(ENVELOPE) && is_saved_plan(&bytes(path)?)))
}

/// A zip, or the JSON envelope that OpenTofu puts around a plan that it encrypts.
fn is_saved_plan(bytes: &[u8]) -> bool {
    let end = &bytes[bytes.len().saturating_sub(64)..];
    let is_encrypted = memchr::memmem::find(end, b"\"encryption_version\"").is_some();
    bytes.starts_with(b"PK\x03\x04") || (bytes.starts_with(ENVELOPE) && is_encrypted)
}
