//! `epmd`: the daemon that tells nodes each other's ports, and the commands that ask it.

mod server;

use std::env;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream};
use std::process::ExitCode;
use std::time::Duration;

use super::{Failure, Result, os, print};
use server::{Options, request};

const USAGE: &str = "\
usage: epmd [-address List] [-port No] [-daemon] [-relaxed_command_check] [-packet_timeout Seconds]
       epmd [-port No] [-names|-kill|-stop Name]";
const DEFAULT_PORT: u16 = 4369;

fn usage() -> Failure {
    Failure::new(USAGE)
}

/// Runs `epmd` with these arguments.
pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut options = Options {
        port: env::var("ERL_EPMD_PORT").ok().and_then(|port| port.parse().ok()).unwrap_or(DEFAULT_PORT),
        is_relaxed: env::var_os("ERL_EPMD_RELAXED_COMMAND_CHECK").is_some(),
        timeout: Duration::from_secs(60),
    };
    let mut addresses = env::var("ERL_EPMD_ADDRESS").unwrap_or_default();
    let (mut is_daemon, mut question) = (false, None);
    let mut words = arguments.iter().map(|argument| argument.to_string_lossy());
    while let Some(flag) = words.next() {
        let mut value = || words.next().ok_or_else(usage);
        match &*flag {
            "-d" | "-debug" => {}
            "-daemon" => is_daemon = true,
            "-relaxed_command_check" => options.is_relaxed = true,
            "-address" => addresses = value()?.into(),
            "-port" => options.port = value()?.parse().ok().filter(|&port| port != 0).ok_or_else(usage)?,
            "-packet_timeout" => {
                let seconds = value()?.parse().ok().filter(|&seconds| seconds != 0);
                options.timeout = Duration::from_secs(seconds.ok_or_else(usage)?);
            }
            "-names" | "-started" => question = Some(vec![request::NAMES]),
            "-dump" => question = Some(vec![request::DUMP]),
            "-kill" => question = Some(vec![request::KILL]),
            "-stop" => question = Some([&[request::STOP], value()?.as_bytes()].concat()),
            _ => return Err(usage()),
        }
    }
    match question {
        Some(question) => ask(options.port, &question),
        None => serve(options, &addresses, is_daemon),
    }
}

fn serve(options: Options, addresses: &str, is_daemon: bool) -> Result<ExitCode> {
    let parse = |text: &str| {
        text.parse().map_err(|_| Failure::new(format!("epmd: cannot parse IP address \"{text}\"")))
    };
    let addresses: Vec<IpAddr> =
        addresses.split([',', ' ']).filter(|text| !text.is_empty()).map(parse).collect::<Result<_>>()?;
    if is_daemon {
        os::close_inherited_files();
    }
    // It listens before it detaches, so whoever started it can connect at once.
    let serve = || {
        let listeners = server::listen(&addresses, options.port)?;
        if is_daemon {
            env::set_current_dir("/")?;
            os::detach()?;
        }
        server::serve(listeners, options)
    };
    match serve() {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            Err(Failure::new(format!("epmd: cannot serve port {}: {error}", options.port)))
        }
        Err(_) if !is_daemon => {
            Ok(print(format!("epmd: there is already an epmd running at port {}\n", options.port)))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn ask(port: u16, question: &[u8]) -> Result<ExitCode> {
    let length = u16::try_from(question.len()).map_err(|_| Failure::new("epmd: Name too long!"))?;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
        .map_err(|_| Failure::new("epmd: Cannot connect to local epmd"))?;
    let mut answer = Vec::new();
    let sent = stream.write_all(&[&length.to_be_bytes(), question].concat());
    let (text, is_success) =
        match (sent.and_then(|()| stream.read_to_end(&mut answer)), question, &answer[..]) {
            (Ok(_), [request::KILL], b"OK") => ("Killed\n".into(), true),
            (Ok(_), [request::KILL], b"NO") => {
                ("Killing not allowed - living nodes in database.\n".into(), false)
            }
            (Ok(1..), [request::STOP, ..], word) => (format!("{}\n", String::from_utf8_lossy(word)), true),
            (Ok(_), [request::NAMES | request::DUMP], [_, _, high, low, lines @ ..]) => {
                let (port, lines) = (u16::from_be_bytes([*high, *low]), String::from_utf8_lossy(lines));
                (format!("epmd: up and running on port {port} with data:\n{lines}"), true)
            }
            _ => ("epmd: no response from local epmd\n".into(), false),
        };
    let printed = print(text);
    Ok(if is_success { printed } else { ExitCode::FAILURE })
}
