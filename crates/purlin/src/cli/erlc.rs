//! `erlc`: a node that runs `erl_compile`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use super::{Failure, Result, erl, run_tool, warn, words};

const NODE_FLAGS: &str = "-noinput -mode minimal -boot no_dot_erlang -s erl_compile compile_cmdline -extra";

/// Runs `erlc` with these arguments; `program` is the name that it was started by.
pub fn run(program: &OsStr, arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut for_node_reversed = Vec::new();
    let mut for_compiler = Vec::new();
    let mut debug_level = 0;
    let mut arguments = arguments.into_iter();
    while let Some(argument) = arguments.next() {
        match argument.as_bytes() {
            b"-d" => debug_level += 1,
            b"-server" | b"-no-server" => {}
            b"-smp" => for_node_reversed.push(argument),
            [b'-', b'p', end @ (b'a' | b'z'), attached @ ..] => {
                let folder = match attached {
                    [] => arguments.next().filter(|next| !next.as_bytes().starts_with(b"-")),
                    _ => Some(OsStr::from_bytes(attached).into()),
                };
                let folder = folder.ok_or_else(|| Failure::new("erlc: No value given to -p option"))?;
                for_node_reversed.extend([folder, format!("-p{}", char::from(*end)).into()]);
            }
            _ => for_compiler.push(argument),
        }
    }
    let source = for_compiler.last().filter(|last| !matches!(last.as_bytes(), [b'-' | b'+', ..]));
    let source = source.map_or("<no source>".into(), |source| source.to_string_lossy().into_owned());

    // One scheduler, since a parallel build starts many compilers.
    let mut command: Vec<_> = words("+S1").chain(for_node_reversed.into_iter().rev()).collect();
    command.extend(words("+sbtu +A0").chain(words(purlin_otp::find()?.release.erlc_limits)));
    command.extend(words(NODE_FLAGS).chain(for_compiler));
    match debug_level {
        0 => {}
        1 => warn(&format!("spawning erl for {source}")),
        _ => warn(&format!("spawning erl for {source}:\n  erl {} ", command.join(" ".as_ref()).display())),
    }

    run_tool(program, "ERLC_EMULATOR", command, |command| erl::run_in(Some(libraries_root()?), command))
}

/// The paths of included files go into a `.beam`, so they must not lead through a linked install.
fn libraries_root() -> Result<PathBuf> {
    if let Some(root) = purlin_otp::path_variable("ERL_ROOTDIR") {
        return Ok(root);
    }
    let install = purlin_otp::find()?;
    let link =
        install.root.join("lib").read_link().ok().filter(|target| install.is_purlin && target.is_absolute());
    Ok(link.and_then(|libraries| libraries.parent().map(PathBuf::from)).unwrap_or(install.root))
}
