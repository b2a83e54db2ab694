//! Reads kept output back, and never gives out what does not match its record's hash. Everything here blocks.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::pack::MAX_STORED_BYTES;
use super::segment::{Segment, output_folder};
use super::{OutputRef, Transcript};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum OutputState {
    #[strum(to_string = "the output is kept")]
    Kept,
    #[strum(to_string = "no output was kept")]
    None,
    #[strum(to_string = "the output has expired")]
    Expired,
    #[strum(to_string = "the output is missing, and has not expired")]
    Missing,
    #[strum(to_string = "the output was altered: it does not match its record")]
    Altered,
}

#[derive(Default)]
pub(crate) struct OutputReader {
    folder: PathBuf,
    last: Option<(String, File)>,
}

impl OutputReader {
    pub fn new(log: &Path) -> Self {
        Self { folder: output_folder(log), last: None }
    }

    pub fn has_folder(&self) -> bool {
        self.folder.exists()
    }

    /// `Missing` may still be explained by an `expire-output` record, which the caller knows of.
    pub fn stored(&mut self, output: &OutputRef) -> io::Result<Result<Vec<u8>, OutputState>> {
        let Some(segment) = Segment::named(&output.file) else { return Ok(Err(OutputState::Altered)) };
        self.last.take_if(|(name, _)| *name != output.file);
        let (_, file) = match &mut self.last {
            Some(open) => open,
            None => match File::open(self.folder.join(&output.file)) {
                Ok(file) => self.last.insert((output.file.clone(), file)),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                Err(_) if segment.has_run_out(Timestamp::now()) => return Ok(Err(OutputState::Expired)),
                Err(_) => return Ok(Err(OutputState::Missing)),
            },
        };
        let length = output.length.min(MAX_STORED_BYTES);
        let mut bytes = Vec::with_capacity(length as usize);
        if file.seek(SeekFrom::Start(output.offset)).is_ok() {
            file.take(length).read_to_end(&mut bytes)?;
        }
        Ok(if hex::encode(Sha256::digest(&bytes)) == output.sha256 { Ok(bytes) } else { Err(OutputState::Altered) })
    }

    pub fn read(&mut self, output: &OutputRef) -> io::Result<Result<Transcript, OutputState>> {
        let unpack = |bytes| Transcript::unpack(bytes, output.gzip).map_err(|_| OutputState::Altered);
        Ok(self.stored(output)?.and_then(unpack))
    }
}
