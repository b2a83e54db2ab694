//! What Castellan's figures must reach, and whether they did.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    /// For a figure that cannot be below the target itself, so that any time spent computing would miss it.
    RoundedAtMost(f64),
    AtLeast(f64),
}

impl Target {
    fn is_met_by(self, figure: f64) -> bool {
        match self {
            Self::AtMost(limit) => figure <= limit,
            Self::RoundedAtMost(limit) => figure.round() <= limit,
            Self::AtLeast(limit) => figure >= limit,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::RoundedAtMost(limit) => write!(f, "at most {limit}, to the nearest whole number"),
            Self::AtLeast(limit) => write!(f, "at least {limit}"),
        }
    }
}

#[derive(Default)]
pub struct Verdicts {
    lines: Vec<String>,
    missed: usize,
}

impl Verdicts {
    pub fn check(&mut self, what: &str, figure: f64, target: Target) {
        let is_met = target.is_met_by(figure);
        self.missed += usize::from(!is_met);
        self.lines.push(format!("{}: {what}: {figure:.2} ({target})", if is_met { "met" } else { "MISSED" }));
    }

    /// Fails if a target was missed.
    pub fn conclude(self) {
        println!("Targets:");
        for line in &self.lines {
            println!("  {line}");
        }
        assert!(self.missed == 0, "{} of {} targets were missed", self.missed, self.lines.len());
    }
}
