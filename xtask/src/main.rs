//! `cargo xtask`: the project's chores.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use xtask::differential::Comparison;
use xtask::random::{Campaign, MODES, Mode};
use xtask::{Reference, erlang_files, project};

const USAGE: &str = "\
Usage: cargo xtask TASK [--purlin PATH]

  bench [OPTION...]             compare speed with stock OTP; takes the options of bench/compare
  scenarios [NAME...]           run tests/scenarios
  conformance OPTION...         run OTP's and Elixir's suites; takes the options of tests/conformance/run
  diff [NAME...] [--gc-stress]  run tests/erlang, or the given files, on stock OTP and on Purlin
  random FIRST_SEED COUNT       compare random programs on stock OTP and in each of Purlin's tiers
      --corpus DIR              keep the programs and stock's results there, and reuse them
      --existing                run only the programs that the corpus has
      --fill                    only add the programs to the corpus
      --modes NAME,...          some of first, optimised, eager and stress
      --jobs N                  how many nodes run at once; by default one for each core
      --compile-on-purlin       run the generator and the Erlang compiler on Purlin
      --instructions            list the BEAM instructions that the programs lack
  lint                          check the Erlang sources with erlc -Werror and Dialyzer

Purlin is built first, unless --purlin names an executable.";

const PROGRAM_FOLDERS: [&str; 8] = [
    "examples",
    "bench",
    "bench/compute",
    "bench/otp",
    "bench/runtime",
    "bench/applied",
    "bench/operations",
    "bench/real",
];
const TEST_FOLDERS: [&str; 7] = [
    "tests/erlang",
    "tests/edge-cases",
    "tests/support",
    "tests/compiler",
    "tests/random",
    "tests/distribution",
    "tests/conformance/driver",
];
const PLT_APPLICATIONS: [&str; 5] = ["erts", "kernel", "stdlib", "compiler", "xmerl"];

fn main() -> ExitCode {
    match dispatch(env::args().skip(1).collect()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(mut arguments: Vec<String>) -> Result<()> {
    let mut given = None;
    if let Some(at) = arguments.iter().position(|argument| argument == "--purlin") {
        given = Some(path::absolute(arguments.get(at + 1).context("--purlin needs a path")?)?);
        arguments.drain(at..at + 2);
    }
    let purlin = |profile| given.map_or_else(|| build(profile), Ok);
    let (task, arguments) = arguments.split_first().context(USAGE)?;
    match task.as_str() {
        "bench" => bench(&purlin("release")?, arguments),
        "scenarios" => run(Reference::find()?.scenarios(&purlin("dev")?).args(arguments)),
        "conformance" => conformance(&purlin("release")?, arguments),
        "diff" => diff(&purlin("dev")?, arguments),
        "random" => random(&purlin("release")?, arguments),
        "lint" => lint(),
        _ => bail!(USAGE),
    }
}

fn target_folder() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask is not in a target folder")?.to_owned())
}

fn build(profile: &str) -> Result<PathBuf> {
    run(Command::new(env!("CARGO")).args(["build", "--package", "purlin", "--profile", profile]))?;
    Ok(target_folder()?.join(if profile == "dev" { "debug" } else { profile }).join("purlin"))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed with {status}");
    Ok(())
}

/// The path as one word for a shell.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

fn conformance(purlin: &Path, options: &[String]) -> Result<()> {
    let reference = Reference::find()?;
    // The runner clears the environment.
    let erl = format!("env PURLIN_OTP={} {} erl", quoted(&reference.root), quoted(purlin));
    run(reference.command(project("tests/conformance/run")).args(["--erl", &erl]).args(options))
}

fn bench(purlin: &Path, options: &[String]) -> Result<()> {
    let reference = Reference::find()?;
    let sides =
        ["--reference", &quoted(&reference.program("erl")), "--candidate", &(quoted(purlin) + " erl")];
    run(reference.command(project("bench/compare")).args(sides).args(options))
}

fn diff(purlin: &Path, arguments: &[String]) -> Result<()> {
    let (stress, names): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| *argument == "--gc-stress");
    let source = |name: &String| {
        if name.ends_with(".erl") { name.into() } else { project(format!("tests/erlang/{name}.erl")) }
    };
    let sources = if names.is_empty() {
        erlang_files("tests/erlang")?
    } else {
        names.into_iter().map(source).collect()
    };
    Comparison { reference: &Reference::find()?, purlin, gc_stress: !stress.is_empty(), tier: None }
        .check_all(&sources)?;
    println!("{} passed", sources.len());
    Ok(())
}

fn random(purlin: &Path, arguments: &[String]) -> Result<()> {
    let [first, count, options @ ..] = arguments else { bail!(USAGE) };
    let first: u32 = first.parse().context("bad FIRST_SEED")?;
    let count: NonZeroU32 = count.parse().context("bad COUNT")?;
    let scratch = target_folder()?.join("random");
    let mut campaign = Campaign {
        reference: &Reference::find()?,
        purlin,
        corpus: &scratch,
        seeds: first..=first.checked_add(count.get() - 1).context("the last seed is too large")?,
        modes: MODES.iter().collect(),
        existing_only: false,
        compile_on_purlin: false,
        instructions: false,
        jobs: thread::available_parallelism()?.get(),
    };
    let mut options = options.iter();
    while let Some(option) = options.next() {
        let mut value = || options.next().with_context(|| format!("{option} needs a value"));
        match option.as_str() {
            "--corpus" => campaign.corpus = value()?.as_ref(),
            "--modes" => campaign.modes = value()?.split(',').map(mode).collect::<Result<_>>()?,
            "--jobs" => campaign.jobs = value()?.parse::<NonZeroUsize>().context("bad --jobs")?.get(),
            "--fill" => campaign.modes.clear(),
            "--existing" => campaign.existing_only = true,
            "--compile-on-purlin" => campaign.compile_on_purlin = true,
            "--instructions" => campaign.instructions = true,
            _ => bail!("unknown option {option}\n\n{USAGE}"),
        }
    }
    // These may come from an older generator.
    if campaign.corpus == scratch && scratch.exists() {
        std::fs::remove_dir_all(&scratch)?;
    }
    println!("{}", campaign.run()?);
    Ok(())
}

fn mode(name: &str) -> Result<&'static Mode> {
    MODES.iter().find(|mode| mode.name == name).with_context(|| format!("unknown mode {name}"))
}

fn lint() -> Result<()> {
    let reference = Reference::find()?;
    let tool = |name| reference.command(reference.program(name));
    let (programs, tests) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let compile = |folders: &[&str], output: &Path, options: &[&str]| {
        let sources = folders.iter().map(|folder| erlang_files(folder)).collect::<Result<Vec<_>>>()?;
        let mut erlc = tool("erlc");
        erlc.args(["-Werror", "-o"]).arg(output).args(options);
        for source in sources.concat() {
            erlc.args(reference.can_compile(&source)?.then_some(source));
        }
        run(&mut erlc)
    };
    compile(&PROGRAM_FOLDERS, programs.path(), &["+debug_info", "+warn_missing_spec"])?;
    // The tests use `catch` and call absent functions on purpose.
    compile(&TEST_FOLDERS, tests.path(), &["+nowarn_deprecated_catch", "+nowarn_unexported_function"])?;

    let plt = target_folder()?.join(format!("otp-{}.plt", reference.release));
    if !plt.exists() {
        // OTP's applications call others that the table has no need of.
        let build = ["--build_plt", "-Wno_unknown", "--quiet", "--output_plt"];
        run(tool("dialyzer").args(build).arg(&plt).arg("--apps").args(PLT_APPLICATIONS))?;
    }
    // The table leaves out the servers and the TLS that some benchmarks call, which take long to analyse.
    run(tool("dialyzer").args(["-Wno_unknown", "--plt"]).arg(plt).arg(programs.path()))
}
