use super::*;

const WHEEL: &str = "the bytes of a wheel";
const FILES: [&str; 5] = [
    "my_tool-0.1.0-py3-none-manylinux_2_28_x86_64.whl",
    "my_tool-0.2.1rc2.tar.gz",
    "my_tool-0.2.1rc2-py3-none-musllinux_1_2_x86_64.whl",
    "my_tool-0.2.1rc2-py3-none-manylinux_2_28_aarch64.whl",
    "my_tool-0.2.1rc2-1-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
];

fn sha256() -> String {
    hex::encode(integrity(Algorithm::Sha256, WHEEL).digest)
}

fn json_page() -> String {
    let file =
        |name| json!({ "filename": name, "url": format!("../../files/{name}"), "hashes": { "sha256": sha256() } });
    json!({ "files": FILES.map(file) }).to_string()
}

fn html_page() -> String {
    FILES
        .map(|name| format!("<a data-requires-python=\">=3\" href=\"/files/{name}#sha256={}\">{name}</a>", sha256()))
        .concat()
}

async fn index(page: String, wheel: &'static str) -> Server {
    Server::start(move |seen| reply(200, "", if seen.path() == "/simple/my-tool/" { &page } else { wheel })).await
}

fn gateway(machine: &Machine, index: &Server, offline: bool) -> Gateway {
    let url = format!("http://u:pw@{}/simple", index.address);
    Gateway::new(Settings { offline, ..machine.settings(&[("PIP_INDEX_URL", &url)]) })
}

#[tokio::test]
async fn the_wheel_is_found_in_either_format_and_then_cached() {
    for page in [json_page(), html_page()] {
        let (index, machine) = (index(page, WHEEL).await, Machine::new(""));
        for offline in [false, false, true] {
            let download =
                gateway(&machine, &index, offline).pypi_wheel("My_Tool", "0.2.1rc2", "x86_64").await.unwrap();
            assert_eq!(fs::read_to_string(download.path).unwrap(), WHEEL);
        }
        assert_eq!(index.paths(), ["/simple/my-tool/".to_owned(), format!("/files/{}", FILES[4])]);
        assert!(index.requests().iter().all(|seen| seen.header("authorization") == Some("Basic dTpwdw==")));
    }
}

#[tokio::test]
async fn faults_say_what_is_wrong() {
    let (index, machine) = (index(json_page(), "other bytes").await, Machine::new(""));
    let fault = async |version, offline| {
        gateway(&machine, &index, offline).pypi_wheel("my-tool", version, "x86_64").await.unwrap_err()
    };
    let missing = fault("9.0", false).await;
    assert_eq!(missing.kind, FaultKind::NotFound);
    assert!(missing.message.ends_with("versions that have one: 0.1.0, 0.2.1rc2"), "{missing}");
    assert_eq!(fault("0.1.0", false).await.kind, FaultKind::Corrupt);
    assert_eq!(fault("0.1.0", true).await.kind, FaultKind::Offline);
}
