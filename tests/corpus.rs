//! Counts the kernels of real programs that build on each translated target.
//!
//! Unpack Debian's `darktable`, `python3-pyopencl`, `python3-silx` and `ufo-filters-data` into one
//! folder, and name it in `DEBIAN_KERNELS`. Kernels that take images or samplers are left out.

use std::path::{Path, PathBuf};

use atomlane::{Error, ParamKind, Result, Source};
use atomlane_clc::{Target, preprocess};

/// What the packages' own programs pass when they build these files.
const OPTIONS: &[(&str, &str)] = &[
    ("bin-voxels.cl", "-DEDGE=4"),
    ("cast.cl", "-DNB_COLOR=3"),
    ("convolution_textures.cl", "-DIMAGE_DIMS=2 -DFILTER_DIMS=2"),
    ("med-mad-reject-2d.cl", "-DBOXSIZE=5"),
    ("median.cl", "-DMEDIAN_BOX_SIZE=3"),
    ("preprocess.cl", "-DNIMAGE=4096"),
    ("sparse.cl", "-DIMAGE_WIDTH=64 -DDTYPE=float -DIDX_DTYPE=int"),
];

/// What they put before these files.
const BEFORE: &[(&str, &str)] = &[("medfilt.cl", "bitonic.cl"), ("statistics.cl", "doubleword.cl")];

/// A template for `printf`, and no OpenCL C.
const TEMPLATE: &str = "ocl-1liner-skel.cl";

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_folder = |path: &Path| path.is_dir() && !path.is_symlink();
    let paths =
        paths.flat_map(|path| if is_folder(&path) { files_under(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|end| end == "cl")).collect()
}

/// The names of the kernels that take no images.
fn kernels_of(source: &Source) -> Vec<String> {
    let unit = preprocess(source, &Target::translated()).unwrap();
    let mut kernels = unit.signatures().unwrap();
    let is_plain =
        |kind: &ParamKind| matches!(kind, ParamKind::Value(_) | ParamKind::Pointer { .. });
    kernels.retain(|kernel| kernel.params.iter().all(|param| is_plain(&param.kind)));
    kernels.into_iter().map(|kernel| kernel.name).collect()
}

/// `build` gives what becomes of each of a program's kernels.
fn count(
    target: &str,
    percent: usize,
    build: impl Fn(&Source, &[String]) -> Result<Vec<Option<Error>>>,
) {
    let folder = std::env::var_os("DEBIAN_KERNELS").expect("DEBIAN_KERNELS names the folder");
    // silx includes a header that it does not ship, and strips the line before it builds.
    let headers = tempfile::tempdir().unwrap();
    std::fs::write(headers.path().join("for_eclipse.h"), "").unwrap();
    let (mut all, mut failures) = (0, Vec::new());
    for path in files_under(folder.as_ref()).into_iter().filter(|path| !path.ends_with(TEMPLATE)) {
        let of = |table: &[(&str, &'static str)]| {
            table.iter().find(|row| path.ends_with(row.0)).map(|row| row.1)
        };
        let mut source =
            Source::file(&path).unwrap().option(of(OPTIONS).unwrap_or("")).include(headers.path());
        let kernels = kernels_of(&source);
        if let Some(first) = of(BEFORE) {
            source = Source::file(path.with_file_name(first)).unwrap().and(source);
        }
        if !kernels.is_empty() {
            let errors =
                build(&source, &kernels).unwrap_or_else(|error| vec![Some(error); kernels.len()]);
            let named = kernels
                .iter()
                .zip(errors)
                .filter_map(|(name, error)| Some(format!("{name}: {}\n", error?)));
            failures.extend(named);
            all += kernels.len();
        }
    }
    let built = all - failures.len();
    println!("{target}: {built} of {all} kernels build\n{}", failures.concat());
    assert!(all >= 200, "found only {all} kernels");
    assert!(100 * built >= percent * all, "fewer than {percent}% build");
}

fn count_on(url: &str, percent: usize) {
    let device = atomlane::open(url).unwrap();
    count(url, percent, |source, kernels| {
        let program = device.build(&source.clone().generated())?;
        Ok(kernels.iter().map(|name| program.kernel(name).err()).collect())
    });
}

#[test]
#[ignore = "needs DEBIAN_KERNELS"]
fn on_the_cpu() {
    count_on("cpu://", 98);
}

#[test]
#[ignore = "needs DEBIAN_KERNELS"]
fn on_wgpu() {
    count_on("wgpu://", 85);
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs DEBIAN_KERNELS and NVRTC"]
fn for_cuda() {
    let compiler = atomlane::cuda::Compiler::new(90).unwrap();
    count("CUDA", 98, |source, kernels| {
        let (_, unit) = (compiler.compile(source)?, preprocess(source, &Target::translated())?);
        Ok(kernels.iter().map(|name| unit.refusal(atomlane_clc::Dialect::Cuda, name)).collect())
    });
}
