//! The option lists of `re:compile/2` and `re:run/3`.

use super::pcre::{Limits, Settings};
use pcre2_sys::*;
use purlin_runtime::Release;
use purlin_term::{Term, atom};

/// PCRE's default for both limits.
const DEFAULT_LIMIT: u32 = 10_000_000;

/// An option list, decoded.
pub struct Options<'p> {
    pub settings: Settings,
    pub match_flags: u32,
    pub offset: usize,
    pub limits: Limits,
    pub global: bool,
    pub report_errors: bool,
    /// Whether the compiled pattern is to be sent to other nodes.
    pub export: bool,
    /// The two parts of `capture`, which are checked once the pattern is known.
    pub values: Term<'p>,
    pub format: Term<'p>,
    /// Whether any option is meant only for `run`.
    pub needs_run: bool,
}

impl<'p> Options<'p> {
    /// Nothing if any option is bad.
    pub fn new(list: Term<'p>, release: &Release) -> Option<Self> {
        let mut options = Options {
            settings: Settings { is_legacy: !release.pcre2, ..Settings::default() },
            export: false,
            match_flags: 0,
            offset: 0,
            limits: Limits { steps: DEFAULT_LIMIT, depth: DEFAULT_LIMIT, exact: false },
            global: false,
            report_errors: false,
            values: atom!(all).into(),
            format: atom!(index).into(),
            needs_run: false,
        };
        let mut elements = list.elements();
        elements.try_for_each(|option| match option.as_tuple() {
            Some([name, values @ ..]) => options.add_tuple(name.atom_name()?, values),
            _ => options.add_atom(option.atom_name()?),
        })?;
        elements.finish().ok().map(|()| options)
    }

    /// Whether any option is meant only for a pattern that is not compiled yet.
    pub fn needs_source(&self) -> bool {
        self.settings.flags & !PCRE2_ANCHORED != 0
    }

    /// Whether text is character data, not iodata.
    pub fn is_unicode(&self) -> bool {
        self.settings.flags & PCRE2_UTF != 0
    }

    fn add_atom(&mut self, name: &str) -> Option<()> {
        match name {
            "bsr_anycrlf" => self.settings.bsr = PCRE2_BSR_ANYCRLF as u8,
            "bsr_unicode" => self.settings.bsr = PCRE2_BSR_UNICODE as u8,
            "export" if !self.settings.is_legacy => self.export = true,
            "global" => (self.global, self.needs_run) = (true, true),
            "report_errors" => (self.report_errors, self.needs_run) = (true, true),
            _ => match match_flag(name) {
                Some(flag) => (self.match_flags, self.needs_run) = (self.match_flags | flag, true),
                None => self.settings.flags |= compile_flag(name)?,
            },
        }
        Some(())
    }

    fn add_tuple(&mut self, name: &str, values: &[Term<'p>]) -> Option<()> {
        let count = |term: Term| u32::try_from(term.decode::<i32>().ok()?).ok();
        match (name, values) {
            ("capture", &[values]) => (self.values, self.format) = (values, atom!(index).into()),
            ("capture", &[values, format]) => (self.values, self.format) = (values, format),
            ("offset", &[offset]) => self.offset = count(offset)? as usize,
            ("match_limit", &[limit]) => (self.limits.steps, self.limits.exact) = (count(limit)?, true),
            ("match_limit_recursion", &[limit]) => {
                (self.limits.depth, self.limits.exact) = (count(limit)?, true)
            }
            ("newline", &[style]) if style == atom!(nul) && !self.settings.is_legacy => {
                self.settings.newline = PCRE2_NEWLINE_NUL as u8
            }
            ("newline", &[style]) => self.settings.newline = newline(style.atom_name()?)? as u8,
            _ => return None,
        }
        self.needs_run |= name != "newline";
        Some(())
    }
}

fn match_flag(name: &str) -> Option<u32> {
    Some(match name {
        "notbol" => PCRE2_NOTBOL,
        "noteol" => PCRE2_NOTEOL,
        "notempty" => PCRE2_NOTEMPTY,
        "notempty_atstart" => PCRE2_NOTEMPTY_ATSTART,
        _ => return None,
    })
}

fn compile_flag(name: &str) -> Option<u32> {
    Some(match name {
        "anchored" => PCRE2_ANCHORED,
        "caseless" => PCRE2_CASELESS,
        "dollar_endonly" => PCRE2_DOLLAR_ENDONLY,
        "dotall" => PCRE2_DOTALL,
        "dupnames" => PCRE2_DUPNAMES,
        "extended" => PCRE2_EXTENDED,
        "firstline" => PCRE2_FIRSTLINE,
        "multiline" => PCRE2_MULTILINE,
        "never_utf" => PCRE2_NEVER_UTF,
        "no_auto_capture" => PCRE2_NO_AUTO_CAPTURE,
        "no_start_optimize" => PCRE2_NO_START_OPTIMIZE,
        "ucp" => PCRE2_UCP,
        "ungreedy" => PCRE2_UNGREEDY,
        "unicode" => PCRE2_UTF,
        _ => return None,
    })
}

fn newline(style: &str) -> Option<u32> {
    Some(match style {
        "cr" => PCRE2_NEWLINE_CR,
        "lf" => PCRE2_NEWLINE_LF,
        "crlf" => PCRE2_NEWLINE_CRLF,
        "anycrlf" => PCRE2_NEWLINE_ANYCRLF,
        "any" => PCRE2_NEWLINE_ANY,
        _ => return None,
    })
}
