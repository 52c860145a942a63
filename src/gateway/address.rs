//! Which addresses the gateway may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use url::Host;

/// Behind a proxy there may be no DNS at all, and every request would wait for it.
const LOOKUP_BEHIND_PROXY: Duration = Duration::from_secs(2);
/// This name has no address, and no plugin can give it one. Only a resolver that makes addresses up answers for it.
const ABSENT_NAME: &str = "dsh-test-absent.example.com";
const LOCAL_DOMAINS: [&str; 3] = ["localhost", "local", "internal"];
/// Homes and offices use these by custom. A user's registry may lead there, so they only rule out a made-up address.
const CUSTOMARY_DOMAINS: [&str; 7] = ["localdomain", "lan", "home", "corp", "intranet", "private", "arpa"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Public,
    Private,
    Reserved,
    /// This machine or its link: loopback, link-local, unspecified, multicast and broadcast.
    Local,
}

fn classify(address: IpAddr) -> Class {
    match address {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> Class {
    match address.octets() {
        [0 | 127 | 224..=239, ..] | [169, 254, ..] | [255, 255, 255, 255] => Class::Local,
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Class::Private,
        // Set aside for benchmarks, and used as a private range by transparent proxies.
        [198, 18 | 19, ..] => Class::Private,
        [192, 0, 0 | 2, _] | [192, 88, 99, _] | [198, 51, 100, _] | [203, 0, 113, _] | [240..=255, ..] => {
            Class::Reserved
        }
        _ => Class::Public,
    }
}

fn classify_v6(address: Ipv6Addr) -> Class {
    let embedded = |high: u16, low: u16| classify_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // IPv4-mapped, NAT64 and 6to4 addresses lead wherever the IPv4 address inside them does.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            embedded(high, low)
        }
        [0, 0, 0, 0, ..] | [0xfe80..=0xfebf | 0xff00..=0xffff, ..] => Class::Local,
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Class::Private,
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => Class::Reserved,
        [0x2000..=0x3fff, ..] => Class::Public,
        _ => Class::Reserved,
    }
}

/// How far one connection may go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reach {
    Public,
    /// A user's registry gave the URL. Mirrors and transparent caches resolve public names to private addresses, so
    /// the registry's own addresses are admitted, and any private one if a certificate will vouch for the name.
    Beside {
        registry: Host,
        certified: bool,
    },
    /// The user named the host.
    Anywhere,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum AddressError {
    #[error("{0} is not a public address, and the user's own configuration does not name it")]
    Forbidden(Host),
    #[error("cannot resolve {0}")]
    Unresolved(Host),
}

impl Reach {
    pub fn admits(&self, address: IpAddr, registry_addresses: &[IpAddr]) -> bool {
        match (self, classify(address)) {
            (Reach::Anywhere, _) | (_, Class::Public) => true,
            (Reach::Public, _) | (_, Class::Local) => false,
            (Reach::Beside { certified, .. }, class) => {
                (*certified && class == Class::Private) || registry_addresses.contains(&address)
            }
        }
    }

    /// The addresses of `host` that may be used. Connect to these, as a second lookup could answer differently.
    pub async fn resolve(&self, host: &Host, dns: &impl Dns) -> Result<Vec<IpAddr>, AddressError> {
        let found = lookup(host, dns).await;
        if found.is_empty() {
            return Err(AddressError::Unresolved(host.clone()));
        }
        let admitted = match self.fake_addresses(host, &found, dns).await {
            Some(fake) => fake,
            None => self.admitted(&found, dns).await,
        };
        if admitted.is_empty() { Err(AddressError::Forbidden(host.clone())) } else { Ok(admitted) }
    }

    /// A proxy picks the address itself, so every address known here has to pass.
    pub async fn check_for_proxy(&self, host: &Host, dns: &impl Dns) -> Result<(), AddressError> {
        if *self == Reach::Anywhere {
            return Ok(());
        }
        let found = tokio::time::timeout(LOOKUP_BEHIND_PROXY, lookup(host, dns)).await.unwrap_or_default();
        let is_admitted = !is_local_name(host)
            && (self.admitted(&found, dns).await.len() == found.len()
                || self.fake_addresses(host, &found, dns).await.is_some());
        if is_admitted { Ok(()) } else { Err(AddressError::Forbidden(host.clone())) }
    }

    async fn admitted(&self, found: &[IpAddr], dns: &impl Dns) -> Vec<IpAddr> {
        let registry_addresses = match self {
            Reach::Beside { registry, .. } if !found.iter().all(|&address| self.admits(address, &[])) => {
                lookup(registry, dns).await
            }
            _ => Vec::new(),
        };
        found.iter().copied().filter(|&address| self.admits(address, &registry_addresses)).collect()
    }

    /// Proxies such as Clash and Surge answer every name with an address of their own in 198.18.0.0/15, and carry what
    /// is sent there to that name. Such an answer is no private network, but only if the resolver is shown to be one of
    /// these. The IPv6 addresses that they make up have no range of their own, and are left out.
    async fn fake_addresses(&self, host: &Host, found: &[IpAddr], dns: &impl Dns) -> Option<Vec<IpAddr>> {
        let is_in_range =
            |address: &IpAddr| matches!(address, IpAddr::V4(it) if matches!(it.octets(), [198, 18 | 19, ..]));
        let addresses: Vec<_> = found.iter().copied().filter(IpAddr::is_ipv4).collect();
        let may_be_fake = *self != Reach::Anywhere
            && matches!(host, Host::Domain(_))
            && !is_local_name(host)
            && !is_bare_or_under(host, &CUSTOMARY_DOMAINS)
            && !addresses.is_empty()
            && addresses.iter().all(is_in_range);
        (may_be_fake && dns.addresses(ABSENT_NAME).await.iter().any(is_in_range)).then_some(addresses)
    }
}

/// Names that are never public, though only a proxy may be able to resolve them.
fn is_local_name(host: &Host) -> bool {
    is_bare_or_under(host, &LOCAL_DOMAINS)
}

fn is_bare_or_under(host: &Host, top_domains: &[&str]) -> bool {
    let Host::Domain(name) = host else { return false };
    name.trim_end_matches('.').rsplit_once('.').is_none_or(|(_, top)| top_domains.contains(&top))
}

pub(super) trait Dns: Sync {
    /// None if the name does not resolve.
    fn addresses(&self, name: &str) -> impl Future<Output = Vec<IpAddr>> + Send;
}

pub(super) struct SystemDns;

impl Dns for SystemDns {
    async fn addresses(&self, name: &str) -> Vec<IpAddr> {
        tokio::net::lookup_host((name, 0)).await.into_iter().flatten().map(|socket| socket.ip()).collect()
    }
}

async fn lookup(host: &Host, dns: &impl Dns) -> Vec<IpAddr> {
    match host {
        Host::Ipv4(address) => vec![IpAddr::V4(*address)],
        Host::Ipv6(address) => vec![IpAddr::V6(*address)],
        Host::Domain(name) => dns.addresses(name).await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(list: &str) -> Vec<IpAddr> {
        list.split_whitespace().map(|address| address.parse().unwrap()).collect()
    }

    fn beside(certified: bool) -> Reach {
        Reach::Beside { registry: Host::Domain("mirror.invalid".into()), certified }
    }

    const LOCAL: &str = "127.0.0.1 127.9.9.9 0.0.0.0 169.254.1.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 ff02::1 \
        ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::169.254.1.1 2002:7f00:1::";
    const PRIVATE: &str = "10.0.0.1 172.16.0.1 172.31.255.255 192.168.0.1 100.64.0.1 100.127.0.1 198.18.0.1 fd00::1 \
        ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:1::";
    const RESERVED: &str = "192.0.0.1 192.0.2.1 198.51.100.1 203.0.113.1 240.0.0.1 2001:db8::1 2001::1 64:ff9b:1::1";
    const PUBLIC: &str = "172.15.0.1 172.32.0.1 100.63.0.1 100.128.0.1 2a00::1 ::ffff:172.32.0.1 64:ff9b::172.32.0.1";

    #[test]
    fn each_reach_admits_its_classes() {
        // Public, beside a registry, beside it with a certificate, at the registry's own address, named by the user.
        for (list, expected) in [
            (PUBLIC, [true, true, true, true, true]),
            (PRIVATE, [false, false, true, true, true]),
            (RESERVED, [false, false, false, true, true]),
            (LOCAL, [false, false, false, false, true]),
        ] {
            for address in addresses(list) {
                let admitted = [
                    Reach::Public.admits(address, &[address]),
                    beside(false).admits(address, &[]),
                    beside(true).admits(address, &[]),
                    beside(false).admits(address, &[address]),
                    Reach::Anywhere.admits(address, &[]),
                ];
                assert_eq!(admitted, expected, "{address}");
            }
        }
    }

    /// A simulated resolver, with its answer for the absent name and its answer for any other.
    struct Answers(&'static str, &'static str);

    impl Dns for Answers {
        async fn addresses(&self, name: &str) -> Vec<IpAddr> {
            addresses(if name == ABSENT_NAME { self.0 } else { self.1 })
        }
    }

    #[tokio::test]
    async fn a_made_up_address_is_admitted_only_from_a_resolver_that_makes_them_up() {
        for (host, dns, direct, is_proxied) in [
            ("a.invalid", Answers("198.18.0.9", "198.19.0.5"), "198.19.0.5", true),
            ("a.invalid", Answers("198.18.0.9", "fd00::5 198.18.0.5"), "198.18.0.5", true),
            // The range is a real network here.
            ("a.invalid", Answers("", "198.18.0.5"), "", false),
            ("a.invalid", Answers("172.32.0.1", "198.18.0.5"), "", false),
            // The resolver gives the real addresses of some names.
            ("a.invalid", Answers("198.18.0.9", "10.0.0.1"), "", false),
            ("a.invalid", Answers("198.18.0.9", "198.18.0.5 127.0.0.1"), "", false),
            ("a.invalid", Answers("198.18.0.9", "fd00::5"), "", false),
            // The proxy would carry these to the private network, or to itself.
            ("router.lan", Answers("198.18.0.9", "198.18.0.5"), "", false),
            ("router", Answers("198.18.0.9", "198.18.0.5"), "", false),
            ("198.18.0.1", Answers("198.18.0.9", ""), "", false),
        ] {
            let host = Host::parse(host).unwrap();
            let admitted = Reach::Public.resolve(&host, &dns).await.unwrap_or_default();
            let passes = Reach::Public.check_for_proxy(&host, &dns).await.is_ok();
            assert_eq!((admitted, passes), (addresses(direct), is_proxied), "{host} at {}", dns.1);
        }
    }

    #[test]
    fn local_names_are_known_without_a_lookup() {
        for (name, local) in [("localhost", true), ("a.localhost.", true), ("intranet", true), ("a.invalid", false)] {
            assert_eq!(is_local_name(&Host::Domain(name.into())), local, "{name}");
        }
    }
}
