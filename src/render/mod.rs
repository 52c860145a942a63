//! Turns events and reports into text.
