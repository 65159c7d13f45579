//! Files that take the place of the old ones only once they are whole.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::path::Path;

use atomlane_core::Result;
use tempfile::Builder;

use super::compress::compress_for;
use super::{blame, buffered};

/// Writes a file by atomic rename, so that a failure keeps the old one. A `.gz`, `.bz2`, `.xz` or
/// `.zst` file is compressed.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = |out: &mut dyn Write| compress_for(path, out, write);
    // Through a symbolic link, it is the target that is replaced.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let saved = match target.metadata().ok() {
        // A pipe or a device must be written to, not replaced.
        Some(old) if !old.is_file() => File::create(&target).and_then(|file| buffered(file, write)),
        old => replace(&target, old.map(|old| old.permissions()), write),
    };
    saved.map_err(|cause| blame(path, cause))
}

fn replace(
    path: &Path,
    permissions: Option<Permissions>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let fill = |file: &File| {
        permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
        buffered(file, write)?;
        file.sync_all()
    };
    #[cfg(target_os = "linux")]
    if let Some(unnamed) = unnamed::Unnamed::create(&folder) {
        fill(&unnamed.file)?;
        return Ok(Builder::new().make_in(&folder, |name| unnamed.link(name))?.persist(path)?);
    }
    let named = Builder::new().make_in(&folder, |name| File::create_new(name))?;
    fill(named.as_file())?;
    named.persist(path)?;
    Ok(())
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    /// A file that has no name yet, so that a process which is killed leaves nothing behind.
    pub struct Unnamed {
        pub file: File,
        in_proc: PathBuf,
    }

    impl Unnamed {
        /// Not every file system has such files, and naming one needs `/proc`.
        pub fn create(folder: &Path) -> Option<Self> {
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            let file = File::from(open(folder, flags, Mode::from(0o666)).ok()?);
            let in_proc = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
            in_proc.exists().then_some(Self { file, in_proc })
        }

        pub fn link(&self, name: &Path) -> io::Result<()> {
            Ok(linkat(CWD, &self.in_proc, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
        }
    }
}
