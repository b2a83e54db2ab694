//! `castellan import`: brings over a jumpserver-mcp install. It only reads the original, and only adds to our own.

mod accounts;
mod configuration;
mod install;
mod records;

use std::error::Error;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use castellan_system::private_file::FileLock;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::install::Install;
use super::{Outcome, exit_code, print, variable};
use crate::config::directories::{Directories, Platform};
use crate::config::{Config, Flags, IMPORT_MARKER};
use crate::store::private::{PrivateFile, StoreError};

const LOCK_PATIENCE: Duration = Duration::from_secs(60);

type Step = Result<(), Box<dyn Error>>;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of jumpserver-mcp, which holds its config.json and data
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Marker {
    imports: Vec<Import>,
}

#[derive(Serialize, Deserialize)]
struct Import {
    from: String,
    at: String,
}

pub fn import(flags: &Flags, arguments: Arguments) -> Outcome {
    let directories = Directories::new(&variable, Platform::CURRENT);
    let root = directories.resolve(&arguments.directory).map_err(|problem| format!("DIR {problem}"))?;
    let install = Install::find(&root, directories.home.as_deref())?;
    let file = Config::locate(flags, &variable)?.ok_or("HOME is not set; name the configuration file with --config")?;
    // Unlike anywhere else, a named file may be missing: it is about to be made.
    let load = || match file.exists() {
        true => super::load_config(flags),
        false => Config::load_without_file(flags, &variable),
    };
    let data_dir = load()?.data_dir;
    if install.keeps_data_in(&data_dir) {
        return Err(format!("{} belongs to jumpserver-mcp; import into another --data-dir", data_dir.display()).into());
    }
    let _one_at_a_time = FileLock::acquire(&data_dir.join("import"), LOCK_PATIENCE)
        .map_err(|error| format!("cannot write in {}: {error}", data_dir.display()))?;

    print(format_args!("Importing {} into {}", install.root.display(), data_dir.display()))?;
    let mut report = ImportProgress::default();
    report.item("config", |report| configuration::import(&install, &file, flags, report));
    let config = load()?;
    report.item("host keys", |report| records::host_keys(&install, &config, report));
    report.item("audit", |report| records::audit(&install, &config, report));
    report.item("baselines", |report| records::baselines(&install, &config, report));
    report.item("accounts", |report| accounts::import(&install, &config, report));
    report.item("console tabs", |report| records::tabs(&install, &config, report));

    if report.failures > 0 {
        print(format_args!(
            "Result: {} item(s) failed. Fix them and import again; nothing is added twice.",
            report.failures
        ))?;
    } else {
        mark(&config.data_dir, &install.root)?;
        print(
            "Result: imported. The original was not changed. Next: `castellan doctor`, then \
             `castellan setup CLIENT --toolsets jumpserver`, which keeps the tools' names.",
        )?;
    }
    Ok(exit_code(report.failures == 0))
}

fn mark(data_dir: &Path, root: &Path) -> Result<(), StoreError> {
    let from = root.display().to_string();
    PrivateFile::<Marker>::at(data_dir.join(IMPORT_MARKER)).change(|marker| {
        if !marker.imports.iter().any(|import| import.from == from) {
            marker.imports.push(Import { from, at: format!("{:.3}", Timestamp::now()) });
        }
        Ok(())
    })
}

/// Prints each finding at once, in the form that `doctor` uses.
#[derive(Default)]
struct ImportProgress {
    item: &'static str,
    failures: usize,
}

impl ImportProgress {
    /// An item that fails does not stop the others.
    fn item(&mut self, name: &'static str, import: impl FnOnce(&mut Self) -> Step) {
        self.item = name;
        if let Err(error) = import(self) {
            self.fail(error);
        }
    }

    fn ok(&self, text: impl Display) {
        self.line("OK  ", text);
    }

    fn warn(&self, text: impl Display) {
        self.line("WARN", text);
    }

    fn fail(&mut self, text: impl Display) {
        self.failures += 1;
        self.line("FAIL", text);
    }

    fn line(&self, tag: &str, text: impl Display) {
        // The import goes on even if standard output has been closed.
        let _ = print(format_args!("[{tag}] {}: {text}", self.item));
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
