//! What a sandbox may ask for, by name.

use url::Host;

const WEB_PORTS: [u16; 2] = [80, 443];
/// Installs also clone git dependencies, over SSH and over git's own protocol.
const INSTALL_PORTS: [u16; 4] = [80, 443, 22, 9418];

/// An `allow` entry is `name` (ports 80 and 443), `name:port`, or either with `*.` before it for all subdomains.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    Closed,
    /// Packing and installing: the registry, any public host, and `allow`.
    Packages { allow: Vec<String> },
    /// Only `allow`.
    Runtime { allow: Vec<String> },
}

impl Access {
    pub(super) fn opens_registry(&self) -> bool {
        matches!(self, Access::Packages { .. })
    }

    pub(super) fn ports_for(&self, host: &Host) -> Vec<u16> {
        let mut ports = if self.opens_registry() { INSTALL_PORTS.to_vec() } else { Vec::new() };
        for port in self.entries().filter(|entry| entry.matches(host)).flat_map(|entry| entry.ports) {
            if !ports.contains(&port) {
                ports.push(port);
            }
        }
        ports
    }

    /// Whether an entry spells out this very host and port, which can lift the address policy.
    pub(super) fn names(&self, host: &Host, port: u16) -> bool {
        self.entries().any(|entry| !entry.subdomains && entry.host == *host && entry.ports.contains(&port))
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let allow = match self {
            Access::Closed => &[][..],
            Access::Packages { allow } | Access::Runtime { allow } => allow,
        };
        allow.iter().filter_map(|entry| Entry::parse(entry))
    }
}

struct Entry {
    host: Host,
    subdomains: bool,
    ports: Vec<u16>,
}

impl Entry {
    fn parse(text: &str) -> Option<Entry> {
        let (name, port) = split_port(text.trim());
        let parent = name.strip_prefix("*.");
        Some(Entry {
            host: parse_host(parent.unwrap_or(name))?,
            subdomains: parent.is_some(),
            ports: port.map_or(WEB_PORTS.to_vec(), |port| vec![port]),
        })
    }

    fn matches(&self, host: &Host) -> bool {
        if self.subdomains { is_subdomain(host, &self.host) } else { self.host == *host }
    }
}

pub(super) fn is_subdomain(host: &Host, parent: &Host) -> bool {
    let (Host::Domain(name), Host::Domain(parent)) = (host, parent) else { return false };
    name.strip_suffix(parent.as_str()).is_some_and(|labels| labels.ends_with('.'))
}

/// Splits `host:port`, and leaves a bare IPv6 address whole.
pub(super) fn split_port(text: &str) -> (&str, Option<u16>) {
    text.rsplit_once(':')
        .filter(|(host, _)| !host.contains(':') || host.ends_with(']'))
        .and_then(|(host, port)| Some((host, Some(port.parse().ok()?))))
        .unwrap_or((text, None))
}

/// One spelling for each host: lower case, no trailing dot, and any notation of an address read as that address.
pub(super) fn parse_host(text: &str) -> Option<Host> {
    if let Ok(address) = text.parse() {
        return Some(Host::Ipv6(address));
    }
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
        Host::Domain(name) if name.len() > 253 || !name.split('.').all(is_label) => None,
        host => Some(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allow() -> Vec<String> {
        ["API.invalid.", "db.invalid:5432", "*.cdn.invalid", "[::1]:81", "bad:port", ""].map(String::from).to_vec()
    }

    fn host(name: &str) -> Host {
        parse_host(name).unwrap()
    }

    #[test]
    fn runtime_admits_only_the_entries() {
        let access = Access::Runtime { allow: allow() };
        for (name, ports) in [
            ("api.INVALID.", &[80, 443][..]),
            ("db.invalid", &[5432]),
            ("a.b.cdn.invalid", &[80, 443]),
            ("::1", &[81]),
            ("cdn.invalid", &[]),
            ("notcdn.invalid", &[]),
            ("sub.api.invalid", &[]),
        ] {
            assert_eq!(access.ports_for(&host(name)), ports, "{name}");
        }
    }

    #[test]
    fn packages_admits_any_name_and_closed_none() {
        let access = Access::Packages { allow: allow() };
        assert_eq!(access.ports_for(&host("api.invalid")), INSTALL_PORTS);
        assert_eq!(access.ports_for(&host("db.invalid")), [80, 443, 22, 9418, 5432]);
        assert!(Access::Closed.ports_for(&host("api.invalid")).is_empty());
    }

    #[test]
    fn only_an_exact_entry_names_a_host() {
        let access = Access::Packages { allow: allow() };
        assert!(access.names(&host("db.invalid"), 5432));
        assert!(!access.names(&host("db.invalid"), 22));
        assert!(!access.names(&host("a.cdn.invalid"), 443));
    }

    #[test]
    fn hosts_have_one_spelling() {
        assert_eq!(parse_host("0x7f.1"), parse_host("127.0.0.1"));
        for text in ["", ".", "a..invalid", "a.invalid\r\nx: y", "a.invalid/path", "*.invalid"] {
            assert_eq!(parse_host(text), None, "{text:?}");
        }
    }
}
