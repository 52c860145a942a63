//! `dsh-test selftest`.

use crate::support::{DshTest, HOST, PYPI_HOST, StandIn};

fn selftest(host: &str) -> DshTest {
    DshTest::new().args(["selftest", "--dsh", host])
}

#[test]
#[ignore = "long tier"]
fn every_check_is_trusted_on_both_real_hosts() {
    for host in [HOST, PYPI_HOST] {
        let run = selftest(host).run();
        run.assert_exit(0).assert_says(&format!("Every check can be trusted on DSH {host}."));
        assert_eq!(run.json("runs/residue/report.json")["verdict"], "failed");
    }
}

#[test]
#[ignore = "long tier"]
fn only_the_checks_that_lack_a_capability_are_doubted() {
    let run = selftest(HOST).on(StandIn::without("toggle")).run();
    run.assert_exit(4).assert_says("not proved: `toggle`").assert_says("trusted      browser");
    run.assert_says(&format!("on DSH {HOST}: healthy, healthy-web, toggle."));
}

#[test]
fn without_a_host_nothing_is_trusted() {
    let run = selftest("9.9.9").run();
    assert!(!run.assert_exit(4).assert_says("no check can be tried: ").stdout.contains("trusted"));
}
