//! The tour of the web UI, which `docker/agent/tour.mjs` takes.

use serde::{Deserialize, Serialize};

use super::{Conversation, PageLoad};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Itinerary {
    session: Option<String>,
    bare_places: Option<Vec<Place>>,
    bare_controls: Vec<String>,
}

/// Something that a client has put behind a click, such as a section of Settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub slot: String,
    pub id: String,
    pub label: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TourStop {
    pub kind: StopKind,
    /// Of a tab or a section.
    pub label: String,
    /// The page stopped responding here.
    pub is_frozen: bool,
    /// Since the stop before.
    pub exceptions: Vec<String>,
    pub console_errors: Vec<String>,
    /// Absent if the stop was not reached.
    pub view: Option<View>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StopKind {
    Start,
    Session,
    Command,
    Tab,
    Settings,
    Section,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct View {
    pub controls: Vec<PageControl>,
    pub slot_errors: Vec<String>,
    pub has_message_box: bool,
    /// A PNG in base64. It is empty once the pictures of a tour have reached their limit.
    #[serde(skip_serializing)]
    pub screenshot: String,
}

/// A button or a text box.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PageControl {
    pub label: String,
    /// What takes its clicks, if it does not get them.
    pub cover: Option<String>,
}

impl Itinerary {
    /// `session` has had a turn. `bare` is the page without the plugin, and absent for the control itself.
    pub fn new(session: Option<&Conversation>, bare: Option<&PageLoad>) -> Self {
        Self {
            session: session.map(|it| it.session.clone()),
            bare_places: bare.map(|bare| bare.places.clone()),
            bare_controls: bare.into_iter().flat_map(PageLoad::clickable).cloned().collect(),
        }
    }
}

impl TourStop {
    /// The name of its picture's file, and the picture, if it has one of its own. `index` is its place in the tour.
    pub fn screenshot(&self, index: usize) -> Option<(String, &String)> {
        let picture = Some(&self.view.as_ref()?.screenshot).filter(|picture| !picture.is_empty())?;
        Some((format!("screenshot-{index:02}-{}.png", self.kind), picture))
    }

    /// Starts a sentence.
    pub fn occasion(&self) -> String {
        match self.kind {
            StopKind::Start => "on the start screen".to_owned(),
            StopKind::Session => "in a session".to_owned(),
            StopKind::Command => "when a command is typed".to_owned(),
            StopKind::Tab => format!("in the tab {:?}", self.label),
            StopKind::Settings => "in Settings".to_owned(),
            StopKind::Section => format!("in the settings page {:?}", self.label),
        }
    }
}

impl PageLoad {
    /// All that it threw and logged, as it loaded and at each stop.
    pub fn messages(&self) -> Vec<String> {
        let at_stops = self.stops.iter().flat_map(|stop| stop.exceptions.iter().chain(&stop.console_errors));
        self.exceptions.iter().chain(&self.console_errors).chain(at_stops).cloned().collect()
    }

    /// At any stop.
    pub fn slot_errors(&self) -> Vec<String> {
        self.stops.iter().flat_map(|stop| &stop.view).flat_map(|view| view.slot_errors.clone()).collect()
    }

    /// The labels of the controls that get their clicks at every stop that has them.
    pub fn clickable(&self) -> impl Iterator<Item = &String> {
        let controls = || self.stops.iter().flat_map(|stop| &stop.view).flat_map(|view| &view.controls);
        let is_ever_covered = move |label: &String| controls().any(|it| it.label == *label && it.cover.is_some());
        controls().map(|control| &control.label).filter(move |label| !is_ever_covered(label))
    }

    /// The first kind of stop that a tour of the bare host did not reach.
    pub fn unreached(&self) -> Option<StopKind> {
        use StopKind::*;
        let is_reached = |kind: &StopKind| self.stops.iter().any(|stop| stop.kind == *kind && stop.view.is_some());
        [Start, Session, Command, Tab, Settings, Section].into_iter().find(|kind| !is_reached(kind))
    }
}
