//! Whatever happens to the log or the cache, the answer is that of a fresh reading.

use std::io::Write;

use super::*;

fn many(range: std::ops::Range<u32>) -> impl Iterator<Item = Value> {
    range.map(|number| {
        of_call(
            number / 2 + 1,
            number / 10,
            json!({"command": format!("c{number}"), "target": format!("web-{}", number % 7)}),
        )
    })
}

impl Log {
    /// Compares the running view with one that loads the cache, and with one that has none.
    fn checked(&self) -> Vec<Entry> {
        let anew = || {
            Self { history: History::new(&self.path), path: self.path.clone(), _folder: tempfile::tempdir().unwrap() }
                .all()
        };
        let (running, cached) = (self.all(), anew());
        let _ = fs::remove_dir_all(index_folder(&self.path));
        assert!(running == cached && running == anew());
        running
    }

    fn caches(&self) -> Vec<PathBuf> {
        fs::read_dir(index_folder(&self.path)).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    fn edit(&self, change: impl FnOnce(String) -> String) {
        let before = fs::metadata(&self.path).unwrap().modified().unwrap();
        fs::write(&self.path, change(fs::read_to_string(&self.path).unwrap())).unwrap();
        // A file's time can be coarser than this test is quick.
        fs::File::options()
            .write(true)
            .open(&self.path)
            .unwrap()
            .set_modified(before + std::time::Duration::from_secs(1))
            .unwrap();
    }
}

#[test]
fn growing_archiving_and_damaged_caches_change_no_answer() {
    let log = Log::of(many(0..2_001));
    assert_eq!(log.checked().len(), 1_001);
    let caches = log.caches();
    let archive = crate::log::archive(&log.path).unwrap().file.unwrap();
    assert_eq!((log.all().len(), log.caches()), (1_001, caches.clone()));
    // The last request goes on in the new file.
    log.add(many(2_001..2_010));
    assert_eq!(log.checked()[1_000].step_count, 2);

    let mut bytes = fs::read(&caches[0]).unwrap();
    bytes[9_000] ^= 1;
    fs::write(&caches[0], bytes).unwrap();
    assert_eq!(log.checked().len(), 1_005);
    fs::remove_file(log.path.with_file_name(archive)).unwrap();
    assert_eq!((log.all().len(), log.caches().len()), (5, 0));
}

#[test]
fn edited_dropped_and_torn_records_are_marked() {
    let log = Log::of(many(0..2_010));
    let damage =
        || Vec::from_iter(log.checked().iter().enumerate().filter_map(|(index, entry)| Some((index, entry.damage?))));
    assert_eq!(damage(), []);
    log.edit(|text| text.replace("\"c10\"", "\"x10\""));
    assert_eq!(damage(), [(5, EntryDamage::Edited)]);
    log.edit(|text| text.split_inclusive('\n').filter(|line| !line.contains("\"c21\"")).collect());
    fs::File::options().append(true).open(&log.path).unwrap().write_all(b"{\"timestamp\":\"20").unwrap();
    // The fragment may still be being written.
    assert_eq!(damage(), [(5, EntryDamage::Edited), (11, EntryDamage::Misplaced)]);
    log.add(many(2_100..2_101));
    assert_eq!(damage()[2..], [(1_005, EntryDamage::Torn)]);
}

#[test]
fn a_log_as_an_editor_saves_it_reads_the_same() {
    let log = Log::of(many(0..6));
    let before = log.all();
    log.edit(|text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    assert_eq!(log.checked(), before);
}
