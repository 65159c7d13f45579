//! Compiled programs on disk.
//!
//! An entry is a checksum, a line of JSON, and the backend's binary. The cache is disposable: an
//! entry that cannot be read or written only costs a build. A backend's notes lie beside them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{DeviceInfo, Error, Result, Signature, Source};

const SUFFIX: &str = ".atomlane-build";
const NOTES_SUFFIX: &str = ".atomlane-notes";
const UNFINISHED_PREFIX: &str = ".unfinished-";

/// The folder in which compiled programs are kept between runs.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

/// What a [`Cache`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    /// The number of programs.
    pub entries: usize,
    /// Their total size.
    pub bytes: u64,
}

/// A hash of all that a build depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key(blake3::Hash);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub signatures: Vec<Signature>,
    pub log: String,
    pub memory_safe: bool,
}

struct Listed {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl Key {
    /// A key that a caller picks, which is used only in memory.
    pub fn named(name: &[u8]) -> Self {
        Self(blake3::hash(name))
    }

    pub fn new(device: &DeviceInfo, source: &Source, identity: &[u8]) -> Self {
        Self::of(device, &source.language.to_string(), &source.options, identity)
    }

    pub fn of_topic(device: &DeviceInfo, topic: &str) -> Self {
        Self::of(device, "notes", &[], topic.as_bytes())
    }

    fn of(device: &DeviceInfo, kind: &str, options: &[String], identity: &[u8]) -> Self {
        let settings = [
            env!("CARGO_PKG_VERSION"),
            device.scheme,
            &device.platform.name,
            &device.platform.version,
            &device.name,
            &device.version,
            &device.driver,
            kind,
        ];
        let words = settings.into_iter().chain(options.iter().map(String::as_str));
        let mut hasher = blake3::Hasher::new();
        for field in words.map(str::as_bytes).chain([identity]) {
            hasher.update(&(field.len() as u64).to_le_bytes()).update(field);
        }
        Self(hasher.finalize())
    }

    /// Keyed, so that a sound entry under the wrong name fails too.
    fn checksum(self, contents: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), contents)
    }
}

impl Cache {
    /// A cache in `folder`, which is made when first needed. It holds up to 512 MiB.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), limit: 512 << 20 }
    }

    /// The cache in `ATOMLANE_CACHE_DIR`, else in `atomlane` under the platform's cache folder;
    /// or none if `ATOMLANE_NO_CACHE` is set to anything but `0`.
    pub fn from_env() -> Option<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        if variable("ATOMLANE_NO_CACHE").is_some_and(|value| value != "0") {
            return None;
        }
        let folder = variable("ATOMLANE_CACHE_DIR").map(PathBuf::from);
        folder.or_else(|| Some(dirs::cache_dir()?.join("atomlane"))).map(Self::new)
    }

    /// Sets the size past which the least recently used entries are removed.
    pub fn with_limit(self, bytes: u64) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its largest size in bytes.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// What it holds, or why it is not used.
    pub fn usage(&self) -> Result<CacheUsage> {
        if self.folder.exists() {
            self.folder
                .metadata()
                .and_then(|folder| check_private(&folder))
                .map_err(|cause| self.error(cause))?;
        }
        let entries = self.list()?;
        Ok(CacheUsage {
            entries: entries.iter().filter(|entry| has_suffix(&entry.path, SUFFIX)).count(),
            bytes: entries.iter().map(|entry| entry.bytes).sum(),
        })
    }

    /// Removes its entries, and nothing else that is in its folder.
    pub fn clear(&self) -> Result<()> {
        self.list()?.iter().try_for_each(Listed::remove)
    }

    pub(crate) fn read(&self, key: Key) -> Option<(Entry, Vec<u8>)> {
        let mut json = self.read_file(key, SUFFIX)?;
        let binary = json.split_off(json.iter().position(|&byte| byte == b'\n')? + 1);
        Some((serde_json::from_slice(&json).ok()?, binary))
    }

    pub(crate) fn read_notes(&self, key: Key) -> Option<Vec<u8>> {
        self.read_file(key, NOTES_SUFFIX)
    }

    fn read_file(&self, key: Key, suffix: &str) -> Option<Vec<u8>> {
        check_private(&self.folder.metadata().ok()?).ok()?;
        let mut file = File::open(self.path(key, suffix)).ok()?;
        check_private(&file.metadata().ok()?).ok()?;
        let (mut checksum, mut contents) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut contents)).ok()?;
        // In a read-only folder the entry is still good; it only looks older than it is.
        let _ = file.set_modified(SystemTime::now());
        (key.checksum(&contents) == checksum).then_some(contents)
    }

    pub(crate) fn create_folder(&self) -> Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let created = builder.recursive(true).create(&self.folder);
        created
            .and_then(|()| check_private(&self.folder.metadata()?))
            .map_err(|cause| self.error(cause))
    }

    pub(crate) fn write(&self, key: Key, entry: &Entry, binary: &[u8]) -> Result<()> {
        let json = serde_json::to_vec(entry).map_err(|cause| self.error(cause.into()))?;
        self.write_file(key, SUFFIX, &[&json, &b"\n"[..], binary].concat())
    }

    pub(crate) fn write_notes(&self, key: Key, notes: &[u8]) -> Result<()> {
        self.create_folder().and_then(|()| self.write_file(key, NOTES_SUFFIX, notes))
    }

    fn write_file(&self, key: Key, suffix: &str, contents: &[u8]) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut file = tempfile::Builder::new()
                .prefix(UNFINISHED_PREFIX)
                .suffix(suffix)
                .tempfile_in(&self.folder)?;
            file.write_all(key.checksum(contents).as_bytes())?;
            file.write_all(contents)?;
            file.as_file().set_modified(SystemTime::now())?;
            file.persist(self.path(key, suffix))?;
            Ok(())
        };
        write().map_err(|cause| self.error(cause))?;
        self.trim()
    }

    fn trim(&self) -> Result<()> {
        let mut entries = self.list()?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut total = 0;
        entries.iter().try_for_each(|entry| {
            total += entry.bytes;
            if total > self.limit { entry.remove() } else { Ok(()) }
        })
    }

    /// Lists unfinished files too, so that those of a killed process age out like any other.
    fn list(&self) -> Result<Vec<Listed>> {
        let files = match fs::read_dir(&self.folder) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.map_err(|cause| self.error(cause))?,
        };
        let ours = files
            .flatten()
            .filter(|file| [SUFFIX, NOTES_SUFFIX].iter().any(|end| has_suffix(&file.path(), end)));
        // Another process may remove a file while it is being listed.
        Ok(ours
            .filter_map(|file| {
                let metadata = file.metadata().ok()?;
                Some(Listed {
                    used: metadata.modified().ok()?,
                    bytes: metadata.len(),
                    path: file.path(),
                })
            })
            .collect())
    }

    fn path(&self, key: Key, suffix: &str) -> PathBuf {
        self.folder.join(format!("{}{suffix}", key.0.to_hex()))
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::io(&self.folder, cause)
    }
}

fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes())
}

impl Listed {
    fn remove(&self) -> Result<()> {
        match fs::remove_file(&self.path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(Error::io(&self.path, cause))
            }
            _ => Ok(()),
        }
    }
}

/// The cache holds code that gets run, so no other user may be able to plant any.
#[cfg(unix)]
fn check_private(metadata: &fs::Metadata) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    if metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0 {
        return Ok(());
    }
    Err(io::Error::new(
        io::ErrorKind::PermissionDenied,
        "another user can write to it, so it is not used as a cache",
    ))
}

#[cfg(not(unix))]
fn check_private(_: &fs::Metadata) -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        Key::new(&DeviceInfo::default(), &Source::text("a.cl", ""), text.as_bytes())
    }

    fn entry() -> Entry {
        Entry { signatures: Vec::new(), log: "two\nlines".to_owned(), memory_safe: false }
    }

    fn scratch() -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().join("nested/cache"));
        cache.create_folder().unwrap();
        (folder, cache)
    }

    #[test]
    fn an_entry_cut_short_anywhere_is_a_miss() {
        let (_folder, cache) = scratch();
        cache.write(key("a"), &entry(), b"\nbinary").unwrap();
        assert_eq!(cache.read(key("a")), Some((entry(), b"\nbinary".to_vec())));
        let whole = fs::read(cache.path(key("a"), SUFFIX)).unwrap();
        for len in 0..whole.len() {
            fs::write(cache.path(key("a"), SUFFIX), &whole[..len]).unwrap();
            assert_eq!(cache.read(key("a")), None);
        }
    }

    #[test]
    fn the_least_recently_used_entry_goes_first() {
        let (_folder, cache) = scratch();
        let cache = cache.with_limit(2500);
        cache.write(key("a"), &entry(), &[0; 1000]).unwrap();
        cache.write(key("b"), &entry(), &[0; 1000]).unwrap();
        cache.read(key("a")).unwrap();
        cache.write(key("c"), &entry(), &[0; 1000]).unwrap();
        assert_eq!(
            ["a", "b", "c"].map(|name| cache.read(key(name)).is_some()),
            [true, false, true]
        );
    }

    #[test]
    fn clearing_spares_other_files() {
        let (_folder, cache) = scratch();
        cache.write(key("a"), &entry(), b"").unwrap();
        fs::write(cache.folder().join("notes.txt"), "mine").unwrap();
        cache.clear().unwrap();
        assert_eq!(cache.usage().unwrap(), CacheUsage::default());
        assert!(cache.folder().join("notes.txt").exists());
    }

    #[test]
    fn the_key_covers_options_and_the_driver() {
        let (device, source) = (DeviceInfo::default(), Source::text("a.cl", ""));
        let newer = DeviceInfo { driver: "2".to_owned(), ..device.clone() };
        let plain = Key::new(&device, &source, b"");
        assert!(plain != Key::new(&newer, &source, b""));
        assert!(plain != Key::new(&device, &source.option("-w"), b""));
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        use std::os::unix::fs::PermissionsExt;
        let (_folder, cache) = scratch();
        cache.write(key("a"), &entry(), b"").unwrap();
        fs::set_permissions(cache.folder(), fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(cache.read(key("a")), None);
        assert!(cache.create_folder().unwrap_err().to_string().contains("another user"));
    }
}
