//! A registry or index, with the credentials and the trust that go with it.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::address::Reach;

pub(super) struct Source {
    /// Ends with a slash, and holds no credential.
    pub base: Url,
    /// Of two for the same prefix, the later wins.
    credentials: Vec<Credential>,
    /// The hosts that the user named. Empty if this source is not one of the user's.
    named_hosts: Vec<Host>,
}

#[derive(Clone)]
pub(super) struct Credential {
    /// `//host[:port]/path`, as in an npmrc.
    pub prefix: String,
    pub authorization: String,
}

impl Credential {
    /// How much of the path the prefix accounts for, if it covers `url` at all.
    pub fn coverage(&self, url: &Url) -> Option<usize> {
        let prefix = Url::parse(&format!("{}:{}", url.scheme(), self.prefix)).ok()?;
        let directory = prefix.path().trim_end_matches('/');
        let rest = url.path().strip_prefix(directory)?;
        (prefix.origin() == url.origin() && (rest.is_empty() || rest.starts_with('/'))).then_some(directory.len())
    }
}

impl Source {
    /// A source that the user did not name, and that may therefore lead only to public addresses.
    pub fn untrusted(url: &Url, mut credentials: Vec<Credential>) -> Source {
        let base = without_userinfo(url);
        let inline = userinfo_authorization(url);
        credentials.extend(inline.map(|authorization| Credential { prefix: prefix_of(&base), authorization }));
        Source { base, credentials, named_hosts: Vec::new() }
    }

    pub fn named_by_user(url: &Url, credentials: Vec<Credential>, their_others: &[Url]) -> Source {
        let named_hosts = their_others.iter().chain([url]).filter_map(host_of).collect();
        Source { named_hosts, ..Source::untrusted(url, credentials) }
    }

    pub fn without_credentials(self) -> Source {
        Source { credentials: Vec::new(), ..self }
    }

    /// The `Authorization` header for `url`. A credential for an https registry is never sent in the clear.
    pub fn authorization(&self, url: &Url) -> Option<&str> {
        if url.scheme() != "https" && self.base.scheme() == "https" {
            return None;
        }
        let covering = self.credentials.iter().filter_map(|credential| Some((credential.coverage(url)?, credential)));
        covering.max_by_key(|(coverage, _)| *coverage).map(|(_, credential)| credential.authorization.as_str())
    }

    /// How far a request may go to `url`, which is this source's own or one that it gave.
    pub fn reach(&self, url: &Url, verifies_certificates: bool) -> Reach {
        match (host_of(&self.base), host_of(url)) {
            (_, Some(host)) if self.named_hosts.contains(&host) => Reach::Anywhere,
            (Some(registry), Some(host)) if !self.named_hosts.is_empty() => {
                let certified = verifies_certificates && url.scheme() == "https" && matches!(host, Host::Domain(_));
                Reach::Beside { registry, certified }
            }
            _ => Reach::Public,
        }
    }
}

/// The URL of a registry, ready for a package name to be appended.
pub(super) fn parse_base(text: &str) -> Option<Url> {
    let mut url = Url::parse(text.trim()).ok().filter(|url| is_http(url) && !text.contains("${"))?;
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    url.set_query(None);
    url.set_fragment(None);
    Some(url)
}

pub(super) fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(super) fn host_of(url: &Url) -> Option<Host> {
    url.host().map(|host| host.to_owned())
}

/// Names a server in a message. Paths and queries are left out because they can hold tokens.
pub(super) fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

pub(super) fn prefix_of(url: &Url) -> String {
    format!("//{}{}", authority(url), url.path())
}

pub(super) fn without_userinfo(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for a URL that cannot hold userinfo.
    let _ = url.set_password(None);
    let _ = url.set_username("");
    url
}

pub(super) fn userinfo_authorization(url: &Url) -> Option<String> {
    encoded_userinfo(url).map(|encoded| format!("Basic {encoded}"))
}

/// A proxy is often written without its scheme.
pub(super) fn parse_loosely(text: &str) -> Option<Url> {
    if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) }.ok()
}

/// The secret in a URL's userinfo: as written, decoded, and as sent.
pub(super) fn url_secrets(text: &str) -> Vec<String> {
    let Some(url) = parse_loosely(text) else { return Vec::new() };
    let Some(encoded) = encoded_userinfo(&url) else { return Vec::new() };
    // A user name that stands alone is a token.
    let secret = url.password().unwrap_or(url.username());
    vec![secret.to_owned(), decode(secret), encoded]
}

fn encoded_userinfo(url: &Url) -> Option<String> {
    let (user, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
    (!user.is_empty() || !password.is_empty()).then(|| BASE64_STANDARD.encode(format!("{user}:{password}")))
}

pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn a_credential_goes_only_below_its_prefix() {
        let credential = |prefix: &str, token: &str| Credential { prefix: prefix.into(), authorization: token.into() };
        let credentials = vec![credential("//a.invalid/npm/team/", "team"), credential("//a.invalid:443/npm", "all")];
        let source = Source::named_by_user(&url("https://a.invalid/npm/"), credentials, &[]);
        for (target, expected) in [
            ("https://a.invalid/npm/x", Some("all")),
            ("https://a.invalid/npm/team/x", Some("team")),
            ("https://a.invalid/npm-other/x", None),
            ("https://a.invalid/npm/../x", None),
            ("https://a.invalid:8443/npm/x", None),
            ("https://a.invalid.b.invalid/npm/x", None),
            ("http://a.invalid/npm/team/x", None),
        ] {
            assert_eq!(source.authorization(&url(target)), expected, "{target}");
        }
    }

    #[test]
    fn only_a_users_source_widens_the_reach() {
        let base = url("https://a.invalid/");
        let beside = |certified| Reach::Beside { registry: Host::Domain("a.invalid".into()), certified };
        let named = Source::named_by_user(&base, Vec::new(), &[]);
        assert_eq!(named.reach(&base, true), Reach::Anywhere);
        assert_eq!(named.reach(&url("https://files.invalid/"), true), beside(true));
        assert_eq!(named.reach(&url("https://files.invalid/"), false), beside(false));
        assert_eq!(named.reach(&url("http://files.invalid/"), true), beside(false));
        assert_eq!(named.reach(&url("https://127.0.0.1/"), true), beside(false));
        assert_eq!(Source::untrusted(&base, Vec::new()).reach(&base, true), Reach::Public);
    }
}
