//! Evaluates the conditions of `when` and `form` against a call.

use super::arg::{Arg, Spread, Truth};
use super::call::Call;
use super::paths;
use crate::rules::model::{Pattern, Patterns, Position, Style, Term, Test, Trait};

impl Call<'_> {
    /// `raises` says that the condition holding makes the verdict worse, which decides how doubt is counted.
    pub(super) fn satisfies(&self, condition: &[Term], raises: bool, directory: &str) -> Truth {
        let mut all = Truth::Yes;
        for term in condition {
            all = all.min(self.test(&term.test, raises != term.negated, directory).negated_if(term.negated));
            if all == Truth::No {
                break;
            }
        }
        all
    }

    fn test(&self, test: &Test, suspicious: bool, directory: &str) -> Truth {
        let hidden = Truth::of(false, self.hidden_options);
        match test {
            Test::Option(names, patterns) => {
                let present = self.options.iter().filter(|option| self.is_one_of(option, names, suspicious));
                let holds = present.map(|option| match (patterns, &option.value) {
                    (None, _) => Truth::Yes,
                    (Some(patterns), Some(value)) => self.fits(value, patterns, directory),
                    (Some(patterns), None) => self.fits(&Arg::default(), patterns, directory),
                });
                Truth::any(holds).max(hidden)
            }
            Test::Only(names) => {
                let other = self.options.iter().any(|option| !option.doubtful && !self.is_one_of(option, names, false));
                Truth::of(other, self.hidden_options).negated_if(true)
            }
            Test::Spread => Truth::of(self.operands.iter().any(|arg| arg.spread != Spread::One), false),
            Test::ChildShell => Truth::of(self.in_child_shell, false),
            Test::Count(order, count) => {
                let least =
                    self.operands.iter().copied().chain(self.inner).filter(|arg| arg.spread == Spread::One).count();
                let most = if least == self.operands.len() + self.inner.len() { least } else { usize::MAX };
                let holds = |operands: usize| operands.cmp(count) == *order;
                Truth::of(
                    holds(least) && holds(most),
                    holds(least) || holds(most) || holds((*count).clamp(least, most)),
                )
            }
            Test::Program(patterns) => self.fits(&Arg::new(self.tool), patterns, directory),
            Test::Word(patterns) => Truth::any(self.inner.iter().map(|arg| self.fits(arg, patterns, directory))),
            Test::Operand(position, patterns) => {
                let fits = |arg: &Arg| self.fits(arg, patterns, directory);
                let spreads = |args: &[&Arg]| args.iter().any(|arg| arg.spread != Spread::One);
                match *position {
                    Position::Any => Truth::any(self.operands.iter().map(|arg| fits(arg))),
                    Position::Last => self.operands.last().map_or(Truth::No, |arg| fits(arg)),
                    Position::Index(index) if spreads(&self.operands[..index.min(self.operands.len())]) => Truth::Maybe,
                    Position::Index(index) => self.operands.get(index).map_or(Truth::No, |arg| fits(arg)),
                }
            }
        }
    }

    fn fits(&self, arg: &Arg, patterns: &Patterns, directory: &str) -> Truth {
        // A URL's `?` is a glob that matches no file.
        let is_url = arg.glob && self.has(Trait::Network) && arg.prefix().contains('/') && !arg.has_holes();
        let arg = if is_url { &Arg::new(arg.text.as_str()) } else { arg };
        let each = patterns.any.iter().map(|pattern| match pattern {
            Pattern::Glob(pattern) => arg.matches(pattern, self.has_style(Style::NoCase)),
            Pattern::Class(class) => paths::in_class(*class, arg, directory),
        });
        Truth::any(each).negated_if(patterns.inverted)
    }
}
