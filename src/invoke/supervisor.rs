//! The process that runs one function, and leaves none of its processes behind.
//!
//! It reads a [`SupervisorJob`] from stdin, copies the function's output to stderr, and writes a [`JobReport`]
//! to stdout. If stdin closes first, lambdaseal has died, and the function is ended at once.

use std::io::{self, PipeReader, Read as _, Write as _};
use std::os::unix::fs::PermissionsExt as _;
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::job::{FunctionFolders, FunctionUsage, JobEnding, JobReport, SupervisorJob};
use super::runtime_api::Api;
use super::{libraries, web_server};
use crate::error::{Context as _, Result};
use crate::text;

const FLAG: &str = "--supervise-function";
/// Of a function's output. The rest is read and dropped, so that the function is not held up.
const MOST_OUTPUT: u64 = 1_000_000;

/// How the supervisor isolates the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SupervisorMode {
    Plain,
    Online,
    Offline,
}

impl SupervisorMode {
    /// The command that starts a supervisor.
    pub(super) fn command(self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args([FLAG, &format!("{self:?}")]).env_clear();
        Ok(command)
    }
}

/// Does the supervisor's work, if that is what this process was started for. Call it before any
/// thread starts: Linux gives a new user namespace only to a process with one thread.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let mode = (arguments.next()? == FLAG).then(|| arguments.next())??;
    let mut modes = [
        SupervisorMode::Plain,
        SupervisorMode::Online,
        SupervisorMode::Offline,
    ]
    .into_iter();
    let mode = modes.find(|known| mode == *format!("{known:?}"))?;
    Some(run(mode).map_or_else(
        |error| {
            crate::ui::note(error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn run(mode: SupervisorMode) -> Result<()> {
    #[cfg(target_os = "linux")]
    if mode != SupervisorMode::Plain && std::process::id() != 1 {
        return super::namespaces::run_as_first_process(mode.command()?);
    }
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let job: SupervisorJob = serde_json::from_str(&line).context(|| "cannot read the job")?;
    let report = match mode {
        SupervisorMode::Plain => {
            set_writable(&job.folders.task, false)?;
            let report = supervise(&job, &job.folders);
            set_writable(&job.folders.task, true).and(report)?
        }
        #[cfg(target_os = "linux")]
        _ => {
            super::namespaces::isolate(&job, mode == SupervisorMode::Offline)?;
            supervise(&job, &FunctionFolders::on_lambda())?
        }
        #[cfg(not(target_os = "linux"))]
        _ => return Err(crate::error::Error::new("only Linux has namespaces")),
    };
    let report = serde_json::to_vec(&report).context(|| "cannot write the report")?;
    io::stdout().write_all(&report)?;
    Ok(io::stdout().flush()?)
}

/// Sets or clears the owner's permission to write, throughout a folder.
fn set_writable(folder: &Path, is_writable: bool) -> Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry.context(|| "cannot list the function's files")?;
        if !entry.path_is_symlink() {
            let mode = fs_err::metadata(entry.path())?.permissions().mode() & !0o222;
            let mode = if is_writable { mode | 0o200 } else { mode };
            fs_err::set_permissions(entry.path(), std::fs::Permissions::from_mode(mode))?;
        }
    }
    Ok(())
}

/// `seen` are the function's folders, by the paths that it knows them by.
fn supervise(job: &SupervisorJob, seen: &FunctionFolders) -> Result<JobReport> {
    // Orphans then become our children, however they have detached themselves.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true).context(|| "cannot adopt orphaned processes")?;
    let (output, output_end) = io::pipe()?;
    let (copied, wait_for_copy) = std::sync::mpsc::channel();
    std::thread::spawn(move || copied.send(copy_output(output)));

    let mut command = Command::new(&job.command[0]);
    command.args(&job.command[1..]).env_clear().envs(&job.env);
    command.current_dir(&seen.task).process_group(0);
    command.stdin(Stdio::null());
    command.stdout(output_end.try_clone()?).stderr(output_end);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let report = runtime
        .enable_all()
        .build()?
        .block_on(watch(job, seen, command));
    // The pipe closes with its last writer, which on macOS can be a daemon that got away.
    let _ = wait_for_copy.recv_timeout(Duration::from_secs(5));
    report
}

fn copy_output(mut output: PipeReader) -> io::Result<()> {
    io::copy(&mut (&mut output).take(MOST_OUTPUT), &mut io::stderr())?;
    if io::copy(&mut output, &mut io::sink())? > 0 {
        let limit = text::size(MOST_OUTPUT);
        writeln!(io::stderr(), "\n(the output after {limit} is not shown)")?;
    }
    Ok(())
}

/// Starts the function, waits for each phase to end, and kills it.
async fn watch(
    job: &SupervisorJob,
    seen: &FunctionFolders,
    mut command: Command,
) -> Result<JobReport> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    command.env("AWS_LAMBDA_RUNTIME_API", address.to_string());
    let (progress, mut news) = unbounded_channel();
    if job.is_web_server {
        let progress = progress.clone();
        tokio::spawn(async move {
            web_server::wait_for_an_answer(address.port()).await;
            progress.send(JobEnding::Ready)
        });
    }
    let [region, name] = ["AWS_REGION", "AWS_LAMBDA_FUNCTION_NAME"]
        .map(|variable| job.env.get(variable).cloned().unwrap_or_default());
    let arn = format!("arn:aws:lambda:{region}:000000000000:function:{name}");
    tokio::spawn(Api::new(job.event.clone(), arn, job.limit, progress.clone()).serve(listener));

    let mut since = Instant::now();
    let pid = match spawn(command, progress) {
        Ok(pid) => pid,
        Err(error) => {
            return Ok(JobReport {
                start: None,
                call: None,
                ending: JobEnding::NotExecuted(error.to_string()),
                borrowed_libraries: Vec::new(),
            });
        }
    };
    let mut phase = async || {
        let next = tokio::time::timeout(job.limit, news.recv()).await;
        let time = std::mem::replace(&mut since, Instant::now()).elapsed();
        let memory = peak_memory(pid);
        let ending = next.ok().flatten().unwrap_or(JobEnding::TimedOut);
        (ending, FunctionUsage { time, memory })
    };
    let (mut ending, usage) = phase().await;
    let start = (ending == JobEnding::Ready).then_some(usage);
    let mut borrowed_libraries = Vec::new();
    if start.is_some() && job.event.is_none() {
        // An interpreter can be under /opt too.
        let is_shipped = |file: &Path| {
            (file.starts_with(&seen.task) || file.starts_with(&seen.layers))
                && !job.visible.iter().any(|folder| file.starts_with(folder))
        };
        borrowed_libraries = libraries::borrowed(&descendants(), is_shipped);
    }
    if job.is_web_server
        && matches!(ending, JobEnding::Exited(_))
        && let Ok(error) = std::fs::read_to_string(web_server::ERROR_FILE)
    {
        ending = JobEnding::Error(error);
    }
    let mut call = None;
    if start.is_some() && job.event.is_some() {
        let (last, usage) = phase().await;
        (ending, call) = (last, Some(usage));
    }
    kill_all(pid);
    Ok(JobReport {
        start,
        call,
        ending,
        borrowed_libraries,
    })
}

/// Starts the function. `progress` hears when it exits, or when lambdaseal does.
fn spawn(mut command: Command, progress: UnboundedSender<JobEnding>) -> io::Result<Pid> {
    let mut child = command.spawn()?;
    let pid = Pid::from_raw(child.id() as i32);
    let abandoned = progress.clone();
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        abandoned.send(JobEnding::Exited("lambdaseal has ended".to_owned()))
    });
    std::thread::spawn(move || {
        let status = child
            .wait()
            .map_or_else(|e| e.to_string(), |s| s.to_string());
        progress.send(JobEnding::Exited(status))
    });
    Ok(pid)
}

/// Kills the function's process group, and then every process that has left it.
fn kill_all(function: Pid) {
    // Each of these calls fails only if the process has already gone.
    let _ = killpg(function, Signal::SIGKILL);
    loop {
        let children = descendants();
        if children.is_empty() {
            return;
        }
        for &child in &children {
            let _ = kill(child, Signal::SIGKILL);
        }
        for child in children {
            let _ = nix::sys::wait::waitpid(child, None);
        }
    }
}

/// This process's children, then theirs, and so on. It finds none where there is no `/proc`.
fn descendants() -> Vec<Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let with_parent = |pid| Some((pid, Pid::from_raw(status_field(pid, "PPid:")? as i32)));
    let all: Vec<_> = pids.map(Pid::from_raw).filter_map(with_parent).collect();
    let mut family = vec![Pid::this()];
    let mut searched = 0;
    while let Some(&member) = family.get(searched) {
        let children = all.iter().filter(|(_, parent)| *parent == member);
        family.extend(children.map(|(child, _)| *child));
        searched += 1;
    }
    family.split_off(1)
}

fn status_field(pid: Pid, name: &str) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()?.parse().ok()
}

/// None if the process has ended. macOS gives only what it holds at this moment.
fn peak_memory(pid: Pid) -> Option<u64> {
    let kibibytes = if cfg!(target_os = "linux") {
        status_field(pid, "VmHWM:")?
    } else {
        let mut ps = Command::new("/bin/ps");
        let output = ps.args(["-o", "rss=", "-p", &pid.to_string()]).output();
        let text = String::from_utf8(output.ok()?.stdout).ok()?;
        text.trim().parse().ok()?
    };
    Some(kibibytes * 1024)
}
