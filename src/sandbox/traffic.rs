//! Carries a sandbox's connections to the gateway, and keeps a list of the hosts that it asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::DuplexStream;
use tokio::sync::mpsc;

use super::Ran;
use super::protocol::AnswerLookup;
use crate::gateway::{Access, Mocks, RelayRefusal, Session, registry_problem};
use crate::report::StageId;
use crate::sandbox::Agent;
use crate::sandbox::connection::Notice;
use crate::support::diagnostic::{Code, Diagnostic};

pub const REGISTRY: &str = "registry";
const RELAY: &str = "relay";
const MAX_CONTACTS: usize = 1000;
/// Names that exist nowhere, so failing to reach one is not the machine's fault.
const RESERVED_SUFFIXES: [&str; 5] = [".invalid", ".test", ".example", ".localhost", ".local"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contact {
    pub stage: StageId,
    pub host: String,
    /// False while packing and installing.
    pub at_run_time: bool,
    pub allowed: bool,
}

pub struct Traffic {
    session: Session,
    state: Mutex<State>,
}

struct State {
    stage: StageId,
    allow: Vec<String>,
    mocks: Option<Mocks>,
    is_open_for_packages: bool,
    contacts: BTreeSet<Contact>,
    unreachable: BTreeMap<String, String>,
    /// Hosts in `allow` that turned out to have no public address.
    private: BTreeSet<String>,
    services: HashMap<String, mpsc::Sender<DuplexStream>>,
}

/// The registry and public hosts are open until this is dropped.
pub struct Opening<'a>(&'a Traffic);

impl Traffic {
    pub(super) fn serve(session: Session, agent: Agent, mut notices: mpsc::Receiver<Notice>) -> Arc<Self> {
        let state = Mutex::new(State {
            stage: StageId::InstallDsh,
            allow: Vec::new(),
            mocks: None,
            is_open_for_packages: false,
            contacts: BTreeSet::new(),
            unreachable: BTreeMap::new(),
            private: BTreeSet::new(),
            services: HashMap::new(),
        });
        let traffic = Arc::new(Self { session, state });
        let server = Arc::clone(&traffic);
        tokio::spawn(async move {
            while let Some(notice) = notices.recv().await {
                server.handle(notice, &agent);
            }
        });
        traffic
    }

    pub fn enter(&self, stage: StageId) {
        self.state.lock().stage = stage;
    }

    /// The hosts that the user named, reachable from now on.
    pub fn allow(&self, hosts: &[String]) {
        self.state.lock().allow = hosts.to_vec();
        self.set_open_for_packages(false);
    }

    /// They answer in the place of their hosts, except while packages are fetched.
    pub fn mock(&self, mocks: Mocks) {
        self.state.lock().mocks = Some(mocks);
    }

    pub fn mocks(&self) -> Option<Mocks> {
        self.state.lock().mocks.clone()
    }

    fn answering_mocks(&self) -> Option<Mocks> {
        let state = self.state.lock();
        state.mocks.clone().filter(|_| !state.is_open_for_packages)
    }

    /// Records that something asked for a host, and returns the ports on which it may be reached.
    pub fn note(&self, host: &str) -> Vec<u16> {
        let mut ports = self.session.ports_for(host);
        ports.extend(self.answering_mocks().iter().flat_map(|mocks| mocks.ports_for(host)));
        let mut state = self.state.lock();
        let (stage, at_run_time) = (state.stage, !state.is_open_for_packages);
        if state.contacts.len() < MAX_CONTACTS {
            state.contacts.insert(Contact { stage, host: host.to_owned(), at_run_time, allowed: !ports.is_empty() });
        }
        ports
    }

    /// Takes over what an earlier sandbox asked for.
    pub fn inherit(&self, earlier: &Self) {
        let (contacts, private) = (earlier.contacts(), earlier.private_hosts());
        let mut state = self.state.lock();
        state.contacts.extend(contacts);
        state.private.extend(private);
    }

    pub fn contacts(&self) -> Vec<Contact> {
        self.state.lock().contacts.iter().cloned().collect()
    }

    /// Removes the contacts made so far in this stage, and returns them.
    pub fn take_contacts_of_stage(&self) -> Vec<Contact> {
        let state = &mut *self.state.lock();
        state.contacts.extract_if(.., |contact| contact.stage == state.stage).collect()
    }

    pub fn private_hosts(&self) -> BTreeSet<String> {
        self.state.lock().private.clone()
    }

    pub(super) fn offer(&self, service: &str) -> mpsc::Receiver<DuplexStream> {
        let (sender, connections) = mpsc::channel(128);
        self.state.lock().services.insert(service.to_owned(), sender);
        connections
    }

    pub fn open_for_packages(&self) -> Opening<'_> {
        self.session.begin_command();
        self.state.lock().unreachable.clear();
        self.set_open_for_packages(true);
        Opening(self)
    }

    fn set_open_for_packages(&self, is_open: bool) {
        let mut state = self.state.lock();
        state.is_open_for_packages = is_open;
        let allow = state.allow.clone();
        self.session.set_access(if is_open { Access::Packages { allow } } else { Access::Runtime { allow } });
    }

    fn handle(self: &Arc<Self>, notice: Notice, agent: &Agent) {
        let traffic = Arc::clone(self);
        match notice {
            Notice::Lookup { name } => {
                // The request is sent by the call; its reply says nothing.
                drop(agent.call(AnswerLookup { ports: self.note(&name), name }));
            }
            Notice::Connection { service, stream, .. } if service == REGISTRY => {
                tokio::spawn(async move { traffic.session.serve_registry(stream).await });
            }
            Notice::Connection { service, host, port, stream } if service == RELAY => {
                // An address that was looked up while installing can be used again later.
                self.note(&host);
                if let Some(mocks) = self.answering_mocks().filter(|mocks| mocks.ports_for(&host).contains(&port)) {
                    return drop(tokio::spawn(mocks.serve(host, port, stream)));
                }
                tokio::spawn(async move {
                    if let Err(refusal) = traffic.session.relay(&host, port, stream).await {
                        let mut state = traffic.state.lock();
                        if matches!(refusal, RelayRefusal::Private(_)) && !state.is_open_for_packages {
                            state.private.insert(host.clone());
                        }
                        state.unreachable.insert(host, refusal.to_string());
                    }
                });
            }
            Notice::Connection { service, stream, .. } => {
                let _ = self.state.lock().services.get(&service).map(|sender| sender.try_send(stream));
            }
        }
    }
}

impl Opening<'_> {
    pub fn refresh_metadata(&self) -> bool {
        self.0.session.refresh_metadata()
    }

    /// The fault of the registry or of this machine's network that explains a failed command.
    pub fn failure_behind(&self, ran: &Ran) -> Option<Diagnostic> {
        if ran.exit.is_success() {
            return None;
        }
        let (faults, output) = (self.0.session.faults(), ran.output());
        if let Some(fault) = faults.iter().rfind(|fault| fault.explains(&output, ran.exit.timed_out)) {
            return Some(registry_problem(fault, Code::RegistryUnavailable));
        }
        let is_real = |host: &str| host.contains('.') && !RESERVED_SUFFIXES.iter().any(|suffix| host.ends_with(suffix));
        let state = self.0.state.lock();
        let (host, cause) = state.unreachable.iter().find(|(host, _)| is_real(host) && ran.mentions(host))?;
        Some(
            Code::NetworkUnreachable
                .because(format!("a command needs {host}, which this machine cannot reach: {cause}")),
        )
    }
}

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        self.0.set_open_for_packages(false);
    }
}
