//! Provides hosts and their controls. Each is made once for all attempts, and kept in the cache for later runs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::SystemTime;

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::measure::{self, Measurement};
use super::surroundings::Surroundings;
use super::{UpgradeControl, upgrade};
use crate::dsh::{Host, Hosts, Preparation};
use crate::gateway::{Gateway, Settings};
use crate::lifecycle::Plan;
use crate::lifecycle::control::Control;
use crate::lifecycle::testbed::Testbed;
use crate::scenario::Dsh;
use crate::support::cache::{Entry, Section, key};
use crate::support::diagnostic::{Code, Diagnostic};

/// Names a CommonJS script that Node loads before the host.
const PRELOAD_VARIABLE: &str = "DSH_TEST_HOST_PRELOAD";
const PNPM_VARIABLE: &str = "DSH_TEST_HOST_PNPM";

pub struct Controls {
    pub hosts: Hosts,
    /// The text of the script to load first. The error is what is wrong with either variable.
    preload: Result<Option<String>, Diagnostic>,
    surroundings: Surroundings,
    offline: bool,
    failed_proofs_since: SystemTime,
    known_hosts: Memo<Host>,
    known_controls: Memo<Control>,
    known_upgrades: Memo<UpgradeControl>,
}

type Shared<T> = Result<Rc<T>, Diagnostic>;

/// Work that is done once for each key, while others who want it wait.
struct Memo<T>(RefCell<HashMap<String, Rc<OnceCell<Shared<T>>>>>);

impl<T> Memo<T> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    async fn get(
        &self,
        key: &str,
        preparation: Preparation<'_>,
        work: LocalBoxFuture<'_, Result<T, Diagnostic>>,
    ) -> Shared<T> {
        let cell = Rc::clone(self.0.borrow_mut().entry(key.to_owned()).or_default());
        let outcome = cell.get_or_init(async || work.await.map(Rc::new)).await.clone();
        if outcome.as_ref().is_err_and(|problem| problem.code == Code::MachineStalled) {
            self.forget(key);
        }
        // The logs are in the folder of the attempt that did the work.
        outcome.map_err(|mut problem| {
            let own = preparation.evidence.files();
            problem.evidence.retain(|path| own.contains(path));
            problem
        })
    }

    fn forget(&self, key: &str) {
        self.0.borrow_mut().remove(key);
    }
}

impl Controls {
    pub fn new(plan: &Plan) -> Self {
        let variable = |name: &str| plan.env.get(name).filter(|value| !value.is_empty());
        let pnpm = variable(PNPM_VARIABLE).cloned();
        let preload = match pnpm.as_ref().filter(|text| nodejs_semver::Version::parse(text).is_err()) {
            Some(text) => Err(Diagnostic::input(
                format!("{PNPM_VARIABLE} is {text}, which is no version"),
                "give an exact version of pnpm, such as 11.28.5",
            )),
            None => {
                (variable(PRELOAD_VARIABLE).map(|path| crate::support::files::read_text(path.as_ref())).transpose())
                    .map_err(|error| error.after(format!("{PRELOAD_VARIABLE}: ")))
            }
        };
        let gateway = Gateway::new(Settings::for_hosts(plan.cache_dir(), plan.options.offline, plan.env.clone()));
        Self {
            hosts: Hosts {
                backend: Rc::clone(&plan.backend),
                gateway,
                cache_dir: plan.cache_dir(),
                cache_limit: plan.cache_limit,
                pnpm,
            },
            preload,
            surroundings: Surroundings::of(&plan.scenario),
            offline: plan.options.offline,
            failed_proofs_since: plan.failed_proofs_since,
            known_hosts: Memo::new(),
            known_controls: Memo::new(),
            known_upgrades: Memo::new(),
        }
    }

    /// A host whose control works on this profile. One from the cache that fails may be damaged, so it is built again.
    pub async fn working_host(
        &self,
        wanted: &Dsh,
        with_browser: bool,
        profile: &str,
        preparation: Preparation<'_>,
    ) -> Shared<Host> {
        self.preload.as_ref().map_err(Clone::clone)?;
        let work = async {
            let host = self.hosts.get(wanted, with_browser, preparation).await?;
            let may_be_damaged = |problem: &Diagnostic| {
                host.was_cached && !self.offline && matches!(problem.code, Code::HostBootFailed | Code::EngineBaseImage)
            };
            let plain = Surroundings::default();
            if !self
                .control_in(&plain, &host, profile, preparation)
                .await
                .is_err_and(|problem| may_be_damaged(&problem))
            {
                return Ok(host);
            }
            (preparation.announce)("the cached host does not work, so it is installed again");
            self.known_controls.forget(&self.key(&plain, &host, profile));
            self.hosts.discard(&host).await;
            self.hosts.get(wanted, with_browser, preparation).await
        };
        self.known_hosts.get(&wanted.to_string(), preparation, Box::pin(work)).await
    }

    /// The plain control comes first, so that a host that the scenario breaks is told from a broken host.
    pub async fn control(&self, host: &Host, profile: &str, preparation: Preparation<'_>) -> Shared<Control> {
        let plain = self.control_in(&Surroundings::default(), host, profile, preparation).await?;
        let surroundings = self.surroundings.on(&plain.dump);
        self.control_in(&surroundings, host, profile, preparation).await.map_err(|problem| surroundings.blame(problem))
    }

    async fn control_in(
        &self,
        surroundings: &Surroundings,
        host: &Host,
        profile: &str,
        preparation: Preparation<'_>,
    ) -> Shared<Control> {
        let work = async {
            let own = if *surroundings == Surroundings::default() { "" } else { " with the scenario's settings" };
            (preparation.announce)(&format!("booting the bare host on the {profile} profile{own}, once"));
            let mut bed = self.testbed(surroundings, host, profile, "control-", preparation).await?;
            let control = measure::measure(&mut bed, host, self.preload(), &surroundings.settings).await;
            bed.sandbox.close_after(control).await.map(|control| (!control.was_late, control))
        };
        let key = self.key(surroundings, host, profile);
        let waiting = || (preparation.announce)("waiting for another run to boot the bare host");
        self.known_controls
            .get(&key, preparation, Box::pin(self.cached(&key, |control| control, waiting, Box::pin(work))))
            .await
    }

    pub async fn upgrade(
        &self,
        old: &Host,
        new: &Host,
        profile: &str,
        preparation: Preparation<'_>,
    ) -> Shared<UpgradeControl> {
        let (from, to) = (&old.installed.version, &new.installed.version);
        let work = async {
            let old_control = Control::clone(&*self.control(old, profile, preparation).await?);
            let new_control = Control::clone(&*self.control(new, profile, preparation).await?);
            (preparation.announce)(&format!("upgrading the bare host from {from} to {to}, once"));
            let open = |host| self.testbed(&self.surroundings, host, profile, "upgrade-control-", preparation);
            let (mut first, mut second) = tokio::try_join!(open(old), open(new))?;
            let before = Measurement { bed: &mut first, control: old_control };
            let after = Measurement { bed: &mut second, control: new_control };
            let measured = upgrade::measure(before, after, new.has_browser()).await;
            let measured =
                first.sandbox.close_after(measured.map_err(|problem| upgrade::blame_hosts(problem, from, to))).await;
            second.sandbox.close_after(measured).await.map(|it| (!it.control.was_late && !it.is_erratic, it))
        };
        let key =
            key(&["upgrade", &self.key(&self.surroundings, old, profile), &self.key(&self.surroundings, new, profile)]);
        let waiting = || (preparation.announce)("waiting for another run to upgrade the bare host");
        self.known_upgrades
            .get(
                &key,
                preparation,
                Box::pin(self.cached(&key, |it: &UpgradeControl| &it.control, waiting, Box::pin(work))),
            )
            .await
    }

    /// `measure` also says whether its result is worth keeping.
    async fn cached<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        control_of: fn(&T) -> &Control,
        on_wait: impl FnOnce(),
        measure: LocalBoxFuture<'_, Result<(bool, T), Diagnostic>>,
    ) -> Result<T, Diagnostic> {
        let entry = Entry::new(&self.hosts.cache_dir, Section::Controls, key);
        let read = || entry.read().filter(|it| control_of(it).holds_since(self.failed_proofs_since));
        if let Some(known) = read() {
            tracing::debug!(key, "the control is in the cache");
            return Ok(known);
        }
        let _lock = entry.lock(on_wait).await?;
        if let Some(known) = read() {
            return Ok(known);
        }
        let (is_worth_keeping, measured) = measure.await?;
        if is_worth_keeping {
            entry.write(&measured)?;
        }
        Ok(measured)
    }

    async fn testbed(
        &self,
        surroundings: &Surroundings,
        host: &Host,
        profile: &str,
        log_prefix: &str,
        preparation: Preparation<'_>,
    ) -> Result<Testbed, Diagnostic> {
        let sandbox = self.hosts.open(host, &self.hosts.gateway, preparation.evidence).await?;
        let mut bed = measure::testbed(sandbox, host, profile, log_prefix).await?;
        surroundings.env.iter().for_each(|(name, value)| bed.layout.set_env(name, value));
        Ok(bed)
    }

    /// Where the cache keeps the plain control, and the one with the scenario's variables.
    #[cfg(test)]
    pub fn entries(&self, host: &Host, profile: &str) -> [Entry; 2] {
        [Surroundings::default(), self.surroundings.on(&crate::dsh::Dump::default())]
            .map(|it| Entry::new(&self.hosts.cache_dir, Section::Controls, &self.key(&it, host, profile)))
    }

    fn preload(&self) -> Option<&str> {
        self.preload.as_ref().ok()?.as_deref()
    }

    fn key(&self, surroundings: &Surroundings, host: &Host, profile: &str) -> String {
        key(&[
            &host.id,
            profile,
            &format!("{:?}", host.browser),
            self.preload().unwrap_or_default(),
            &surroundings.key(),
            env!("SOURCE_DIGEST"),
        ])
    }
}
