//! What the plugin's patch does to the host's own rows.

use super::Criteria;
use crate::dsh::DumpRow;
use crate::lifecycle::stages::Assembly;
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::list;

/// The scenario's own settings replace a row's in the same way, and are left out.
pub fn lost_settings(
    Assembly { dump, .. }: &Assembly,
    Criteria { scenario, control, .. }: &Criteria<'_>,
) -> Vec<Diagnostic> {
    let changed = dump.changes_to(&control.dump).filter(|(bare, _)| !scenario.config.contains_key(bare.label()));
    changed.filter_map(|(bare, now)| loss(bare, now)).collect()
}

fn loss(bare: &DumpRow, now: &DumpRow) -> Option<Diagnostic> {
    let lost = bare.settings.iter().filter_map(|(key, was_expression)| match now.settings.get(key) {
        None => Some(format!("`{key}`")),
        Some(false) if *was_expression => Some(format!("the expression behind `{key}`")),
        Some(_) => None,
    });
    let (id, lost) = (bare.label(), list(lost));
    // The settings of a row that is turned off, or that loads another module, no longer matter.
    let is_same_row = now.name == bare.name && (now.surely_enabled || !bare.surely_enabled);
    let message = format!("the patch replaces the whole config of the host's row {id}, which loses {lost}");
    (is_same_row && !lost.is_empty()).then(|| Code::PatchesSettingLost.because(message).about(TopicKind::Row, id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsh::Dump;
    use crate::sandbox::Ran;

    #[test]
    fn a_patch_must_repeat_each_setting_and_each_expression() {
        let row = |rest: &str| {
            Dump::parse(&Ran { stdout: format!("- id: web\n  name: a\n  {rest}"), ..Ran::default() })
                .unwrap()
                .rows
                .remove(0)
        };
        let bare = row("config:\n    host: a\n    port: !!js flags.port");
        let lost =
            |rest| loss(&bare, &row(rest)).map(|problem| problem.message.split_once("loses ").unwrap().1.to_owned());
        assert_eq!(lost("config:\n    port: 80").unwrap(), "`host`, the expression behind `port`");
        assert_eq!(lost("config:\n    host: b\n    port: !!js flags.port ?? 80\n    more: 1"), None);
        assert_eq!(lost("disabled: true"), None);
    }
}
