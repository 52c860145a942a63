use super::*;
use crate::dsh::{Dump, Row, RowState, Service};
use crate::lifecycle::checks::boot::row_problem;
use crate::lifecycle::checks::install::repeated_ids;

fn row(id: &str) -> DumpRow {
    let (settings, digest) = Default::default();
    DumpRow { id: Some(id.to_owned()), name: format!("module-{id}"), surely_enabled: true, settings, digest }
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn failed(id: &str, error: &str) -> Diagnostic {
    let (id, error) = (id.to_owned(), error.to_owned());
    row_problem(&Row { id, name: String::new(), state: RowState::Failed, error, missing: Vec::new(), hooks: false })
}

fn offers_of_store() -> Inventory {
    Inventory {
        services: names(&["memory"]),
        tools: names(&["recall"]),
        commands: names(&["forget"]),
        routes: names(&["/api/*", "/health", "/live (upgrade)"]),
        ..Inventory::default()
    }
}

/// The subject `notes`, beside `store` and `clock`, which have booted.
fn attribution() -> Attribution {
    let mut attribution = Attribution { subject: "notes".to_owned(), ..Attribution::default() };
    for (name, offers) in [("store", offers_of_store()), ("clock", Inventory::default())] {
        attribution.suspect(&[name]);
        attribution.add(name, vec![row(&format!("{name}-row"))]);
        attribution.credit(&offers, &Offer::default());
    }
    attribution.clear_suspects();
    attribution
}

#[test]
fn a_collision_names_both_parties_whichever_came_second() {
    for (error, claim) in [
        (r#"service "memory" has been registered at <apply>"#, "service memory"),
        (r#"tool "recall" is already registered in this scope"#, "tool recall"),
        (r#"command "forget" is already registered"#, "command forget"),
        (r#"webserver: duplicate exact route "/health""#, "route /health"),
        (r#"webserver: duplicate prefix route "/api""#, "route /api/*"),
        (r#"webserver: duplicate upgrade route "/live""#, "route /live (upgrade)"),
    ] {
        for second in ["notes-row", "store-row"] {
            let problem = attribution().attribute(failed(second, error)).unwrap();
            assert_eq!(problem.code, Code::CompanionCollision);
            assert_eq!(problem.headline(), format!("notes and the companion store both claim the {claim}"));
            assert!(problem.message.ends_with(error));
        }
    }
}

#[test]
fn a_row_id_collides_too() {
    let dump = |ids: &[&str]| Dump { rows: ids.iter().map(|id| row(id)).collect(), warnings: Vec::new() };
    let twice = repeated_ids(&dump(&["clock-row", "clock-row"]), &dump(&["clock-row"])).remove(0);
    let problem = attribution().attribute(twice).unwrap();
    assert_eq!(problem.headline(), "notes and the companion clock both claim the row id clock-row");
}

#[test]
fn a_name_that_no_companion_holds_is_the_plugins_own_fault() {
    let problem = failed("notes-row", r#"tool "bash" is already registered"#);
    assert_eq!(attribution().attribute(problem.clone()), Some(problem));
}

#[test]
fn a_companion_that_the_plugin_breaks_is_named_and_the_plugin_blamed() {
    let problem = attribution().attribute(failed("store-row", "no database")).unwrap();
    assert_eq!(problem.code, Code::BootRowFailed);
    assert!(problem.message.contains("the companion store, which worked before"), "{problem}");
}

#[test]
fn without_the_plugin_a_fault_is_a_companions_unless_it_is_the_machines() {
    let mut attribution = attribution();
    attribution.suspect(&["clock"]);
    let headline = |problem| {
        let problem = attribution.attribute(problem).unwrap();
        assert_eq!(problem.code, Code::CompanionFailed);
        problem.headline().to_owned()
    };
    assert_eq!(
        headline(Code::BootExited.because("it ended")),
        "the companion clock fails without the plugin (boot.exited): it ended"
    );
    assert!(headline(failed("store-row", "locked")).starts_with("the companion store fails"));
    assert_eq!(
        headline(failed("store-row", r#"tool "recall" is already registered"#)),
        "the companions store and clock both claim the tool recall"
    );
    let outage = Code::RegistryUnavailable.because("it stalled");
    assert_eq!(attribution.attribute(outage.clone()), Some(outage));
    assert_eq!(attribution.attribute(Code::InstallNeedsApproval.because("a script")), None);
}

#[test]
fn of_companions_that_boot_only_together_each_keeps_its_own_services() {
    let mut attribution = Attribution { subject: "notes".to_owned(), ..Attribution::default() };
    attribution.suspect(&["clock", "store"]);
    ["clock", "store"].into_iter().for_each(|name| attribution.add(name, vec![row(name)]));
    let services = vec![Service { name: "memory".to_owned(), row: Some("store".to_owned()) }];
    attribution.credit(&offers_of_store(), &Offer { services, ..Offer::default() });
    attribution.clear_suspects();

    let headline = |error| attribution.attribute(failed("notes", error)).unwrap().headline().to_owned();
    assert!(headline(r#"service "memory" has been registered"#).contains("the companion store both"));
    assert!(headline(r#"tool "recall" is already registered"#).contains("the companion clock or store both"));
}

#[test]
fn only_what_a_companion_offers_at_every_boot_must_outlast_the_plugin() {
    let (mut attribution, without_tools) = (attribution(), Inventory { tools: Vec::new(), ..offers_of_store() });
    assert_eq!(attribution.lacking(&offers_of_store()), []);
    assert_eq!(
        attribution.lacking(&without_tools)[0].message,
        "after removal the companion store lacks the tool recall"
    );
    attribution.keep_only(&without_tools);
    assert_eq!(attribution.lacking(&without_tools), []);
}
