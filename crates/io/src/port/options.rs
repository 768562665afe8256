//! The settings of `open_port/2`.

use super::framing::Framing;
use crate::native;
use crate::os::{Variables, environment, variable_name, variable_value};
use purlin_runtime::Context;
use purlin_term::{Atom, Term, atom};
use std::ffi::CString;

/// Queued bytes below which a port stops being busy, and at which it becomes so.
pub type Limits = (usize, usize);

const DEFAULT_LIMITS: Limits = (4096, 8192);

#[derive(Default)]
pub struct Options {
    pub framing: Framing,
    pub binary: bool,
    pub eof: bool,
    pub exit_status: bool,
    pub reads: bool,
    pub writes: bool,
    pub use_stdio: bool,
    pub stderr_to_stdout: bool,
    pub parallelism: bool,
    pub busy_limits: Limits,
    /// The same for commands that wait for a linked-in driver. Other ports take them at once.
    pub backlog_limits: Limits,
    pub arg0: Option<CString>,
    pub args: Option<Vec<CString>>,
    pub directory: Option<CString>,
    pub environment: Option<Variables>,
}

/// A string, atom or binary as the OS takes it.
pub fn c_string(cx: &Context, text: Term) -> Option<CString> {
    CString::new(native::encode(cx, text)?).ok()
}

impl Options {
    /// `None` if an option is unknown or malformed, or if two contradict each other.
    pub fn parse(cx: &Context, list: Term) -> Option<Options> {
        let mut options = Options {
            use_stdio: true,
            busy_limits: DEFAULT_LIMITS,
            backlog_limits: DEFAULT_LIMITS,
            ..Options::default()
        };
        let (mut packet, mut line) = (None, None);
        for option in list.as_list()? {
            match option.decode::<(Atom, Term)>().map(|(name, value)| (name.name(), value)) {
                Ok(("packet", size)) => {
                    packet = Some(size.decode().ok().filter(|size| matches!(size, 1 | 2 | 4))?)
                }
                Ok(("line", limit)) => line = Some(limit.as_small().filter(|&limit| limit > 0)? as usize),
                Ok(("env", changes)) => options.environment = Some(changed_environment(cx, changes)?),
                Ok(("args", args)) => {
                    options.args =
                        Some(args.as_list()?.iter().map(|arg| c_string(cx, arg)).collect::<Option<_>>()?);
                }
                Ok(("arg0", name)) => options.arg0 = Some(c_string(cx, name)?),
                Ok(("cd", path)) => {
                    options.directory = Some(c_string(cx, path)?).filter(|path| !path.is_empty())
                }
                Ok(("parallelism", value)) => options.parallelism = value.as_bool()?,
                Ok(("busy_limits_port", value)) => options.busy_limits = limits(value)?,
                Ok(("busy_limits_msgq", value)) => options.backlog_limits = limits(value)?,
                _ => match option.atom_name()? {
                    "stream" => packet = None,
                    "line" => line = Some(512),
                    "binary" => options.binary = true,
                    "eof" => options.eof = true,
                    "exit_status" => options.exit_status = true,
                    "in" => options.reads = true,
                    "out" => options.writes = true,
                    "use_stdio" => options.use_stdio = true,
                    "nouse_stdio" => options.use_stdio = false,
                    "stderr_to_stdout" => options.stderr_to_stdout = true,
                    // These have a meaning only on Windows.
                    "hide" | "overlapped_io" => {}
                    _ => return None,
                },
            }
        }
        if !options.reads && !options.writes {
            (options.reads, options.writes) = (true, true);
        }
        options.framing = match (packet, line) {
            (None, None) => Framing::Stream,
            (Some(size), None) => Framing::Packet(size),
            (None, Some(limit)) => Framing::Line(limit),
            (Some(_), Some(_)) => return None,
        };
        (options.use_stdio || !options.stderr_to_stdout).then_some(options)
    }
}

fn limits(value: Term) -> Option<Limits> {
    if value == atom!(disabled) {
        return Some((usize::MAX, usize::MAX));
    }
    let (low, high): Limits = value.decode().ok()?;
    [low, high].iter().all(|limit| (1..usize::MAX).contains(limit)).then_some((low.min(high), high))
}

fn changed_environment(cx: &Context, changes: Term) -> Option<Variables> {
    let mut variables = environment(cx.node()).read().clone();
    for (name, value) in changes.decode::<Vec<(Term, Term)>>().ok()? {
        let name = variable_name(cx, name).ok()?;
        if value.is_nil() || value == Atom::FALSE {
            variables.remove(&name);
        } else {
            variables.insert(name, variable_value(cx, value).ok()?);
        }
    }
    Some(variables)
}
