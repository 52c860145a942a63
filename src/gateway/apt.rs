//! A mirror of Debian, which answers in place of Debian's own servers while Chromium is installed.

use url::{Host, Url};

use super::fault::Failure;
use super::source::{Source, authority, parse_base, without_userinfo};
use super::upstream::{Request, Upstream};
use crate::support::diagnostic::Diagnostic;

pub(super) const VARIABLE: &str = "DSH_TEST_APT_MIRROR";

pub(super) struct AptMirror {
    main: Url,
    security: Url,
}

impl AptMirror {
    /// The URL of the main archive, and perhaps that of the security archive. None if the setting is empty.
    pub fn parse(setting: &str) -> Result<Option<Self>, Diagnostic> {
        let urls: Option<Vec<_>> = words(setting).map(parse_base).collect();
        match urls.as_deref() {
            Some([]) => Ok(None),
            Some([main, security]) => Ok(Some(Self { main: main.clone(), security: security.clone() })),
            Some([given]) => {
                let path =
                    Some(given.path().trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/debian");
                let [mut main, mut security] = [given.clone(), given.clone()];
                main.set_path(&format!("{path}/"));
                security.set_path(&format!("{path}-security/"));
                Ok(Some(Self { main, security }))
            }
            _ => Err(Diagnostic::input(
                format!("{VARIABLE} is not one or two HTTP URLs"),
                "write the mirror as in sources.list, such as https://mirror.example/debian",
            )),
        }
    }

    pub fn stands_for(host: &Host) -> bool {
        matches!(host, Host::Domain(name) if name.ends_with(".debian.org"))
    }

    pub fn name(&self) -> String {
        authority(&self.main)
    }

    /// `path` is one on Debian's servers.
    pub async fn get(&self, upstream: &Upstream, path: &str) -> Result<reqwest::Response, Failure> {
        let (archive, url) = self.locate(path).ok_or_else(|| Failure::configuration("it has no such archive"))?;
        let source = &Source::named_by_user(archive, Vec::new(), &[]);
        upstream.follow(&Request { source, url: &url, accept: None, etag: None, max_bytes: u64::MAX }).await
    }

    fn locate(&self, path: &str) -> Option<(&Url, Url)> {
        let (archive, file) = match path.strip_prefix('/')?.split_once('/')? {
            ("debian", file) => (&self.main, file),
            ("debian-security", file) => (&self.security, file),
            _ => return None,
        };
        Some((archive, Url::parse(&format!("{}{file}", without_userinfo(archive))).ok()?))
    }
}

pub(super) fn words(setting: &str) -> impl Iterator<Item = &str> {
    setting.split([' ', ',']).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_security_archive_lies_beside_the_main_one_unless_it_is_named() {
        for (setting, main, security) in [
            ("https://m.invalid", "debian", "debian-security"),
            (" https://m.invalid/debian/ ", "debian", "debian-security"),
            ("https://u:pw@m.invalid/os/apt", "os/apt", "os/apt-security"),
            ("https://m.invalid/a, https://m.invalid/b", "a", "b"),
        ] {
            let mirror = AptMirror::parse(setting).unwrap().unwrap();
            let found = ["/debian/f", "/debian-security/f"].map(|path| mirror.locate(path).unwrap().1.to_string());
            assert_eq!(found, [main, security].map(|folder| format!("https://m.invalid/{folder}/f")));
        }
    }

    #[test]
    fn a_setting_that_is_no_url_is_refused() {
        assert!(AptMirror::parse(" ").unwrap().is_none());
        for setting in ["m.invalid/debian", "ftp://m.invalid", "deb https://m.invalid/debian bookworm main"] {
            assert!(AptMirror::parse(setting).is_err(), "{setting}");
        }
    }
}
