//! What goes wrong, and a server in which actors can be made to panic.
//!
//! The shipped program has no way to ask for a panic. So this test's own executable is started again, runs the same
//! library as the server, and injects one at each SIGUSR1, or into Root at SIGUSR2.

use std::cell::{Cell, RefCell};

use castellan_lab::{CutOff, Direction, Lab};
use castellan_mcp::config::Flags;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::Plan;
use crate::support::Home;

const ROLE: &str = "CASTELLAN_SOAK_IS_SERVER";
const TEST: &str = "soak::the_promises_hold_while_actors_panic_too";
/// A fault comes about once in this many calls of each conversation.
const CALLS_BETWEEN_FAULTS: u64 = 8;

pub fn is_the_server() -> bool {
    std::env::var_os(ROLE).is_some()
}

pub fn panicking_server(home: &Home, plan: &Plan) -> Command {
    let (shipped, mut command) = (home.command(&[]), Command::new(std::env::current_exe().unwrap()));
    command.args(["--exact", TEST, "--nocapture"]).current_dir(home.path("")).kill_on_drop(true).env_clear();
    command.envs(shipped.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env(ROLE, "1").env("CASTELLAN_SOAK_SEED", plan.seed.to_string());
    command
}

pub async fn serve_and_panic_when_signalled() {
    let mut signals = signal(SignalKind::user_defined1()).unwrap();
    let mut root_signals = signal(SignalKind::user_defined2()).unwrap();
    let mut random = StdRng::seed_from_u64(Plan::from_environment().seed);
    let mut flags = Flags::default();
    flags.http.http = Some(([127, 0, 0, 1], 0).into());
    let serving = flags.serve(|core| {
        let (core, for_root) = (core.clone(), core.clone());
        tokio::spawn(async move {
            root_signals.recv().await;
            for_root.inject_root_panic();
        });
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                core.inject_panic(|actors| random.random_range(0..actors));
            }
        });
    });
    if let Err(error) = serving.await {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

pub struct Saboteur {
    random: RefCell<StdRng>,
    /// The server, if it takes the signal.
    panics_in: Option<Pid>,
    conversations: u64,
    faults: Cell<u64>,
    /// A cut that has been arranged for some bytes later has not happened yet.
    cut_is_pending: Cell<bool>,
}

impl Saboteur {
    pub fn new(plan: &Plan, panics_in: Option<u32>) -> Self {
        Self {
            random: StdRng::seed_from_u64(!plan.seed).into(),
            panics_in: panics_in.and_then(|pid| Pid::from_raw(pid as i32)),
            conversations: plan.conversations,
            faults: Cell::new(0),
            cut_is_pending: Cell::new(false),
        }
    }

    /// Rises with every fault, and also when a cut that was arranged is known to be over.
    pub fn moment(&self) -> u64 {
        self.faults.get()
    }

    pub fn has_struck_since(&self, moment: u64) -> bool {
        self.faults.get() > moment || self.cut_is_pending.get()
    }

    pub fn before_a_call(&self, lab: &Lab) {
        let mut random = self.random.borrow_mut();
        if self.cut_is_pending.get() && random.random_range(0..self.conversations) == 0 {
            self.stand_down(lab);
        }
        if random.random_range(0..CALLS_BETWEEN_FAULTS * self.conversations) != 0 {
            return;
        }
        self.faults.update(|faults| faults + 1);
        match (random.random_range(0..10), self.panics_in) {
            (0..6, Some(server)) => kill_process(server, Signal::USR1).unwrap(),
            (0 | 6, _) => lab.cut_off(CutOff::Admin),
            (1..4 | 7, _) => lab.drop_links(),
            _ => {
                let direction = if random.random() { Direction::ToBastion } else { Direction::ToClient };
                lab.drop_link_after(direction, random.random_range(0..2_000));
                self.cut_is_pending.set(true);
            }
        }
    }

    pub fn stand_down(&self, lab: &Lab) {
        if self.cut_is_pending.take() {
            lab.keep_links();
            self.faults.update(|faults| faults + 1);
        }
    }
}
