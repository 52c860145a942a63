//! Where Podman's Docker API differs from Docker's, and what makes up for it.

use std::io::{self, Write};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bollard::Docker;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, ContainerSummary, SystemVersion};
use bollard::query_parameters::UploadToContainerOptions;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::engine::ask;
use super::settings::{FACTS_LABEL, OWNER_LABEL};
use crate::support::diagnostic::Diagnostic;

/// Podman hands these on from its own environment, logins included.
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "ftp_proxy", "no_proxy"];

pub fn is_podman(version: &SystemVersion) -> bool {
    version.components.iter().flatten().any(|component| component.name.starts_with("Podman"))
}

/// Makes it confine the container as Docker would.
pub fn adapt(body: &mut ContainerCreateBody) {
    let names = PROXY_VARIABLES.into_iter().flat_map(|name| [name.to_owned(), name.to_uppercase()]);
    body.env.get_or_insert_default().extend(names.map(|name| format!("{name}=")));

    let config = body.host_config.get_or_insert_default();
    let disks = config.tmpfs.get_or_insert_default();
    // It refuses `uid=`. `U` gives the disk to the keeper, and `notmpcopyup` leaves it empty.
    for options in disks.values_mut() {
        let kept: Vec<_> = options.split(',').filter(|option| !option.starts_with("uid=")).collect();
        *options = format!("{},U,notmpcopyup", kept.join(","));
    }
    // It would make this writable on a read-only root, and no observer looks there.
    if config.readonly_rootfs == Some(true) {
        disks.insert("/var/tmp".to_owned(), "ro,notmpcopyup".to_owned());
    }
}

/// With no network, Podman ignores `Dns` and leaves the image's `resolv.conf`. This replaces it before the start.
pub async fn use_dns_stub(docker: &Docker, container: &str) -> Result<(), Diagnostic> {
    let upload = async {
        let (text, mut header) = (b"nameserver 127.0.0.1\n".as_slice(), tar::Header::new_ustar());
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_data(&mut header, "resolv.conf", text)?;
        let options = UploadToContainerOptions { path: "/etc".to_owned(), ..Default::default() };
        docker.upload_to_container(container, Some(options), bollard::body_full(archive.into_inner()?.into())).await
    };
    ask("set the container's name server", upload).await
}

/// Podman 4 ignores the body of a commit, and takes only these instructions. They go in a URL and have no quoting, so
/// the facts are packed.
pub fn commit_changes(facts: &str) -> io::Result<String> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(facts.as_bytes())?;
    let facts = URL_SAFE_NO_PAD.encode(packer.finish()?);
    Ok(format!("LABEL {FACTS_LABEL}={facts}\nLABEL {OWNER_LABEL}=\"\"\nENTRYPOINT [\"/usr/bin/env\"]\nCMD [\"bash\"]"))
}

/// `None` unless `commit_changes` wrote the label.
pub fn unpack_facts(label: &str) -> Option<String> {
    io::read_to_string(GzDecoder::new(URL_SAFE_NO_PAD.decode(label).ok()?.as_slice())).ok()
}

/// Reads a list of containers that bollard refused for a state that only Podman has.
pub fn reread_containers(refusal: Error) -> Result<Vec<ContainerSummary>, Error> {
    let Error::JsonDataError { contents, .. } = &refusal else { return Err(refusal) };
    let text = contents
        .replace(r#""State":"stopped""#, r#""State":"exited""#)
        .replace(r#""State":"initialized""#, r#""State":"created""#);
    serde_json::from_str(&text).map_err(|_| refusal)
}

/// The name as Docker shows it. Podman puts a registry before each.
pub fn short_name(image: &str) -> &str {
    ["localhost/", "docker.io/library/"].iter().find_map(|prefix| image.strip_prefix(prefix)).unwrap_or(image)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_come_back_from_their_label() {
        let facts = r#"{"version":"a \"b\" $c","packages":[]}"#;
        let changes = commit_changes(facts).unwrap();
        let (_, label) = changes.lines().next().unwrap().split_once('=').unwrap();
        assert_eq!(unpack_facts(label).unwrap(), facts);
        assert_eq!(unpack_facts(facts), None, "as Docker stores them");
    }
}
