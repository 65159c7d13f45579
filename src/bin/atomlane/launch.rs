//! `atomlane launch`.

use std::io::{self, Write};
use std::path::PathBuf;

use atomlane::{Direction, Error, Grid, HostVector, Number, Registry, Result, Scalar};

use crate::kernel_file::KernelFile;
use crate::launch_arg::LaunchArg;
use crate::save::save;
use crate::{npy, output};

/// Run one kernel, and print each writable buffer as `name = 1 2 3`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  atomlane launch vec.cl add zeros:3 1,2,3 y.npy 3 --global 3")]
pub struct Launch {
    #[command(flatten)]
    program: KernelFile,
    /// The kernel's name
    kernel: String,
    /// 2.5, 1,2,3, data.npy, zeros:N or local:N. N counts scalars, and the signature gives the type
    #[arg(value_name = "ARG")]
    args: Vec<String>,
    /// The work-items in each dimension [default: one for each element of the shortest buffer]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_grid)]
    global: Option<Box<Grid>>,
    /// The size of a work-group [default: the device's choice, or the largest that fits each local:N]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_grid)]
    local: Option<Box<Grid>>,
    /// Save a buffer in place of printing it
    #[arg(long, value_name = "NAME=FILE.npy", value_parser = parse_out)]
    out: Vec<(String, PathBuf)>,
    /// Make an access out of bounds an error, in OpenCL C on CUDA, wgpu or the CPU [default on cpu://]
    #[arg(long, overrides_with = "no_check")]
    check: bool,
    /// Run at full speed on cpu://, without those checks
    #[arg(long)]
    no_check: bool,
}

impl Launch {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let mut source = self.program.source()?;
        let device = registry.device_for(source.language)?;
        source.checked = self.check || !self.no_check && device.info().scheme == "cpu";
        let kernel = device.build(&source)?.kernel(&self.kernel)?;
        kernel.signature().check_count(self.args.len())?;
        let params = &kernel.signature().params;
        let args = params
            .iter()
            .zip(&self.args)
            .map(|(param, text)| LaunchArg::parse(&kernel, param, text.trim_start()));
        let args = args.collect::<Result<Vec<_>>>()?;
        let buffers =
            || params.iter().zip(&args).filter_map(|(param, arg)| Some((param, arg.array()?)));
        let saved = self.out.iter().map(|(name, path)| {
            let found = buffers().find(|(param, _)| param.name == *name);
            let missing = || {
                Error::Invalid(format!("--out {name}: {} has no such buffer", kernel.signature()))
            };
            Ok((found.ok_or_else(missing)?.1, path))
        });
        let saved = saved.collect::<Result<Vec<_>>>()?;

        let shortest = buffers().map(|(_, array)| array.elements).min().unwrap_or(1);
        let grid = self.global.map_or(shortest.into(), |grid| *grid);
        let grid = self.local.map_or(grid, |local| grid.group(*local));
        // SAFETY: whoever runs this command vouches for the kernel, as for any program they start.
        unsafe { kernel.launch(grid, args.iter().map(LaunchArg::as_arg).collect::<Vec<_>>()) }?;
        kernel.device().finish()?;

        for (array, path) in saved {
            let vector = array.buffer.download()?;
            save(path, |out| npy::write(out, &vector, &array.shape))?;
        }
        for (param, array) in buffers().filter(|(param, _)| param.direction() == Direction::Output)
        {
            if !self.out.iter().any(|(name, _)| *name == param.name) {
                let vector = array.buffer.download()?;
                output::print(|out| write_buffer(out, &param.name, &vector))?;
            }
        }
        Ok(())
    }
}

/// A struct has no numbers to show, so its bytes are printed.
fn write_buffer(out: &mut dyn Write, name: &str, vector: &HostVector) -> io::Result<()> {
    write!(out, "{name} =")?;
    let is_narrow = matches!(vector.element().scalar(), Some(Scalar::F32 | Scalar::F16));
    match vector.numbers() {
        Some(mut numbers) if is_narrow => numbers
            .try_for_each(|number| write!(out, " {}", Number::shortest_of(number.to_f64() as f32))),
        Some(mut numbers) => numbers.try_for_each(|number| write!(out, " {number}")),
        None => vector.bytes().iter().try_for_each(|byte| write!(out, " {byte}")),
    }?;
    writeln!(out)
}

fn parse_grid(text: &str) -> Result<Box<Grid>, String> {
    let sizes: Result<Vec<usize>, _> = text.split(',').map(|size| size.trim().parse()).collect();
    match sizes.as_deref() {
        Ok(&[x]) => Ok(x.into()),
        Ok(&[x, y]) => Ok([x, y].into()),
        Ok(&[x, y, z]) => Ok([x, y, z].into()),
        _ => Err("one to three whole numbers are wanted".to_owned()),
    }
    .map(Box::new)
}

fn parse_out(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("NAME=FILE.npy is wanted")?;
    Ok((name.to_owned(), path.into()))
}
