//! Which remarks fail a check.

use super::lint::{Level, Remark};

#[derive(Clone, Copy, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    Error,
    Warn,
    Never,
}

impl FailOn {
    /// `for_text` is the level for the rules over text, and `self` that for the others.
    pub fn stops(self, for_text: Self, remarks: &[Remark]) -> bool {
        remarks.iter().filter(|remark| remark.waived.is_none()).any(|remark| {
            match if remark.owasp.is_empty() { self } else { for_text } {
                Self::Error => remark.level == Level::Error,
                Self::Warn => true,
                Self::Never => false,
            }
        })
    }
}
