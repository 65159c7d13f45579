//! Finds the installed copies of NVRTC, and picks the one for a GPU and its driver.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use atomlane_core::{Error, Result};

use super::nvrtc::Nvrtc;
use crate::{explained, unavailable};

pub type Version = (u32, u32);

/// The library's names in versions 13, 12 and 11.
const FILES: [&str; 3] = match cfg!(windows) {
    true => ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"],
    false => ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"],
};

/// A file, or a name for the system's own search, and the toolkit that it is part of.
type Candidate = (PathBuf, Option<PathBuf>);

/// An NVRTC, and the architecture that it is to compile for: the GPU's own, or else an older one
/// whose PTX the driver then compiles.
pub fn choose(architecture: u32, driver: Version) -> Result<(&'static Nvrtc, u32)> {
    let from_pip = std::iter::once_with(|| PIP_TOOLKITS.clone()).flatten();
    let candidates = (named_folders(&["CUDA_PATH", "CUDA_HOME"]).flat_map(in_toolkit))
        .chain(FILES.map(|name| (name.into(), None)))
        .chain(named_folders(&["CONDA_PREFIX"]).flat_map(in_toolkit))
        .chain(usual_toolkits().flat_map(in_toolkit))
        .chain(from_pip.flat_map(in_toolkit));
    choose_among(candidates, architecture, driver)
}

fn choose_among(
    candidates: impl Iterator<Item = Candidate>,
    architecture: u32,
    driver: Version,
) -> Result<(&'static Nvrtc, u32)> {
    let (mut for_ptx, mut unfit) = (None::<(&Nvrtc, u32)>, Vec::new());
    for (path, toolkit) in candidates {
        let nvrtc = match loaded(&path, toolkit.as_deref()) {
            Ok(nvrtc) => nvrtc,
            Err(cause) => {
                unfit.extend(toolkit.map(|_| cause));
                continue;
            }
        };
        match target(nvrtc.version, &nvrtc.architectures, architecture, driver) {
            Ok(own) if own == architecture => return Ok((nvrtc, own)),
            Ok(older) => for_ptx = for_ptx.filter(|best| best.1 >= older).or(Some((nvrtc, older))),
            Err(why) => {
                let (major, minor) = nvrtc.version;
                unfit.push(format!("NVRTC {major}.{minor} in {} {why}", path.display()));
            }
        }
    }
    for_ptx.ok_or_else(|| missing(&unfit, architecture, driver))
}

/// The newest architecture that an NVRTC can compile for and that the GPU runs.
fn target(
    version: Version,
    supported: &[u32],
    architecture: u32,
    driver: Version,
) -> Result<u32, &'static str> {
    let nearest = supported.iter().copied().filter(|&other| other <= architecture).max();
    let nearest = nearest.ok_or("does not compile for so old a GPU")?;
    // A driver loads the cubins of its whole major version, but no PTX that is newer than itself.
    let is_loadable =
        if nearest == architecture { version.0 <= driver.0 } else { version <= driver };
    if is_loadable { Ok(nearest) } else { Err("is newer than the driver") }
}

fn missing(unfit: &[String], architecture: u32, driver: Version) -> Error {
    let newest = match architecture {
        ..50 => 11,
        50..75 => 12,
        _ => 13,
    };
    let major = driver.0.clamp(11, newest);
    let package = match major {
        13 => "nvidia-cuda-nvrtc==13.*".to_owned(),
        _ => format!("nvidia-cuda-nvrtc-cu{major}"),
    };
    let found = match unfit {
        [] => "none is in CUDA_PATH, CUDA_HOME, the library path, CONDA_PREFIX, /usr/local/cuda, \
               /opt/cuda or Python's packages"
            .to_owned(),
        _ => unfit.join("; "),
    };
    unavailable(format!(
        "it compiles kernels for sm_{architecture} with NVRTC, and {found}; install NVRTC {major}, \
         as with `pip install '{package}'`"
    ))
}

/// Loads each file once, and never unloads one.
fn loaded(path: &Path, toolkit: Option<&Path>) -> Result<&'static Nvrtc, String> {
    type Loaded = BTreeMap<PathBuf, Result<&'static Nvrtc, String>>;
    static LOADED: Mutex<Loaded> = Mutex::new(BTreeMap::new());
    let mut all = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    let load = || match Nvrtc::load(path, toolkit) {
        Ok(nvrtc) => Ok(&*Box::leak(Box::new(nvrtc))),
        Err(cause) => Err(explained(&cause)),
    };
    all.entry(path.to_owned()).or_insert_with(load).clone()
}

fn in_toolkit(root: PathBuf) -> Vec<Candidate> {
    let folders = ["lib64", "lib", "bin", "bin/x64", "bin/x86_64"].map(|name| root.join(name));
    let find = |file| folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file());
    FILES.into_iter().filter_map(find).map(|path| (path, Some(root.clone()))).collect()
}

fn named_folders(variables: &[&str]) -> impl Iterator<Item = PathBuf> {
    variables.iter().filter_map(env::var_os).filter(|root| !root.is_empty()).map(PathBuf::from)
}

/// Those in `parent` whose names start with `stem`, in order.
fn folders_in(parent: &Path, stem: &str) -> Vec<PathBuf> {
    let entries = parent.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(stem));
    let mut folders: Vec<_> = named.map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

fn usual_toolkits() -> impl Iterator<Item = PathBuf> {
    ["/usr/local", "/opt"].into_iter().flat_map(|parent| folders_in(Path::new(parent), "cuda"))
}

/// The folders of NVIDIA's wheels. Only Python knows where its packages are, so it is asked, but
/// only if nothing else has a cubin for the GPU.
static PIP_TOOLKITS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let in_venv = if cfg!(windows) { "Scripts/python" } else { "bin/python" };
    let pythons = named_folders(&["VIRTUAL_ENV"]).map(|root| root.join(in_venv));
    let pythons = pythons.chain([if cfg!(windows) { "python" } else { "python3" }.into()]);
    let outputs = pythons.filter_map(|python| {
        let script = "import sys; print(*sys.path, sep='\\n')";
        Command::new(python).args(["-c", script]).stdin(Stdio::null()).output().ok()
    });
    let lines: Vec<_> = outputs.flat_map(|output| output.stdout).collect();
    let lines = String::from_utf8_lossy(&lines);
    // The empty entry is the working folder, from which no code may be loaded unasked.
    let packages = lines.lines().map(Path::new).filter(|folder| folder.is_absolute());
    packages.flat_map(|folder| folders_in(&folder.join("nvidia"), "cu")).collect()
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_gpu_gets_ptx_if_its_driver_takes_that() {
        let supported = [50, 75, 89, 90];
        assert_eq!(target((12, 4), &supported, 89, (12, 0)), Ok(89));
        assert_eq!(target((12, 4), &supported, 120, (12, 8)), Ok(90));
        assert_eq!(target((12, 4), &supported, 86, (12, 0)), Err("is newer than the driver"));
        assert_eq!(target((12, 4), &supported, 89, (11, 8)), Err("is newer than the driver"));
        assert!(target((12, 4), &supported, 37, (12, 4)).is_err());
    }

    #[test]
    #[ignore = "needs pip's NVRTC 11.8, 12.0 and 13.0, and no other"]
    fn the_choice_among_pips_fits_the_gpu_and_the_driver() {
        let chosen = |architecture, driver| {
            choose(architecture, driver).map(|(nvrtc, target)| (nvrtc.version, target)).unwrap()
        };
        assert_eq!(chosen(120, (13, 0)), ((13, 0), 120));
        assert_eq!(chosen(120, (12, 8)).1, 90);
        assert_eq!(chosen(37, (13, 0)), ((11, 8), 37));
        assert_eq!(chosen(90, (11, 8)), ((11, 8), 90));

        let only_13 = PIP_TOOLKITS.iter().filter(|root| root.ends_with("cu13")).cloned();
        let refusal = choose_among(only_13.flat_map(in_toolkit), 70, (13, 0)).err().unwrap();
        for words in ["sm_70", "NVRTC 13.0 in", "so old a GPU", "nvidia-cuda-nvrtc-cu12"] {
            assert!(refusal.to_string().contains(words), "{refusal}");
        }
    }
}
