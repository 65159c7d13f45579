//! The `atomlane` command.

mod atomese_files;
mod cache;
mod describe;
mod devices;
mod dump;
mod import;
mod incoming;
mod kernel_file;
mod launch;
mod launch_arg;
mod launch_image;
mod launch_struct;
mod memory;
mod npy;
mod output;
mod run;
mod rust_types;
mod scheme;
mod stats;
mod trace;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;

use atomlane::{Registry, Result};
use clap::{CommandFactory, Parser, Subcommand};

/// Runs compute kernels and keeps a hypergraph of OpenCog atoms in device memory.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The device, such as cpu:// or opencl://NVIDIA: [default: ATOMLANE_DEVICE, else auto]
    #[arg(long, global = true, value_name = "URL")]
    device: Option<String>,
    /// Print each kernel's time on the device to standard error, and write a trace for Perfetto to any file given
    #[arg(long, global = true, value_name = "TRACE.json", require_equals = true)]
    profile: Option<Option<PathBuf>>,
    /// Log the chosen device and the cache's troubles to standard error
    #[arg(long, short, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Devices(devices::Devices),
    Describe(describe::Describe),
    Launch(launch::Launch),
    Run(run::Run),
    Scheme(scheme::Scheme),
    Stats(stats::Stats),
    Incoming(incoming::Incoming),
    Dump(dump::Dump),
    Import(import::Import),
    Cache(cache::CacheCommand),
    /// Print a script that completes this command's arguments in a shell
    #[command(after_help = "Example:\n  source <(atomlane completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    fn dispatch(self, registry: &Registry) -> Result<()> {
        match self.command {
            Command::Devices(command) => command.run(registry, self.device.is_some()),
            Command::Describe(command) => command.run(self.device.is_some().then_some(registry)),
            Command::Launch(command) => command.run(registry),
            Command::Run(command) => command.run(registry),
            Command::Scheme(command) => command.run(registry),
            Command::Stats(command) => command.run(registry),
            Command::Incoming(command) => command.run(registry),
            Command::Dump(command) => command.run(registry),
            Command::Import(command) => command.run(registry),
            Command::Cache(command) => command.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "atomlane", &mut script);
                output::print(|out| out.write_all(&script))
            }
        }
    }

    fn run(self) -> Result<()> {
        if self.verbose {
            tracing_subscriber::fmt()
                .with_writer(std::io::stderr)
                .with_max_level(tracing_subscriber::filter::LevelFilter::DEBUG)
                .log_internal_errors(false)
                .without_time()
                .with_target(false)
                .init();
        }
        let mut registry = atomlane::new_registry()?;
        if let Some(url) = &self.device {
            registry.set_default_device(url);
        }
        let (opened, profiled) = mpsc::channel();
        let trace_file = self.profile.clone().flatten().inspect(|_| trace::start());
        let is_profiling = self.profile.is_some();
        registry.on_open(move |device| {
            // Closing a CUDA device takes longer than leaving that to the end of the process.
            if device.info().scheme == "cuda" {
                std::mem::forget(device.clone());
            }
            if is_profiling {
                device.set_profiling(true);
                let _ = opened.send(device.clone());
            }
        });
        self.dispatch(&registry)?;
        let mut profiles = Vec::new();
        for device in profiled.try_iter() {
            let profile = device.take_profile()?;
            output::note(format_args!("{device}\n{profile}"));
            profiles.push((device, profile));
        }
        trace_file.map_or(Ok(()), |path| trace::write(&path, &profiles))
    }
}

fn main() -> ExitCode {
    let mut are_options = true;
    let words = std::env::args_os().map(|word| {
        are_options &= word != "--";
        if are_options { launch_arg::shield_negative_numbers(word) } else { word }
    });
    match Cli::parse_from(words).run() {
        Err(error) if !output::is_closed_pipe(&error) => {
            output::note(format_args!("atomlane: {error}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
