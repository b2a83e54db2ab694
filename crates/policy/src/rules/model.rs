//! A program's rules in memory.

use crate::Risk;

pub(crate) type Text = &'static str;

/// A program, a verb, a form or a `when`.
#[derive(Debug, Default)]
pub(crate) struct Node {
    pub names: Vec<Text>,
    pub condition: Vec<Term>,
    pub outcome: Outcome,
    pub hint: Option<Text>,
    pub options: Vec<(Text, Arity)>,
    pub info: Vec<Text>,
    /// Where the vendor installs the program, besides the system's directories.
    pub directories: Vec<Text>,
    pub traits: Vec<Trait>,
    pub styles: Vec<Style>,
    pub prints: Option<Prints>,
    pub actions: Vec<Action>,
    pub verbs: Vec<Node>,
    pub forms: Vec<Node>,
    pub whens: Vec<Node>,
}

impl Node {
    pub fn run(&self) -> Option<Run> {
        self.actions.iter().find_map(|action| if let Action::Run(run) = action { Some(*run) } else { None })
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub risk: Risk,
    pub id: Option<Text>,
    pub reason: Text,
}

impl Default for Outcome {
    fn default() -> Self {
        Self { risk: Risk::Unknown, id: None, reason: "" }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arity {
    Flag,
    Value,
    Optional,
}

/// Switches that a node passes down to its verbs and forms. Each is a keyword of the rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Trait {
    Strict,
    Network,
    /// The program shows the names of files, and none of their contents.
    Names,
    Downloads,
    Saves,
    SwitchesUser,
}

/// How a program reads its arguments, as the words after `style` say. It is passed down too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Style {
    Words,
    Exact,
    Ordered,
    Bare,
    NoCase,
    DashVerbs,
    Help,
    Reparsed,
    /// No option is read after the last verb.
    Operands,
}

/// What is known about a command's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prints {
    Numbers,
    Names,
}

#[derive(Debug)]
pub(crate) enum Action {
    Run(Run),
    Text(Language, Vec<Source>),
    /// Runs code that cannot be read: the value of one of these options, else a file, else its input.
    Interprets(Vec<Text>),
    As(Text),
    Analyse(crate::classify::Analyser),
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Run {
    pub skip: usize,
    pub dashes: bool,
    pub joined: bool,
    pub env: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Language {
    Shell,
    Sql(crate::query::Dialect),
    Redis,
    Mongo,
}

#[derive(Debug)]
pub(crate) enum Source {
    Option(Vec<Text>),
    Operand(usize),
    Joined,
    EachFrom(usize),
    Stdin,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Position {
    Any,
    Index(usize),
    Last,
}

#[derive(Debug)]
pub(crate) struct Term {
    pub negated: bool,
    pub test: Test,
}

#[derive(Debug)]
pub(crate) enum Test {
    Option(Vec<Text>, Option<Patterns>),
    Only(Vec<Text>),
    /// Some operand stands for any number of words.
    Spread,
    /// The command runs in a shell that ends with its script.
    ChildShell,
    Count(std::cmp::Ordering, usize),
    Operand(Position, Patterns),
    /// The name under which the program was called.
    Program(Patterns),
    /// A word of the command that `run` starts.
    Word(Patterns),
}

#[derive(Debug)]
pub(crate) struct Patterns {
    /// Holds for a value that matches none.
    pub inverted: bool,
    pub any: Vec<Pattern>,
}

#[derive(Debug)]
pub(crate) enum Pattern {
    Glob(Text),
    Class(Class),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Class {
    Number,
    Device,
    System,
    Kept,
    Anything,
    Vital,
    Secret,
    Discard,
    Lifeline,
}
