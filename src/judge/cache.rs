//! Recent answers, by the masked text that was sent.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use castellan_policy::Moment;
use castellan_system::lock;

use super::assessment::Assessment;

const CAPACITY: usize = 500;

pub(super) struct Cache {
    ttl: Duration,
    /// Oldest first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    text: String,
    assessment: Assessment,
    stored: Moment,
}

impl Cache {
    pub fn new(ttl: Duration) -> Self {
        Self { ttl, entries: Mutex::default() }
    }

    pub fn get(&self, text: &str, now: Moment) -> Option<Assessment> {
        let entries = lock(&self.entries);
        let entry = entries.iter().find(|entry| entry.text == text)?;
        (now.since(entry.stored) < self.ttl).then_some(entry.assessment)
    }

    pub fn insert(&self, text: &str, assessment: Assessment, now: Moment) {
        let mut entries = lock(&self.entries);
        entries.retain(|entry| entry.text != text);
        if entries.len() == CAPACITY {
            entries.pop_front();
        }
        entries.push_back(Entry { text: text.to_owned(), assessment, stored: now });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_expire_and_the_oldest_makes_room() {
        let assessment = Assessment::parse(&crate::judge::tests::harmless()).unwrap();
        let (cache, start) = (Cache::new(Duration::from_secs(60)), Moment::default());
        for number in 0..=CAPACITY {
            cache.insert(&number.to_string(), assessment, start);
        }
        assert_eq!(cache.get("0", start), None);
        assert_eq!(cache.get("1", start + Duration::from_secs(59)), Some(assessment));
        assert_eq!(cache.get("1", start + Duration::from_secs(60)), None);
    }
}
