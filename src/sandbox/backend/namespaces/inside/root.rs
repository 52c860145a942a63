//! Builds the sandbox's file system: an empty root, with only what is named here brought into it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{chdir, pivot_root};

use super::{Doing, Failure, Owner};
use crate::sandbox::agent_files;
use crate::sandbox::backend::confinement::{HOST_NAME, SANDBOX_UID, disks, places};
use crate::sandbox::backend::namespaces::protocol::{Share, Spec};

pub const SHARED_MEMORY: &str = "/dev/shm";
/// In the agent's folder.
pub const LOADER: &str = "loader";

/// Where the machine's own root is while the new one is built.
const MACHINE: &str = "/machine";
const SHARED_MEMORY_MIB: u32 = 64;

/// On most systems all but the first are links into it.
const PROGRAMS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// What those programs read. The rest of `/etc` may hold logins.
const SETTINGS: [&str; 16] = [
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/debian_version",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/fonts",
    "/etc/chromium",
    "/etc/chromium.d",
    "/var/cache/fontconfig",
    "/sys/devices/system/cpu",
];
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

const NONE: Option<&str> = None;

pub fn build(spec: &Spec, owner: Owner) -> Result<(), Failure> {
    // Links are followed now, while they still lead where they did.
    let (links, folders): (Vec<_>, Vec<_>) = PROGRAMS.into_iter().partition(|path| Path::new(path).is_symlink());
    let links = links.into_iter().filter_map(|path| Some((PathBuf::from(path), fs::read_link(path).ok()?)));
    let links: Vec<_> = links.chain(DEVICE_LINKS.map(|(path, target)| (path.into(), target.into()))).collect();
    let system = folders.into_iter().chain(SETTINGS).chain(DEVICES).filter(|path| Path::new(path).exists());
    let mut shares: Vec<_> = system.map(|path| Share::read_only(path, path)).chain(spec.shares.clone()).collect();
    for Share { source, .. } in &mut shares {
        *source = dunce::canonicalize(&source).doing(format!("find {}", source.display()))?;
    }

    enter_empty_root().doing("make a new root")?;
    let user = if owner == Owner::Stranger { SANDBOX_UID } else { 0 };
    for share in &shares {
        bring_in(share, user).doing(format!("share {}", share.source.display()))?;
    }
    for (path, target) in links.iter().chain(&spec.links) {
        create_parent(path).and_then(|()| symlink(target, path)).doing(format!("link {}", path.display()))?;
    }
    for path in spec.hidden.iter().filter(|path| path.exists()) {
        hide(path).doing(format!("hide {}", path.display()))?;
    }
    let mut writable = make_disks(spec, user)?;
    writable.extend(shares.into_iter().filter(|share| share.is_writable).map(|share| share.target));
    write_settings(&spec.home).doing("write /etc")?;
    unpack_agent().doing("unpack the agent")?;

    umount2(MACHINE, MntFlags::MNT_DETACH).doing("leave the machine's root")?;
    fs::remove_dir(MACHINE).doing("leave the machine's root")?;
    make_read_only(&writable)
}

/// The new root is mounted on `/tmp` only for a moment, so what is in the machine's `/tmp` can still be shared.
fn enter_empty_root() -> io::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    mount_new("tmpfs", "/tmp".as_ref(), "mode=755")?;
    let machine = format!("/tmp{MACHINE}");
    fs::create_dir(&machine)?;
    Ok(pivot_root("/tmp", &*machine).and_then(|()| chdir("/"))?)
}

fn bring_in(Share { source, target, is_writable }: &Share, user: u32) -> io::Result<()> {
    let source = Path::new(MACHINE).join(source.strip_prefix("/").unwrap_or(source));
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else {
        create_parent(target).and_then(|()| File::create(target))?;
    }
    if *is_writable {
        chown(&source, Some(user), Some(user))?;
    }
    Ok(mount(Some(&source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

fn hide(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return mount_new("tmpfs", path, "mode=755");
    }
    Ok(mount(Some("/dev/null"), path, NONE, MsFlags::MS_BIND, NONE)?)
}

/// Returns their paths.
fn make_disks(spec: &Spec, user: u32) -> Result<Vec<PathBuf>, Failure> {
    let in_memory = disks(spec.disk_mib).into_iter().chain([(SHARED_MEMORY.to_owned(), SHARED_MEMORY_MIB)]);
    let in_memory = in_memory.map(|(path, mib)| ("tmpfs", path, format!("size={mib}m,mode=755,uid={user},gid={user}")));
    // The kernel mounts a new /proc only while the machine's own is in sight.
    let special = [("proc", "/proc", ""), ("devpts", "/dev/pts", "newinstance,ptmxmode=666,mode=620")];
    let all = in_memory.chain(special.map(|(kind, path, options)| (kind, path.to_owned(), options.to_owned())));
    let make = |(kind, path, options): (&str, String, String)| {
        mount_new(kind, path.as_ref(), &options).doing(format!("mount {path}")).map(|()| path.into())
    };
    all.map(make).collect()
}

fn mount_new(kind: &str, path: &Path, options: &str) -> io::Result<()> {
    let devices = if kind == "devpts" { MsFlags::empty() } else { MsFlags::MS_NODEV };
    fs::create_dir_all(path)?;
    Ok(mount(Some(kind), path, Some(kind), MsFlags::MS_NOSUID | devices, Some(options))?)
}

fn write_settings(home: &str) -> io::Result<()> {
    let user = format!("dsh:x:{SANDBOX_UID}:{SANDBOX_UID}::{}/{home}:/bin/bash", places().work);
    let files = [
        ("passwd", format!("root:x:0:0::/root:/bin/bash\n{user}\n")),
        ("group", format!("root:x:0:\ndsh:x:{SANDBOX_UID}:\n")),
        ("hostname", format!("{HOST_NAME}\n")),
        ("hosts", format!("127.0.0.1 localhost\n::1 localhost\n127.0.0.1 {HOST_NAME}\n")),
        ("resolv.conf", "nameserver 127.0.0.1\n".to_owned()),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".to_owned()),
    ];
    fs::create_dir_all("/etc")?;
    files.into_iter().try_for_each(|(name, text)| fs::write(format!("/etc/{name}"), text))
}

/// A process that is started from a file that it may not read cannot be traced or opened through `/proc`. So the agent
/// is started by such a copy of the dynamic loader.
fn unpack_agent() -> io::Result<()> {
    let kit = PathBuf::from(places().agent_files);
    tar::Archive::new(agent_files::archive()?.as_slice()).unpack(&kit)?;
    let loaders = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"];
    let Some(loader) = loaders.into_iter().find(|path| Path::new(path).exists()) else { return Ok(()) };
    fs::copy(loader, kit.join(LOADER))?;
    fs::set_permissions(kit.join(LOADER), Permissions::from_mode(0o111))
}

/// Each mount by itself, since a change does not reach the mounts below it.
fn make_read_only(writable: &[PathBuf]) -> Result<(), Failure> {
    let table = fs::read_to_string("/proc/self/mounts").doing("list the mounts")?;
    let unescape = |path: &str| path.replace("\\040", " ").replace("\\011", "\t").replace("\\134", "\\");
    let paths = table.lines().filter_map(|line| line.split(' ').nth(1)).map(|path| PathBuf::from(unescape(path)));
    for path in paths.filter(|path| !writable.contains(path)) {
        // The kernel refuses a change that would drop one of these.
        let kept = [(FsFlags::ST_NODEV, MsFlags::MS_NODEV), (FsFlags::ST_NOEXEC, MsFlags::MS_NOEXEC)];
        let changed = statvfs(&path).and_then(|disk| {
            let kept: MsFlags = kept.into_iter().filter(|(is, _)| disk.flags().contains(*is)).map(|it| it.1).collect();
            let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | kept;
            mount(NONE, &path, NONE, flags, NONE)
        });
        // What is hidden or out of this process's reach is out of the plugin's too.
        if !matches!(changed, Err(Errno::EACCES | Errno::ENOENT)) {
            changed.doing(format!("make {} read-only", path.display()))?;
        }
    }
    Ok(())
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
