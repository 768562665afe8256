//! Counts samples by stack, and draws them.

use std::collections::HashMap;
use std::io::{self, Write};

use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use purlin_runtime::{Place, read_sample};

use super::names;

const NATIVE_COLOUR: Color = Color { r: 130, g: 200, b: 140 };
const RUNTIME_COLOUR: Color = Color { r: 150, g: 185, b: 225 };
const MAX_TITLE: usize = 100;

/// The samples of all nodes.
#[derive(Default)]
pub struct Stacks {
    /// Each name has a number, and a colour unless it is an Erlang function's.
    names: HashMap<String, (u32, Option<Color>)>,
    /// The numbers again, so that a known frame needs no formatting. Its texts are never freed.
    places: HashMap<Place<'static>, u32>,
    /// By the numbers of the frames, the newest first.
    counts: HashMap<Box<[u32]>, u64>,
}

impl Stacks {
    /// Counts the samples in a node's datagram.
    pub fn add(&mut self, datagram: &[u8]) {
        let Some((count, frames)) = read_sample(datagram) else { return };
        let stack = frames.map(|place| self.number_of(place)).collect();
        *self.counts.entry(stack).or_default() += u64::from(count);
    }

    fn number_of(&mut self, place: Place) -> u32 {
        if let Some(&number) = self.places.get(&place) {
            return number;
        }
        let keep = |text: &str| &*text.to_owned().leak();
        let (place, colour) = match place {
            Place::Function { module, function, arity, is_native } => (
                Place::Function { module: keep(module), function: keep(function), arity, is_native },
                is_native.then_some(NATIVE_COLOUR),
            ),
            Place::Runtime(work) => (Place::Runtime(keep(work)), Some(RUNTIME_COLOUR)),
        };
        let next = self.names.len() as u32;
        let (number, _) = *self.names.entry(names::shown(place)).or_insert((next, colour));
        self.places.insert(place, number);
        number
    }

    /// The number of samples.
    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    /// A line such as `main;callee 12` for each stack, in order.
    pub fn folded(&self) -> Vec<String> {
        let mut names = vec![""; self.names.len()];
        self.names.iter().for_each(|(name, &(number, _))| names[number as usize] = name);
        let line = |stack: &[u32], count| {
            let frames: Vec<_> = stack.iter().rev().map(|&number| names[number as usize]).collect();
            format!("{} {count}", frames.join(";"))
        };
        let mut lines: Vec<_> = self.counts.iter().map(|(stack, count)| line(stack, count)).collect();
        lines.sort_unstable();
        lines
    }

    /// Writes the SVG for the lines from `folded`.
    pub fn draw(&self, lines: &[String], title: &str, subtitle: String, file: impl Write) -> io::Result<()> {
        let mut colours = PaletteMap::default();
        for (name, colour) in self.names.iter().filter_map(|(name, &(_, colour))| Some((name, colour?))) {
            colours.insert(name, colour);
        }
        let mut options = Options::default();
        let visible = |character| if names::is_visible(character) { character } else { ' ' };
        options.title = title.chars().take(MAX_TITLE).map(visible).collect();
        options.title.extend(title.chars().nth(MAX_TITLE).map(|_| '…'));
        options.subtitle = Some(subtitle);
        options.palette_map = Some(&mut colours);
        options.deterministic = true;
        options.text_truncate_direction = TextTruncateDirection::Right;
        flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), file)
    }
}
