use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::segment::Segment;
use super::*;
use crate::{AuditRecord, Damage, OutputCounts, Verification, log, verify};

struct Kept {
    log: PathBuf,
    store: OutputStore,
    _folder: tempfile::TempDir,
}

fn days_ago(days: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(24 * days)
}

/// Text that hardly compresses.
fn noise(seed: usize, bytes: usize) -> String {
    use sha2::{Digest, Sha256};
    (0..bytes / 65).map(|line| hex::encode(Sha256::digest(format!("{seed} {line}"))) + "\n").collect()
}

impl Kept {
    fn new(keeping: Keeping) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("audit.jsonl");
        Self { store: OutputStore::new(&log, keeping), log, _folder: folder }
    }

    fn add(&mut self, text: &str, at: Timestamp) -> OutputRef {
        let mut packer = Packer::default();
        packer.push(7, text);
        let output = self.store.keep(&packer.finish().unwrap(), at).unwrap();
        let record = AuditRecord { output: Output::Kept(output.clone()), ..AuditRecord::default() };
        log::append(&self.log, vec![record.body(at, 1)]).unwrap();
        output
    }

    fn file(&self, output: &OutputRef) -> PathBuf {
        output_folder(&self.log).join(&output.file)
    }

    fn read(&self, output: &OutputRef) -> Result<String, OutputState> {
        OutputReader::new(&self.log).read(output).unwrap().map(|transcript| transcript.text)
    }

    fn damage(&self) -> Vec<(u64, Damage)> {
        verify(&self.log).unwrap().findings.into_iter().map(|finding| (finding.at.line, finding.damage)).collect()
    }

    fn counts(&self) -> OutputCounts {
        let verification: Verification = verify(&self.log).unwrap();
        assert!(verification.is_intact(), "{verification}");
        verification.outputs
    }
}

#[test]
fn text_and_times_come_back_and_long_text_is_compressed() {
    for repeats in [1, 10_000] {
        let (mut packer, first) = (Packer::default(), "你好\0 world\n".repeat(repeats));
        packer.push(0, &first);
        packer.push(1500, "no line feed");
        let Packed { bytes, gzip, lines } = packer.finish().unwrap();
        assert_eq!((gzip, lines), (repeats > 1, repeats as u64 + 1));
        assert!(bytes.len() < 100 + first.len() / 20);
        let transcript = Transcript::unpack(bytes, gzip).unwrap();
        assert_eq!(Vec::from_iter(transcript.pieces()), [(0, &*first), (1500, "no line feed")]);
    }
    assert!(Packer::default().finish().is_none());
}

#[test]
fn a_very_long_line_is_given_in_parts_that_add_up() {
    let (mut packer, text) = (Packer::default(), format!("a\n\n{}\nz", "好".repeat(20_000)));
    packer.push(0, &text);
    let packed = packer.finish().unwrap();
    let transcript = Transcript::unpack(packed.bytes, packed.gzip).unwrap();
    assert_eq!((transcript.lines().count(), String::from_iter(transcript.lines())), (7, text));
}

#[test]
fn altered_or_removed_output_is_damage_and_is_never_given_out() {
    let mut kept = Kept::new(Keeping::default());
    let [first, second] = ["balance: 100\n", "fine\n"].map(|text| kept.add(text, Timestamp::now()));
    assert_eq!((kept.counts().kept, kept.read(&first)), (2, Ok("balance: 100\n".to_owned())));

    let whole = fs::read_to_string(kept.file(&first)).unwrap();
    fs::write(kept.file(&first), whole.replace("100", "900")).unwrap();
    assert_eq!(kept.damage(), [(1, Damage::OutputAltered)]);
    assert_eq!((kept.read(&first), kept.read(&second)), (Err(OutputState::Altered), Ok("fine\n".to_owned())));
    fs::write(kept.file(&first), &whole[..whole.len() - 1]).unwrap();
    assert_eq!(kept.damage(), [(2, Damage::OutputAltered)]);
    fs::remove_file(kept.file(&first)).unwrap();
    assert_eq!(kept.damage(), [(1, Damage::OutputMissing { name: first.file, count: 2 })]);
    fs::remove_dir_all(output_folder(&kept.log)).unwrap();
    assert_eq!(kept.counts(), OutputCounts { absent: 2, ..OutputCounts::default() });
}

#[test]
fn output_goes_after_its_days_and_that_is_no_damage() {
    let mut kept = Kept::new(Keeping::default());
    let [old, recent] = [16, 14].map(|days| kept.add("text\n", days_ago(days)));
    kept.store.expire(Timestamp::now()).unwrap();
    assert_eq!((kept.read(&old), kept.read(&recent).is_ok()), (Err(OutputState::Expired), true));
    assert_eq!(
        (kept.counts(), verify(&kept.log).unwrap().records),
        (OutputCounts { kept: 1, expired: 1, absent: 0 }, 2)
    );

    // With fewer days than the file was begun for, only a record can explain its absence.
    let keeping = Keeping { days: 3, enabled: false, are_defaults: false, ..Keeping::default() };
    OutputStore::new(&kept.log, keeping).expire(Timestamp::now()).unwrap();
    assert_eq!(
        (kept.counts(), verify(&kept.log).unwrap().records),
        (OutputCounts { kept: 0, expired: 2, absent: 0 }, 3)
    );
}

#[test]
fn two_processes_together_stay_within_the_size() {
    let keeping = Keeping { max_bytes: 256 << 10, ..Keeping::default() };
    let mut kept = Kept::new(keeping);
    let mut other = OutputStore::new(&kept.log, keeping);
    for number in 0..120 {
        std::mem::swap(&mut kept.store, &mut other);
        let text = noise(number, [300, 4_000, keeping.max_chars() as usize][number % 3]);
        let output = kept.add(&text, Timestamp::now());
        assert_eq!(kept.read(&output), Ok(text));
        let total: u64 = Segment::list(&output_folder(&kept.log)).unwrap().iter().map(|(_, bytes)| bytes).sum();
        assert!(total <= keeping.max_bytes, "{total}");
    }
    let counts = kept.counts();
    assert!(counts.kept + counts.expired == 120 && counts.kept > 15 && counts.expired > 50, "{counts:?}");
}

#[test]
fn default_limits_leave_what_larger_ones_have_kept() {
    let mut kept = Kept::new(Keeping { days: 90, are_defaults: false, ..Keeping::default() });
    let output = kept.add(&noise(0, 9_000), days_ago(30));
    OutputStore::new(&kept.log, Keeping { max_bytes: 1_000, ..Keeping::default() }).expire(Timestamp::now()).unwrap();
    assert!(kept.read(&output).is_ok());
}

#[test]
fn a_record_cannot_name_another_file() {
    let mut kept = Kept::new(Keeping::default());
    let output = kept.add("text\n", Timestamp::now());
    for file in [format!("../audit-output/{}", output.file), "files.lock".to_owned()] {
        assert_eq!(kept.read(&OutputRef { file, ..output.clone() }), Err(OutputState::Altered));
    }
    assert_eq!(kept.read(&OutputRef { offset: u64::MAX, length: u64::MAX, ..output }), Err(OutputState::Altered));
}
