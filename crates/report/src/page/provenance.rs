//! Where figures came from, and the command that makes them again.

use tailmark_analysis::RunSet;
use tailmark_core::{EnvCapture, Environment, ImportSource};
use tailmark_util::text::{counted, printable};

use super::{Block, Report, Section};
use crate::paint::{BOLD, paint};
use crate::table::Table;

const TITLE: &str = "Provenance";
/// Of one side's results.
const MAX_SETUPS: usize = 3;

/// The machines, the server and its settings.
pub(super) fn setup(url: Option<&String>, environment: &Environment) -> [Block; 2] {
    let mut settings = Table::new(&[0, 1]);
    let all = &environment.server.settings;
    all.iter().for_each(|(name, value)| settings.row([printable(name, 100), printable(value, 300)]));
    let mut environment = Environment { command: None, ..environment.clone() };
    environment.server.settings.clear();
    let capture = EnvCapture { url: url.cloned(), environment, ..EnvCapture::default() };
    let title = format!("The server's {}", counted(all.len() as u64, "visible setting"));
    [crate::terminal::capture::setup(&capture).into(), Block::Folded(Section::new(title, [settings.into()]))]
}

/// All that another tool's file says of its run.
fn imported(origin: &ImportSource) -> Table {
    let figures = if origin.has_records() { "worked out from its requests" } else { "as the file states them" };
    let known = [
        ("file", Some(origin.name())),
        ("tool", Some(format!("{} {}", origin.tool, origin.version.as_deref().unwrap_or("")))),
        ("figures", Some(figures.into())),
        ("begun", origin.started_at.map(when)),
        ("model", origin.model.clone()),
        ("URL", origin.url.clone()),
        ("load", origin.load()),
    ];
    let settings = origin.settings.iter().map(|(name, value)| (name.as_str(), Some(value.clone())));
    let mut table = Table::new(&[0, 1]);
    for (name, value) in known.into_iter().chain(settings) {
        value.into_iter().for_each(|value| table.row([printable(name, 100), printable(&value, 300)]));
    }
    table
}

pub(super) fn when(at: jiff::Timestamp) -> String {
    at.strftime("%Y-%m-%d at %H:%M UTC").to_string()
}

pub(super) fn command(environment: &Environment) -> [Block; 2] {
    let command = environment.command.clone().unwrap_or_default();
    [
        (!command.is_empty()).then_some("To reproduce it, with any hidden secret put back:\n").into(),
        Block::Code(command),
    ]
}

impl Report {
    pub(super) fn attest(&mut self, blocks: impl IntoIterator<Item = Block>) {
        let Section { title, blocks } = Section::new(TITLE, blocks);
        match self.provenance.first_mut() {
            Some(section) => section.blocks.extend(blocks),
            None => self.provenance.push(Section { title, blocks }),
        }
    }

    /// The first result's setup stands open, and those of the others are folded.
    pub(super) fn add_source(
        &mut self,
        name: &str,
        at: Option<jiff::Timestamp>,
        url: Option<&String>,
        environment: &Environment,
    ) {
        let at = at.map(|at| format!(", begun on {}", when(at))).unwrap_or_default();
        let (is_first, setup) = (self.provenance.is_empty(), setup(url, environment));
        self.attest([Block::from(paint(BOLD, printable(name, 200)) + &at)].into_iter().chain(command(environment)));
        match is_first {
            true => self.attest(setup),
            false => self.attest([Block::Folded(Section::new("Its machines and server", setup))]),
        }
    }

    pub(super) fn add_setups(&mut self, side: &RunSet, at: Option<jiff::Timestamp>) {
        let (name, count) = (&side.name, side.setups.len());
        for (number, setup) in (1..).zip(&side.setups).take(MAX_SETUPS) {
            let name = if count > 1 { format!("{name}, result {number} of {count}") } else { name.clone() };
            match &setup.plan.imported {
                Some(origin) => self.attest([paint(BOLD, name).into(), imported(origin).into()]),
                None => self.add_source(&name, at, setup.plan.target.url.as_ref(), &setup.environment),
            }
        }
        if count == 0 {
            self.attest([format!("{} does not say how it was measured.", paint(BOLD, name)).into()]);
        }
    }
}
