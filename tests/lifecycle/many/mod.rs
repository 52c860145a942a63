//! Many hosts and many plugins.

mod host_matrix;
mod host_upgrade;
