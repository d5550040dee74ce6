//! `diff`: what differs between two zips.

use std::path::Path;

use serde_json::{Value, json};

use super::flags::ProjectFlags;
use crate::config::Storage;
use crate::error::{Error, Result};
use crate::inventory::source::ZipSource;
use crate::name::Name;
use crate::report::code_diff::{self, Diff, DiffDetail, ListedZip, Summary};
use crate::store::Store;
use crate::text::{self, count};
use crate::ui;

const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The old zip: a path, an s3:// URL, a key in the bucket, or NAME/HASH with the start of a hash
    #[arg(value_name = "A")]
    old: String,
    /// The new zip
    #[arg(value_name = "B")]
    new: String,
    /// Show how the text of each listed file differs
    #[arg(long)]
    text: bool,
    /// List the files of dependencies too
    #[arg(long)]
    all_files: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

pub async fn run(args: DiffArgs) -> Result<()> {
    let old = ListedZip::open(find(&args.old, &args.project).await?).await?;
    let new = ListedZip::open(find(&args.new, &args.project).await?).await?;
    let detail = DiffDetail {
        all_files: args.all_files,
        text: args.text,
    };
    let diff = code_diff::compare(Some(old), new, detail).await?;
    if args.json {
        return ui::print_json(&as_json(&diff));
    }
    ui::print(as_text(&diff));
    Ok(())
}

/// A file wins over a key of the same name. A key may leave out the prefix.
pub(super) async fn find(zip: &str, flags: &ProjectFlags) -> Result<ZipSource> {
    if Path::new(zip).exists() {
        return ZipSource::file(Path::new(zip));
    }
    let project = flags.load()?;
    if let Some(rest) = zip.strip_prefix("s3://") {
        let parts = rest.split_once('/');
        let parts = parts.filter(|(bucket, key)| !bucket.is_empty() && !key.is_empty());
        let (bucket, key) = parts.ok_or_else(|| {
            Error::usage(format!("`{zip}` names no object")).help("write it as s3://BUCKET/KEY")
        })?;
        let storage = Storage {
            bucket: project.storage.bucket.clone().or(Some(bucket.to_owned())),
            ..project.storage.clone()
        };
        let store = Store::of(&project, &storage).await?;
        return ZipSource::stored(store.with_bucket(bucket).await?, key, None).await;
    }
    if zip.starts_with(['/', '.']) {
        return Err(Error::new(format!("{zip} does not exist")).help("check the path"));
    }
    let store = Store::of_project(&project).await?;
    if let Some(key) = by_short_hash(&store, zip).await? {
        return ZipSource::stored(store, &key, None).await;
    }
    // A function may have the prefix's name, so an artifact's key is known by its shape.
    let lacks_prefix =
        !zip.starts_with(&store.key("")) || store.parse_artifact_key(&store.key(zip)).is_some();
    let key = if lacks_prefix { &store.key(zip) } else { zip };
    ZipSource::stored(store, key, None)
        .await
        .map_err(|error| error.within(format!("`{zip}` is not a file, nor a key that can be read")))
}

/// The key of `NAME/HASH`, where the hash may be cut short as it is in comments and `history`.
pub(super) async fn by_short_hash(store: &Store, zip: &str) -> Result<Option<String>> {
    let is_hex = |hash: &str| !hash.is_empty() && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    let parts = zip.split_once('/').filter(|(_, digits)| is_hex(digits));
    let Some((Ok(name), digits)) = parts.map(|(name, digits)| (Name::new(name), digits)) else {
        return Ok(None);
    };
    let hashes = store.hashes_starting_with(&name, digits).await?;
    let mut keys: Vec<_> = hashes
        .iter()
        .map(|hash| store.artifact_key(&name, hash))
        .collect();
    if keys.len() > 1 {
        let error = Error::usage(format!("several keys begin with `{zip}`"));
        let error = keys.into_iter().fold(error, Error::detail);
        return Err(error.help("pass more digits of the hash"));
    }
    Ok(keys.pop())
}

fn as_text(diff: &Diff) -> String {
    let one_line = |text: &str| text.replace('\n', "\\n");
    let header = |side: &str, zip: &Summary, before| {
        format!(
            "{side} {}\n  {}, {} unzipped; zip {}",
            zip.location,
            count(zip.files, "file"),
            text::size(zip.unzipped_size),
            zip.size_since(before, 0)
        )
    };
    let before = diff.before.as_ref();
    let mut lines = Vec::from_iter(before.map(|zip| header("A", zip, None)));
    lines.push(header("B", &diff.after, before));
    if !diff.files.is_empty() {
        lines.push("\nFiles".to_owned());
        lines.extend(diff.files.iter().map(|f| f.line(&one_line(&f.path))));
    }
    if !diff.dependencies.is_empty() {
        lines.push("\nDependencies".to_owned());
        lines.extend(diff.dependencies.iter().map(|change| {
            let versions = change.versions(one_line);
            format!("{} {} {versions}", change.sign(), one_line(&change.name))
        }));
    }
    if diff.files.is_empty() && diff.dependencies.is_empty() {
        lines.push("\nThey hold the same files.".to_owned());
    }
    let patches = diff.files.iter().filter_map(|file| file.patch.as_ref());
    lines.extend(patches.map(|patch| format!("\n{}", patch.trim_end_matches('\n'))));
    lines.join("\n")
}

fn as_json(diff: &Diff) -> Value {
    let zip = |zip: &Summary| {
        json!({
            "location": zip.location,
            "size": zip.size,
            "unzipped_size": zip.unzipped_size,
            "files": zip.files,
        })
    };
    let files = diff.files.iter().map(|file| {
        json!({
            "path": file.path,
            "change": file.verb(),
            "size_before": file.before,
            "size_after": file.after,
            "executable": file.executable,
            "text": file.patch,
        })
    });
    let dependencies = diff.dependencies.iter().map(|change| {
        json!({
            "ecosystem": change.ecosystem.as_str(),
            "name": change.name,
            "before": change.before,
            "after": change.after,
            "files": change.files,
        })
    });
    json!({
        "version": JSON_VERSION,
        "before": diff.before.as_ref().map(zip),
        "after": zip(&diff.after),
        "files": Value::from_iter(files),
        "dependencies": Value::from_iter(dependencies),
    })
}
