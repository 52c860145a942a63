//! The `dsh_test` tool that agents call: its arguments, guards and result.
