//! The system calls that plugin code is refused: those that make namespaces, and those that no namespace confines.

use std::collections::BTreeMap;
use std::io;

use nix::libc::{self, c_int, c_long};
use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule, apply_filter};

const NAMESPACES: [c_int; 7] = [
    libc::CLONE_NEWUSER,
    libc::CLONE_NEWNS,
    libc::CLONE_NEWPID,
    libc::CLONE_NEWNET,
    libc::CLONE_NEWIPC,
    libc::CLONE_NEWUTS,
    libc::CLONE_NEWCGROUP,
];

const REFUSED: [c_long; 9] = [
    libc::SYS_setns,
    // The user's own keys are in reach of these three.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    // It could make the other calls unseen.
    libc::SYS_io_uring_setup,
];

/// On x86-64, each call has a second number with this bit set.
const X32: c_long = 0x4000_0000;

/// A call with no rule is refused whatever its arguments are.
type Rules = Vec<(c_long, Vec<SeccompRule>)>;

pub fn apply() -> io::Result<()> {
    let apply_all = || {
        let first_argument = |comparison, value: c_int| {
            SeccompRule::new(vec![SeccompCondition::new(0, Dword, comparison, value as u64)?])
        };
        let makes_namespace = NAMESPACES.map(|flag| first_argument(MaskedEq(flag as u64), flag));
        let makes_namespace = makes_namespace.into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut rules: Rules = REFUSED.map(|call| (call, Vec::new())).into();
        rules.extend([libc::SYS_clone, libc::SYS_unshare].map(|call| (call, makes_namespace.clone())));
        // Such a socket leads out of a virtual machine, as WSL2 is, past any network namespace.
        rules.push((libc::SYS_socket, vec![first_argument(Eq, libc::AF_VSOCK)?]));
        refuse(rules, libc::EPERM)?;
        // A filter cannot see this call's flags. With this error the C library uses `clone`.
        refuse(vec![(libc::SYS_clone3, Vec::new())], libc::ENOSYS)
    };
    apply_all().map_err(io::Error::other)
}

fn refuse(rules: Rules, error: c_int) -> Result<(), seccompiler::Error> {
    let both = rules.into_iter().flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)]);
    let (refusal, architecture) = (SeccompAction::Errno(error.cast_unsigned()), std::env::consts::ARCH.try_into()?);
    let filter = SeccompFilter::new(BTreeMap::from_iter(both), SeccompAction::Allow, refusal, architecture)?;
    apply_filter(&BpfProgram::try_from(filter)?)
}
