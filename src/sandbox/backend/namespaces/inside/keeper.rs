//! The sandbox's first process. Plugin code cannot signal or trace it, and all else there dies with it.

use std::fs;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};
use nix::sys::stat::{Mode, umask};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{getpid, sethostname, setsid};

use super::usage::Watch;
use super::{Doing, Failure, Owner, Step, answer, root};
use crate::sandbox::backend::confinement::{HOST_NAME, LIFETIME_SECONDS};
use crate::sandbox::backend::namespaces::protocol::Spec;

/// What a process can allocate in this time is how far a sandbox can pass its limit.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub fn keep(owner: Owner) -> Result<(), Failure> {
    // Anywhere else, what follows would change the machine itself.
    if getpid().as_raw() != 1 {
        return Err(io::Error::other("this is not a sandbox's first process")).doing("keep a sandbox");
    }
    prctl::set_pdeathsig(Signal::SIGKILL).and_then(|()| setsid()).doing("start a session")?;
    umask(Mode::from_bits_truncate(0o022));
    let socket = UnixStream::from(io::stderr().as_fd().try_clone_to_owned().doing("open the socket")?);
    let (mut requests, mut line) = (BufReader::new(&socket), String::new());
    requests.read_line(&mut line).doing("read the request")?;
    let spec: Spec = serde_json::from_str(&line).doing("read the request")?;

    root::build(&spec, owner)?;
    sethostname(HOST_NAME).doing("name the sandbox")?;
    // The agent's name server and relays listen on low ports. The setting is the network namespace's own.
    fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0").doing("open the low ports")?;
    raise_loopback().doing("bring loopback up")?;
    let mut watch = Watch::new(Step::Demote.start(owner)?.id(), spec.memory_mib);
    prctl::set_dumpable(false).doing("hide the keeper")?;

    socket.set_read_timeout(Some(LOOK_AGAIN)).doing("set a timeout")?;
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(LIFETIME_SECONDS.into()) {
        let is_asked = match requests.read_line(&mut String::new()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => false,
            Ok(0) | Err(_) => break,
            Ok(_) => true,
        };
        while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|it| it != WaitStatus::StillAlive) {}
        let status = watch.look().doing("watch the sandbox")?;
        if is_asked {
            answer(&status);
        }
    }
    Ok(())
}

/// Through netlink, since the usual `ioctl` has no safe wrapper.
fn raise_loopback() -> io::Result<()> {
    const LOOPBACK_INDEX: i32 = 1;
    let (flags, up) = ((libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16, libc::IFF_UP.to_ne_bytes());
    let header: [&[u8]; 4] = [&32u32.to_ne_bytes(), &libc::RTM_NEWLINK.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]];
    let link: [&[u8]; 4] = [&[0; 4], &LOOPBACK_INDEX.to_ne_bytes(), &up, &up];
    let kernel = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute)?;
    send(kernel.as_raw_fd(), &[header, link].concat().concat(), MsgFlags::empty())?;
    let mut reply = [0; 20];
    recv(kernel.as_raw_fd(), &mut reply, MsgFlags::empty())?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error.saturating_neg())),
    }
}
