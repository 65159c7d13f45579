//! What a backend has learned about its driver, kept so that it need not ask again.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::compute::cache::Key;
use crate::{Cache, DeviceInfo};

type Facts = BTreeMap<String, Option<String>>;

/// Facts about one device, by topic. They are kept in memory, and beside the device's builds if it
/// has a cache. Like those, they may be lost at any time.
#[derive(Default)]
pub struct Notes {
    topics: Mutex<HashMap<String, Facts>>,
    disk: OnceLock<(Cache, DeviceInfo)>,
}

impl Notes {
    /// Lets `learn` read what is known of a topic, and add to it.
    pub fn edit<T>(&self, topic: &str, learn: impl FnOnce(&mut Facts) -> T) -> T {
        let disk = self.disk.get().map(|(cache, device)| (cache, Key::of_topic(device, topic)));
        let stored = || {
            let (cache, key) = disk?;
            serde_json::from_slice(&cache.read_notes(key)?).ok()
        };
        // Learning is slow, so it works on a copy and holds up no other build.
        let mut facts = (self.topics.lock().entry_ref(topic))
            .or_insert_with(|| stored().unwrap_or_default())
            .clone();
        let known = facts.len();
        let outcome = learn(&mut facts);
        if facts.len() > known {
            let mut topics = self.topics.lock();
            let all = topics.entry_ref(topic).or_default();
            all.extend(facts);
            if let (Some((cache, key)), Ok(json)) = (disk, serde_json::to_vec(all))
                && let Err(error) = cache.write_notes(key, &json)
            {
                tracing::debug!("the {topic} are not cached: {error}");
            }
        }
        outcome
    }

    pub(crate) fn keep_in(&self, cache: &Cache, device: &DeviceInfo) {
        self.disk.get_or_init(|| (cache.clone(), device.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_outlast_a_process_but_not_a_driver_or_the_cache() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().join("cache"));
        let fresh = |driver: &str| {
            let notes = Notes::default();
            notes.keep_in(&cache, &DeviceInfo { driver: driver.into(), ..DeviceInfo::default() });
            notes
        };
        let known = |driver, topic| fresh(driver).edit(topic, |facts| facts.len());
        fresh("1").edit("macros", |facts| facts.insert("A".into(), None));
        assert_eq!([known("1", "macros"), known("1", "others"), known("2", "macros")], [1, 0, 0]);
        assert_eq!(cache.usage().unwrap().entries, 0);
        cache.clear().unwrap();
        assert_eq!(known("1", "macros"), 0);
    }
}
