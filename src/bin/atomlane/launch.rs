//! `atomlane launch`.

use std::io::{self, Write};
use std::path::PathBuf;

use atomlane::formats::files::save;
use atomlane::{
    Direction, Element, Error, Grid, HostVector, Number, Param, Registry, Result, Scalar,
};
use atomlane_core::parallel;

use crate::kernel_file::{KernelFile, show_warnings};
use crate::launch_arg::{LaunchArg, count};
use crate::launch_image::grid_of;
use crate::{npy, output};

/// Run one kernel, and print each writable buffer and image as `name = 1 2 3`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  atomlane launch vec.cl add zeros:3 1,2,3 y.npy 3 --global 3")]
pub struct Launch {
    #[command(flatten)]
    program: KernelFile,
    /// The kernel's name
    kernel: String,
    /// 2.5, 1,2,3, data.npy, zeros:N or local:N. N counts scalars, and the signature gives the type.
    /// An image is picture.npy or zeros:WxH[:uchar4], perhaps after normalized:, and a sampler is words such as linear,clamp
    #[arg(value_name = "ARG")]
    args: Vec<String>,
    /// The work-items in each dimension [default: one for each element or pixel, if all arguments have as many]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_grid)]
    global: Option<Box<Grid>>,
    /// The size of a work-group [default: the device's choice, or the largest that fits each local:N]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_grid)]
    local: Option<Box<Grid>>,
    /// The first global id in each dimension [default: 0]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_grid, requires = "global")]
    offset: Option<Box<Grid>>,
    /// Save a buffer or image in place of printing it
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
        let (program, kernel) =
            registry.kernel(&self.program.source()?, &self.kernel, |mut source, device| {
                source.checked = self.check || !self.no_check && device.scheme == "cpu";
                source
            })?;
        show_warnings(program.log());
        let (params, args) =
            (&kernel.signature().params, LaunchArg::parse_all(&kernel, &self.args)?);
        let in_memory =
            || params.iter().zip(&args).filter(|(_, arg)| !matches!(arg, LaunchArg::Immediate(_)));
        let saved = self.out.iter().map(|(name, path)| {
            let found = in_memory().find(|(param, _)| param.name == *name);
            let missing = || {
                Error::Invalid(format!("--out {name}: {} has no such buffer", kernel.signature()))
            };
            Ok((found.ok_or_else(missing)?.1, path))
        });
        let saved = saved.collect::<Result<Vec<_>>>()?;

        let grid = self.global.map_or_else(|| implied_grid(in_memory()), |grid| Ok(*grid))?;
        let grid = self.local.map_or(grid, |local| grid.group(*local));
        let grid = self.offset.map_or(grid, |first| grid.offset(*first));
        // SAFETY: whoever runs this command vouches for the kernel, as for any program they start.
        unsafe { kernel.launch(grid, args.iter().map(LaunchArg::as_arg).collect::<Vec<_>>()) }?;
        kernel.device().finish()?;

        for (arg, path) in saved {
            if let Some((vector, layout)) = arg.download().transpose()? {
                save(path, |out| npy::write(out, layout, vector.bytes()))?;
            }
        }
        for (param, arg) in in_memory().filter(|(param, _)| param.direction() == Direction::Output)
        {
            if !self.out.iter().any(|(name, _)| *name == param.name)
                && let Some((vector, _)) = arg.download().transpose()?
            {
                output::print(|out| write_buffer(out, &param.name, &vector))?;
            }
        }
        Ok(())
    }
}

/// A work-item for each element or pixel. If the arguments disagree, no guess is safe: the shortest
/// leaves work undone, and any other overruns it.
fn implied_grid<'a>(args: impl Iterator<Item = (&'a Param, &'a LaunchArg)>) -> Result<Grid> {
    let (mut sizes, mut images) = (Vec::new(), Vec::new());
    for (param, arg) in args {
        let size = match (arg, param.element()) {
            (LaunchArg::Image(image, _), _) => *images.push_mut(image.size()),
            (LaunchArg::Buffer(buffer, _), Some(Element::Void)) => buffer.len().into(),
            (LaunchArg::Buffer(buffer, _), Some(element)) => {
                (buffer.raw().len / element.size()).into()
            }
            _ => continue,
        };
        sizes.push((&param.name, size));
    }
    let grid = images.first().or(sizes.first().map(|(_, size)| size)).copied().unwrap_or(1.into());
    let items = |size: &Grid| size.global().iter().product::<usize>();
    if images.iter().all(|size| *size == grid)
        && sizes.iter().all(|(_, size)| items(size) == items(&grid))
    {
        return Ok(grid);
    }
    let each = sizes.iter().map(|(name, size)| {
        let lengths = size.global().map(|length| length.to_string());
        format!("`{name}` has {}", lengths[..size.dimensions()].join("x"))
    });
    Err(Error::Invalid(format!(
        "the arguments differ in length ({}), so give the number of work-items with --global",
        each.collect::<Vec<_>>().join(", ")
    )))
}

/// A struct has no numbers to show, so its bytes are printed.
fn write_buffer(out: &mut dyn Write, name: &str, vector: &HostVector) -> io::Result<()> {
    const PART_BYTES: usize = 1 << 16;
    let scalar = vector.element().scalar().unwrap_or(Scalar::U8);
    write!(out, "{name} =")?;
    for block in vector.bytes().chunks(PART_BYTES * 4 * parallel::threads()) {
        parallel::map(block.chunks(PART_BYTES), |part| spell(scalar, part))
            .try_for_each(|text| out.write_all(&text?))?;
    }
    writeln!(out)
}

fn spell(scalar: Scalar, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let (mut text, is_narrow) = (Vec::new(), matches!(scalar, Scalar::F32 | Scalar::F16));
    for number in bytes.chunks_exact(scalar.size()).map(|bytes| scalar.decode(bytes)) {
        match is_narrow {
            true => write!(text, " {}", Number::shortest_of(number.to_f64() as f32)),
            false => write!(text, " {number}"),
        }?;
    }
    Ok(text)
}

fn parse_grid(text: &str) -> Result<Box<Grid>, String> {
    let sizes: Result<Vec<_>> = text.split(',').map(count).collect();
    let grid = sizes.ok().and_then(|sizes| grid_of(&sizes));
    grid.map(Box::new).ok_or_else(|| "one to three whole numbers are wanted".to_owned())
}

fn parse_out(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("NAME=FILE.npy is wanted")?;
    Ok((name.to_owned(), path.into()))
}
