//! The table of finding codes.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Code {
    #[serde(rename = "residue.file")]
    ResidueFile,
    #[serde(rename = "residue.temporary")]
    ResidueTemporary,
    #[serde(rename = "boot.row-failed")]
    BootRowFailed,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ResidueFile => "residue.file",
            Self::ResidueTemporary => "residue.temporary",
            Self::BootRowFailed => "boot.row-failed",
        }
    }
}
