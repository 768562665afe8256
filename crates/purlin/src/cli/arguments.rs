//! Merges `erl`'s command line with `ERL_FLAGS` and its kin, and expands `-args_file`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{env, fs};

use purlin_runtime::Release;

use super::Result;
use super::erl::{missing_argument, usage};

/// Ends the values of a flag, so that one source of arguments cannot add to another's last flag.
pub const SEPARATOR: &str = "--";

/// Deeper than this, a file must be including itself.
const MAX_FILE_DEPTH: usize = 100;

/// All of `erl`'s arguments, in order.
#[derive(Default)]
pub struct Arguments {
    /// Those that are read as flags.
    pub flags: Vec<OsString>,
    /// Those after any `-extra`.
    pub extra: Vec<OsString>,
    /// Those after `-S` on the command line.
    pub script: Option<Vec<OsString>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    CommandLine,
    Variable,
    File { depth: usize },
}

impl Arguments {
    /// Gathers the arguments from every source.
    pub fn gather(command_line: Vec<OsString>, release: &Release) -> Result<Self> {
        let mut all = Self::default();
        all.add_variable(&format!("ERL_OTP{}_FLAGS", release.number))?;
        all.add_variable("ERL_AFLAGS")?;
        if !command_line.is_empty() {
            all.add(command_line, Source::CommandLine)?;
            all.flags.push(SEPARATOR.into());
        }
        all.add_variable("ERL_FLAGS")?;
        all.add_variable("ERL_ZFLAGS")?;
        Ok(all)
    }

    fn add_variable(&mut self, name: &str) -> Result<()> {
        self.add_text(env::var_os(name).unwrap_or_default().as_bytes(), Source::Variable)
    }

    fn add_file(&mut self, name: &OsStr, depth: usize) -> Result<()> {
        let shown = name.display();
        if depth > MAX_FILE_DEPTH {
            return Err(usage(format!("Arguments file \"{shown}\" includes itself")));
        }
        let text = fs::read(name).map_err(|error| {
            let (here, error) = (env::current_dir().unwrap_or_default(), error.to_string());
            let cause = error.split(" (os error").next().unwrap_or_default();
            usage(format!("Failed to open arguments file \"{shown}\" at \"{}\": {cause}", here.display()))
        })?;
        self.add_text(&text, Source::File { depth })
    }

    fn add_text(&mut self, text: &[u8], source: Source) -> Result<()> {
        let mut words = split(text, source != Source::Variable);
        if !words.is_empty() && !words.iter().any(|word| word == "-extra") {
            words.push(SEPARATOR.into());
        }
        self.add(words, source)
    }

    fn add(&mut self, words: Vec<OsString>, source: Source) -> Result<()> {
        let depth = if let Source::File { depth } = source { depth } else { 0 };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if word == "-args_file" {
                self.add_file(&words.next().ok_or_else(|| missing_argument("-args_file"))?, depth + 1)?;
            } else if word == "-extra" {
                self.extra.extend(&mut words);
                self.flags.extend((depth == 0).then(|| SEPARATOR.into()));
            } else if word == "-S" && source == Source::CommandLine {
                // `init` knows an escaped separator as one that the user wrote.
                let escape = |word: OsString| if word == SEPARATOR { "\\--".into() } else { word };
                self.script = Some(words.by_ref().map(escape).collect());
                self.flags.push(SEPARATOR.into());
            } else {
                self.flags.push(word);
            }
        }
        Ok(())
    }
}

/// Splits at white space. Quotes group, and outside them a backslash takes the next byte as it is.
fn split(text: &[u8], has_comments: bool) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut bytes = text.iter().copied().take_while(|&byte| byte != 0).fuse();
    while let Some(byte) = bytes.next() {
        match byte {
            b' ' | b'\t'..=b'\r' => words.extend(word.take()),
            b'#' if has_comments => {
                words.extend(word.take());
                bytes.find(|&next| next == b'\n');
            }
            b'"' | b'\'' => {
                word.get_or_insert_default().extend(bytes.by_ref().take_while(|&next| next != byte))
            }
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}
