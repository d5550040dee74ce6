//! `invoke`: runs a function's zip on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::value::RawValue;

use super::flags::ProjectFlags;
use crate::config::{self, Code, Project, Target};
use crate::error::{Context as _, Error, Result};
use crate::invoke::{InvokeRun, JobEnding, Request, Runner, RuntimeError, StartVerdict};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::package::{self, handoff, start_check};
use crate::store::Store;
use crate::{aws, text, ui};

/// Lambda's limit for the event of a synchronous call.
const LARGEST_EVENT: u64 = 6_291_456;

#[derive(clap::Args)]
pub struct InvokeArgs {
    /// A function of the config
    #[arg(value_name = "NAME")]
    function: String,
    /// A JSON file with the event, or - for stdin [default: {}]
    #[arg(long, value_name = "FILE")]
    event: Option<PathBuf>,
    /// Run the stored zip whose hash begins so, and not a new build; repeat it as LAYER/HASH
    #[arg(long, value_name = "HASH")]
    hash: Vec<String>,
    /// The seconds allowed for the start, and again for the call
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=900))]
    timeout: u64,
    /// Set a variable, over those in the config's `env`; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Give the function your AWS credentials
    #[arg(long)]
    aws_credentials: bool,
    /// A folder with the AWS SDK, for a function that uses the one in Lambda's runtime
    #[arg(long, value_name = "DIR")]
    sdk: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
}

pub async fn run(args: InvokeArgs) -> Result<()> {
    let project = args.project.load()?;
    let target = &mut choose(&project, &args.function)?.clone();
    for (index, setting) in args.env.iter().enumerate() {
        // The value may be a secret, so the error does not quote it.
        let (name, value) = setting.split_once('=').ok_or_else(|| {
            Error::usage(format!("`--env` number {} has no `=`", index + 1))
                .help("write it as NAME=VALUE")
        })?;
        config::check_variable(name, value)?;
        target.env.insert(name.to_owned(), value.to_owned());
    }
    let mut request = Request::new(&project, Duration::from_secs(args.timeout));
    request.event = Some(args.event.as_deref().map_or(Ok("{}".into()), read_event)?);
    request.sdk = args.sdk.as_deref().map(sdk_folder).transpose()?;
    if args.aws_credentials {
        request.credentials = aws::as_variables(project.storage.region.as_deref()).await?;
    }

    let runner = Runner::new(true)?;
    let (temporary, kept) = (runner.folder_for_zips()?, kept_folder(&project, target)?);
    request.kept = kept.as_ref().map(|(folder, _lock)| folder.clone());
    let builds = request.kept.as_ref().unwrap_or(&temporary).join("builds");
    let zips = zips(&project, target, &args.hash, &temporary, &builds).await?;
    let layers = target.layers.iter().map(|name| zips[name].clone());
    let function = start_check::function(target, zips[&target.name].clone(), layers.collect());
    let whose = if args.aws_credentials { "your" } else { "no" };
    let (name, isolation) = (&target.name, &runner.isolation);
    ui::note(format!(
        "Running `{name}` with {whose} AWS credentials, in {isolation}."
    ));
    let run =
        tokio::task::block_in_place(|| runner.run(&function, &request, |line| ui::note(line)));
    report(target, run?, args.timeout)
}

/// The folder that keeps a function's files between calls, and its lock. None if another call has it.
fn kept_folder(project: &Project, target: &Target) -> Result<Option<(PathBuf, std::fs::File)>> {
    let folder = handoff::make_dir(project, &format!("invoke/{}", target.name))?;
    let lock: std::fs::File = fs_err::File::create(folder.join("lock"))?.into();
    let is_ours = lock
        .try_lock()
        .or_log("lock the function's folder")
        .is_some();
    let folder = fs_err::canonicalize(folder)?;
    Ok(is_ours.then_some((folder, lock)))
}

fn choose<'a>(project: &'a Project, name: &str) -> Result<&'a Target> {
    let functions = project.targets.values().filter(|target| !target.is_layer);
    let target = config::pick("function", &[name.to_owned()], functions, |target| {
        &target.name
    })?[0];
    if matches!(target.code, Code::Image(_)) {
        return Err(
            Error::usage(format!("`{name}` is an image, and only zips can be run"))
                .help("run it with Docker and Lambda's runtime interface emulator"),
        );
    }
    Ok(target)
}

fn read_event(file: &Path) -> Result<String> {
    let path = if file == "-" {
        Path::new("/dev/stdin")
    } else {
        file
    };
    let shown = file.display();
    if !path.exists() || path.is_dir() {
        return Err(Error::new(format!("there is no event file `{shown}`"))
            .help("pass the path of a JSON file, or `--event -` with the JSON on stdin"));
    }
    let event = text::read(path, LARGEST_EVENT)?;
    // Decoding puts this in the place of each byte that is not valid.
    if let Some(index) = event.lines().position(|line| line.contains('\u{fffd}')) {
        let message = format!("line {} of the event in `{shown}` is not UTF-8", index + 1);
        return Err(Error::new(message)
            .help("save it as UTF-8; if the character U+FFFD is meant, write it as `\\uFFFD`"));
    }
    serde_json::from_str::<&RawValue>(&event)
        .context(|| format!("the event in `{shown}` is not JSON"))
        .map_err(|error| error.help("correct it; Lambda takes only JSON"))?;
    Ok(event)
}

fn sdk_folder(dir: &Path) -> Result<PathBuf> {
    if !dir.is_dir() {
        return Err(Error::new(format!("there is no folder `{}`", dir.display()))
            .help("pass `--sdk` the folder that `pip install --target` or `npm install --prefix` filled"));
    }
    Ok(fs_err::canonicalize(dir)?)
}

/// Gives the zips of a function and its layers: stored ones in `dir` where a hash is given, and new
/// builds of the rest in `builds`.
async fn zips(
    project: &Project,
    target: &Target,
    hashes: &[String],
    dir: &Path,
    builds: &Path,
) -> Result<BTreeMap<Name, PathBuf>> {
    let names: Vec<_> = target.layers.iter().chain([&target.name]).collect();
    let mut zips = BTreeMap::new();
    for wanted in hashes {
        let (name, hash) = wanted
            .split_once('/')
            .unwrap_or((target.name.as_str(), wanted));
        let known = || config::unknown("layer", name, target.layers.iter().map(Name::as_str));
        let name = *names
            .iter()
            .find(|known| known.as_str() == name)
            .ok_or_else(known)?;
        zips.insert(name.clone(), download(project, name, hash, dir).await?);
    }
    let is_built =
        |target: &&Target| names.contains(&&target.name) && !zips.contains_key(&target.name);
    let targets: Vec<_> = project.targets.values().filter(is_built).cloned().collect();
    zips.extend(tokio::task::block_in_place(|| {
        package::build(project, &targets, builds)
    })?);
    Ok(zips)
}

async fn download(project: &Project, name: &Name, hash: &str, dir: &Path) -> Result<PathBuf> {
    let store = Store::of(project, &project.storage).await?;
    let start = format!(
        "{name}/{}",
        hash.trim().trim_end_matches(".zip").to_lowercase()
    );
    let key = super::diff::by_short_hash(&store, &start).await?;
    let found = key.and_then(|key| Some((store.parse_artifact_key(&key)?.1, key)));
    let (sha256, key) = found.ok_or_else(|| {
        Error::new(format!(
            "no stored zip of `{name}` has a hash that begins with `{hash}`"
        ))
        .help("take the hash from a plan's comment or from `lambdaseal history`")
    })?;
    let path = dir.join(format!("{name}.zip"));
    store.download(&key, &path, &sha256).await?;
    Ok(path)
}

fn report(target: &Target, run: InvokeRun, seconds: u64) -> Result<()> {
    let name = &target.name;
    let reason = match run.verdict {
        StartVerdict::Starts { .. } => None,
        StartVerdict::NotProved { reason } | StartVerdict::Fails { reason } => Some(reason),
    };
    let Some(report) = run.report else {
        let error = Error::new(format!("cannot call `{name}`"));
        return Err(reason
            .into_iter()
            .fold(error, Error::detail)
            .help("docs/reference/packaging.md says what each runtime needs"));
    };
    for (phase, usage) in [("Start", report.start), ("Call", report.call)] {
        usage.inspect(|usage| ui::note(format!("{phase}: {usage}")));
    }
    let (what, help) = match &report.ending {
        JobEnding::Response(response) => return print(response),
        JobEnding::Error(error) => {
            print(&without_diagnosis(error))?;
            let help = if RuntimeError::parse(error).lacked_sdk() {
                Some("install the SDK in a folder, and pass that as `--sdk`")
            } else {
                target.env.is_empty().then_some(
                    "if it needs variables that Terraform sets, add them to its `env` in the config",
                )
            };
            ("returned an error".into(), help)
        }
        JobEnding::TimedOut => (
            format!("was ended after {seconds} s"),
            Some("to allow it longer, pass `--timeout SECONDS`"),
        ),
        JobEnding::Exited(status) => (format!("ended with no response ({status})"), None),
        JobEnding::Ready | JobEnding::NotExecuted(_) => ("gave no response".into(), None),
    };
    let error = match reason {
        Some(reason) => Error::new(format!("`{name}` did not start")).detail(reason),
        None => Error::new(format!("`{name}` {what}")),
    };
    Err(help.into_iter().fold(error, Error::help))
}

/// What our loaders add to an error is not something that Lambda would return.
fn without_diagnosis(error: &str) -> String {
    match serde_json::from_str::<serde_json::Map<_, _>>(error) {
        Ok(mut fields) if fields.contains_key("diagnosis") => {
            fields.remove("diagnosis");
            serde_json::Value::from(fields).to_string()
        }
        _ => error.to_owned(),
    }
}

/// JSON keeps its value, and anything else is shown as text.
fn print(response: &str) -> Result<()> {
    match serde_json::from_str::<&RawValue>(response) {
        Ok(json) => return ui::print_json(&json),
        Err(_) => ui::print(response),
    }
    Ok(())
}
