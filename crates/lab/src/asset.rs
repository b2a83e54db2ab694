//! What the bastion knows about a host, and what that host is made of.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fieldwork::Fieldwork;

use crate::{LabError, Simulation};

/// A way in which entering an asset fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The port is closed.
    Refused,
    /// The connection attempt ends after [`dial_timeout`](crate::LabBuilder::dial_timeout).
    Timeout,
    /// The port accepts and never speaks, so the dial never ends.
    Silent,
    /// The stored password is wrong.
    AuthFailed,
    /// The user has no account on the asset.
    NoAccount,
    /// A login rule refuses the asset.
    AclReject,
}

/// An account on an asset. A plain string gives one whose name and user name are the same.
#[derive(Clone, Debug)]
pub struct Account {
    pub(crate) name: String,
    pub(crate) username: String,
    /// The password to ask for, when the bastion stores none.
    pub(crate) asked_password: Option<String>,
}

impl Account {
    pub(crate) const MANUAL_USERNAME: &str = "@INPUT";

    pub fn new(name: impl Into<String>, username: impl Into<String>) -> Self {
        Self { name: name.into(), username: username.into(), asked_password: None }
    }

    /// The account for which the bastion asks both the user name (any is accepted) and the password.
    pub fn manual_input(password: impl Into<String>) -> Self {
        Self::new("Manual input", Self::MANUAL_USERNAME).without_secret(password)
    }

    /// The bastion stores no secret and asks for this password.
    pub fn without_secret(mut self, password: impl Into<String>) -> Self {
        self.asked_password = Some(password.into());
        self
    }
}

impl From<&str> for Account {
    fn from(name: &str) -> Self {
        Self::new(name, name)
    }
}

/// A host behind the bastion. Its address is only displayed, never dialled.
///
/// Each field that is not skipped has a setter of the same name. That of a `bool` takes no argument.
#[derive(Clone, Debug, Default, Fieldwork)]
#[fieldwork(with(template = "{}"), without, into)]
pub struct Asset {
    pub(crate) name: String,
    pub(crate) address: String,
    /// What `hostname` and `uname -n` print. By default the name, or `host-ADDRESS` for a name that is not ASCII.
    pub(crate) hostname: String,
    pub(crate) platform: String,
    pub(crate) organization: String,
    pub(crate) comment: String,
    /// The asset's node in the `g` tree, under the root `Default`.
    pub(crate) node: Option<String>,
    /// Further nodes, which only the API shows, as whole paths such as `/Default/prod/web`.
    pub(crate) other_nodes: Vec<String>,
    /// As `name:value`. Only the API shows them.
    pub(crate) labels: Vec<String>,
    /// The API wants a face check before each token.
    pub(crate) face_check: bool,
    /// The message of the day, shown before the shell's first output.
    pub(crate) banner: String,
    /// A slow link between the bastion and this asset. Above 100 ms, text and Enter in one write go unaudited.
    pub(crate) echo_delay: Duration,
    /// Holds each entry until [`Lab::decide_review`](crate::Lab::decide_review).
    pub(crate) login_review: bool,
    /// KoKo now and then drops a resize that arrives as the session starts.
    pub(crate) loses_first_resize: bool,
    /// Its platform's character set is GBK, so KoKo converts what is typed and what is shown.
    pub(crate) converted_to_gbk: bool,
    pub(crate) fault: Option<Fault>,
    /// It has the `sftp` protocol. `without_sftp` takes its folder out of the tree.
    pub(crate) sftp: bool,
    /// The folder to which SFTP paths are joined, `/tmp` by default. `~` is the account's home, and `${HOME}`,
    /// `${ACCOUNT}` and `${USER}` are filled in.
    pub(crate) sftp_root: String,
    /// The permission to write, rename and make folders and links, which `without_upload` withdraws.
    pub(crate) upload: bool,
    /// The permission to read files, which `without_download` withdraws.
    pub(crate) download: bool,
    /// The permission to remove files and folders, which `without_delete` withdraws.
    pub(crate) delete: bool,
    #[field(skip)]
    pub(crate) sftp_server: Vec<String>,
    #[field(skip)]
    pub(crate) accounts: Vec<Account>,
    #[field(skip)]
    pub(crate) protocols: Vec<String>,
    #[field(skip)]
    pub(crate) shell: Vec<String>,
    #[field(skip)]
    pub(crate) rc: String,
    #[field(skip)]
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    #[field(skip)]
    pub(crate) programs: Vec<(String, String)>,
    #[field(skip)]
    pub(crate) env: Vec<(String, String)>,
    #[field(skip)]
    pub(crate) simulation: Option<Arc<dyn Simulation>>,
}

impl Asset {
    /// A Linux host with bash, SFTP with every permission, and the one account `ops`.
    pub fn new(name: impl Into<String>, address: impl Into<String>) -> Self {
        let (name, address) = (name.into(), address.into());
        Self {
            hostname: derive_hostname(&name, &address),
            name,
            address,
            platform: "Linux".into(),
            organization: "Default".into(),
            accounts: vec!["ops".into()],
            protocols: vec!["ssh".into()],
            shell: vec!["bash".into()],
            sftp: true,
            sftp_root: "/tmp".into(),
            upload: true,
            download: true,
            delete: true,
            ..Self::default()
        }
    }

    /// Replaces the accounts. The bastion lists them sorted by name.
    pub fn accounts(mut self, accounts: impl IntoIterator<Item = impl Into<Account>>) -> Self {
        self.accounts = accounts.into_iter().map(Into::into).collect();
        self.accounts.sort_by(|a, b| a.name.cmp(&b.name));
        self
    }

    /// Replaces the protocols. Each leads to the same shell.
    pub fn protocols(mut self, protocols: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.protocols = protocols.into_iter().map(Into::into).collect();
        self
    }

    /// The login shell, such as `["zsh"]`, `["busybox", "ash"]` or `["ip", "netns", "exec", "NS", "bash"]`.
    pub fn shell(mut self, argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.shell = argv.into_iter().map(Into::into).collect();
        self
    }

    /// Stands in for the asset's shell. Such an asset has no SFTP, which would reach this machine's files.
    pub fn simulated(mut self, simulation: impl Simulation + 'static) -> Self {
        self.simulation = Some(Arc::new(simulation));
        self.without_sftp()
    }

    /// A program that serves SFTP on its standard input and output, for an asset whose files are not this machine's.
    /// It gets the account's user name in `USER`, as the shell does, and must end when its input closes.
    pub fn sftp_server(mut self, argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.sftp_server = argv.into_iter().map(Into::into).collect();
        self
    }

    /// Adds to the script that the shell runs at login, in the shell's own syntax.
    pub fn rc(mut self, script: impl Into<String>) -> Self {
        self.rc.push_str(&script.into());
        self.rc.push('\n');
        self
    }

    /// A file in the asset's home directory.
    pub fn file(mut self, relative_path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Self {
        self.files.push((relative_path.as_ref().into(), contents.as_ref().into()));
        self
    }

    /// A program that comes first on the asset's `PATH`. Without a `#!` line, `/bin/sh` runs it.
    pub fn program(mut self, name: impl Into<String>, script: impl Into<String>) -> Self {
        self.programs.push((name.into(), script.into()));
        self
    }

    /// An environment variable. `LANG` is `C.UTF-8` unless set; the asset's programs stay in front of a `PATH`.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub(crate) fn validate(&self) -> Result<(), LabError> {
        let refuse = |reason| Err(LabError::Asset { name: self.name.clone(), reason });
        if self.shell.is_empty() {
            return refuse("the shell's command line is empty".into());
        }
        if let Some((path, _)) = self.files.iter().find(|(path, _)| !stays_inside(path)) {
            return refuse(format!("file `{}` is not a relative path inside the home directory", path.display()));
        }
        if let Some((name, _)) = self.programs.iter().find(|(name, _)| name.contains('/') || !stays_inside(name)) {
            return refuse(format!("program `{name}` is not a plain file name"));
        }
        Ok(())
    }
}

fn stays_inside(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref();
    path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn derive_hostname(name: &str, address: &str) -> String {
    if name.is_ascii() && !name.is_empty() {
        name.replace(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '_'), "-")
    } else {
        format!("host-{}", address.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
    }
}
