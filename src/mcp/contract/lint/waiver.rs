//! Lets one rule pass for one tool, for a reason that stays beside the finding.

use super::{Remark, Rule};

/// The rules that are not over text.
const OTHER_RULES: [&str; 5] = ["CAS-C", "era-", "transport-", "list-", "frame-"];

#[derive(Clone, Debug)]
pub struct Waiver {
    code: String,
    subject: String,
    reason: String,
}

impl Waiver {
    pub fn parse(text: &str) -> Result<Self, String> {
        let parts = text
            .split_once(':')
            .and_then(|(code, rest)| rest.split_once('=').map(|(subject, reason)| [code, subject, reason]));
        let Some([code, subject, reason]) = parts.map(|it| it.map(str::trim)).filter(|it| !it.contains(&"")) else {
            return Err("write RULE:TOOL=REASON, such as 'CAS-L005:read_env=it lists the names in .env'".to_owned());
        };
        if Rule::with_id(code).is_none() && !OTHER_RULES.iter().any(|start| code.starts_with(start)) {
            return Err(format!("there is no rule {code}; write it as the finding does, such as CAS-L005"));
        }
        Ok(Self { code: code.to_owned(), subject: subject.to_owned(), reason: reason.to_owned() })
    }

    /// Returns a warning for each waiver that matches nothing.
    pub fn apply_all(waivers: &[Self], remarks: &mut [Remark]) -> Vec<String> {
        let unused = waivers.iter().filter(|waiver| {
            let own = remarks.iter_mut().filter(|it| it.code == waiver.code && it.subject == waiver.subject);
            own.map(|remark| remark.waived = Some(waiver.reason.clone())).count() == 0
        });
        unused.map(|it| format!("the waiver of {} for {} matches no finding", it.code, it.subject)).collect()
    }
}
