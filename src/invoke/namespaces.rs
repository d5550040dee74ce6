//! Gives a function Lambda's file system, and its own processes and network, on Linux.
//!
//! It needs no privilege, only a system that lets users make namespaces.

use std::os::fd::AsRawFd as _;
use std::path::Path;
use std::process::Command;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{getegid, geteuid, pivot_root};

use super::job::{FunctionFolders, SupervisorJob};
use crate::error::{Context as _, Error, Result};

/// What programs need in order to start, and to look up hosts and certificates.
const SYSTEM: [&str; 9] = [
    "/bin",
    "/etc",
    "/home/linuxbrew",
    "/lib",
    "/lib64",
    "/nix/store",
    "/sbin",
    "/sys",
    "/usr",
];
const DEVICES: [&str; 4] = ["/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
/// Lambda's limit on processes and threads.
const MOST_PROCESSES: u64 = 1024;
const NOBODY: u32 = 65534;

/// Runs a command as process 1 of a new namespace. When it ends, Linux kills all the others.
pub fn run_as_first_process(mut command: Command) -> Result<()> {
    become_user(0, CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC)?;
    match command.status()? {
        status if status.success() => Ok(()),
        status => Err(Error::new(format!("the supervisor ended with {status}"))),
    }
}

/// Moves this process, and so the function that it starts, into a root of its own.
pub fn isolate(job: &SupervisorJob, is_offline: bool) -> Result<()> {
    if is_offline {
        unshare(CloneFlags::CLONE_NEWNET).context(|| "cannot make a network namespace")?;
        start_loopback().context(|| "cannot start the loopback interface")?;
    }
    unshare(CloneFlags::CLONE_NEWNS).context(|| "cannot make a mount namespace")?;
    set_flags(Path::new("/"), MsFlags::MS_REC | MsFlags::MS_PRIVATE)?;
    // The function gets a /tmp in memory, which leaves this folder free to mount the root on.
    let root = &job.folders.temporary;
    fill_root(root, job)?;
    std::env::set_current_dir(root)?;
    pivot_root(".", ".").context(|| "cannot change the root")?;
    umount2(".", MntFlags::MNT_DETACH).context(|| "cannot hide the old root")?;
    make_read_only(Path::new("/"))?;
    // In one more user namespace the mounts are locked, and the function is not root.
    become_user(NOBODY, CloneFlags::empty())?;
    let limit = getrlimit(Resource::RLIMIT_NPROC).map(|(soft, _)| soft.min(MOST_PROCESSES));
    limit
        .and_then(|limit| setrlimit(Resource::RLIMIT_NPROC, limit, limit))
        .context(|| "cannot limit the number of processes")
}

/// Enters a new user namespace, and the others named, as the user and group `id`.
fn become_user(id: u32, others: CloneFlags) -> Result<()> {
    let (user, group) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | others).context(|| "cannot make a user namespace")?;
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{id} {user} 1"))?;
    Ok(fs_err::write(
        "/proc/self/gid_map",
        format!("{id} {group} 1"),
    )?)
}

fn fill_root(root: &Path, job: &SupervisorJob) -> Result<()> {
    let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    let (here, there) = (&job.folders, FunctionFolders::on_lambda());
    mount_new("tmpfs", root, "mode=755")?;
    mount_new("tmpfs", &inside(&there.temporary), "size=512m")?;
    mount_new("proc", &root.join("proc"), "")?;
    for device in DEVICES.map(Path::new) {
        bind(device, &inside(device))?;
    }
    for (name, number) in [("fd", ""), ("stdin", "0"), ("stdout", "1"), ("stderr", "2")] {
        let link = root.join("dev").join(name);
        fs_err::os::unix::fs::symlink(format!("/proc/self/fd/{number}"), link)?;
    }

    let own = [
        (&*here.task, &*there.task),
        (&here.layers, &there.layers),
        (&here.runtime, &there.runtime),
    ];
    // With systemd, this is a link that leads out of /etc.
    let resolver = Path::new("/etc/resolv.conf").canonicalize().ok();
    let more = job.visible.iter().chain(&resolver).map(AsRef::as_ref);
    let more = more.filter(|path: &&Path| !SYSTEM.iter().any(|system| path.starts_with(system)));
    let shared = SYSTEM.map(Path::new).into_iter().chain(more);
    let shared = shared.filter(|path| path.exists()).map(|path| (path, path));
    // An interpreter can be under /opt, so nothing is read-only until all is mounted.
    let mounts: Vec<_> = own.into_iter().chain(shared).collect();
    for (from, to) in &mounts {
        bind(from, &inside(to))?;
    }
    let mut targets = mounts.iter().map(|(_, to)| inside(to));
    targets.try_for_each(|target| make_read_only(&target))
}

fn mount_new(kind: &str, at: &Path, options: &str) -> Result<()> {
    fs_err::create_dir_all(at)?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some(kind), at, Some(kind), flags, Some(options))
        .context(|| format!("cannot mount a new {kind}"))
}

fn bind(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        fs_err::create_dir_all(to)?;
    } else if !to.exists() {
        fs_err::create_dir_all(to.parent().unwrap_or(to))?;
        fs_err::File::create(to)?;
    }
    let flags = MsFlags::MS_BIND | MsFlags::MS_REC;
    mount(Some(from), to, None::<&str>, flags, None::<&str>)
        .context(|| format!("cannot mount `{}`", from.display()))
}

fn make_read_only(path: &Path) -> Result<()> {
    let present = statvfs(path).context(|| format!("cannot examine `{}`", path.display()))?;
    // Linux refuses a remount that would drop any of these.
    let kept = [
        (FsFlags::ST_NOSUID, MsFlags::MS_NOSUID),
        (FsFlags::ST_NODEV, MsFlags::MS_NODEV),
        (FsFlags::ST_NOEXEC, MsFlags::MS_NOEXEC),
    ];
    let kept = kept
        .into_iter()
        .filter(|(flag, _)| present.flags().contains(*flag));
    let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
    set_flags(path, kept.fold(flags, |flags, (_, flag)| flags | flag))
}

fn set_flags(path: &Path, flags: MsFlags) -> Result<()> {
    mount(None::<&str>, path, None::<&str>, flags, None::<&str>)
        .context(|| format!("cannot remount `{}`", path.display()))
}

/// A new network namespace has only `lo`, and it is down.
#[expect(unsafe_code)]
fn start_loopback() -> std::io::Result<()> {
    use nix::libc;

    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: `ifreq` is plain data, for which zeroes are a valid value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: the socket is open, and this call reads one `ifreq`.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    Ok(nix::errno::Errno::result(result).map(drop)?)
}
