//! The runners, and which one serves a user who has named none.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Backend, BackendSettings, docker, local};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::process::Env;

/// A kind of backend, as users name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Runner {
    Docker,
    Namespaces,
    Local,
}

impl Runner {
    /// Also returns why the embedded sandbox stands in for Docker, if it does.
    pub fn choose(named: Option<Self>, env: &Env) -> (Self, Option<String>) {
        match named {
            Some(runner) => (runner, None),
            None => match docker::absence(env).filter(|_| cfg!(target_os = "linux")) {
                Some(reason) => (Self::Namespaces, Some(reason)),
                None => (Self::Docker, None),
            },
        }
    }

    /// Nothing is started or connected to until it is used.
    pub fn backend(self, settings: BackendSettings) -> Result<Rc<dyn Backend>, Diagnostic> {
        Ok(match self {
            Self::Docker => Rc::new(docker::Docker::new(settings)),
            Self::Local => Rc::new(local::Local { cache_dir: settings.cache_dir }),
            #[cfg(target_os = "linux")]
            Self::Namespaces => Rc::new(super::namespaces::Namespaces::new(settings)),
            #[cfg(not(target_os = "linux"))]
            Self::Namespaces => return Err(unavailable("it needs Linux").with_fix("use Docker, or WSL2")),
        })
    }
}

pub fn unavailable(cause: &str) -> Diagnostic {
    Code::SandboxUnavailable.because(format!("the embedded sandbox cannot be made: {cause}"))
}
