use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn compile(budget: Value) -> Result<CompiledBudget, BudgetError> {
    serde_json::from_value::<Budget>(budget).unwrap().compile()
}

fn excerpt_in_pieces(mut text: &str, budget: Option<CompiledBudget>, step: usize) -> Excerpt {
    let mut excerpter = Excerpter::new(budget);
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(step));
        excerpter.push(piece);
        text = rest;
    }
    excerpter.excerpt()
}

fn excerpt(text: &str, budget: Value) -> Excerpt {
    excerpt_in_pieces(text, Some(compile(budget).unwrap()), 4099)
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|number| format!("line {number}\n")).collect()
}

#[test]
fn output_that_fits_is_untouched() {
    let text = "中".repeat(INLINE_CHARS);
    let expected = Excerpt { text: text.clone(), total_chars: 16_000, total_lines: 1, ..Excerpt::default() };
    assert_eq!(excerpt_in_pieces(&text, None, 1000), expected);
    assert!(excerpt_in_pieces(&(text + "x"), None, 1000).truncated);
    assert_eq!(Excerpter::new(None).excerpt(), Excerpt::default());
}

#[test]
fn long_output_keeps_whole_lines_at_both_ends() {
    let clipped = clip(&numbered(100), 90);
    assert_eq!(clipped.text, "line 1\nline 2\nline 3\n[... 754 characters, 95 lines omitted ...]\nline 99\nline 100\n");
    assert_eq!((clipped.total_chars, clipped.total_lines, clipped.omitted_chars), (792, 100, 754));
    assert_eq!(clip("abcdef", 3).text, "abc");
}

#[test]
fn filters_count_every_gap() {
    for (budget, mode, kept, text) in [
        (json!({"keep": {"mode": "head", "n": 1}}), "head", 1, "line 1\n[... 19 lines omitted ...]\n"),
        (json!({"keep": {"mode": "tail", "n": 1}}), "tail", 1, "[... 19 lines omitted ...]\nline 20\n"),
        (json!({"grep": {"pattern": "absent"}}), "grep", 0, "[... 20 lines omitted ...]\n"),
        (
            json!({"grep": {"pattern": " [35]$", "context": 1}}),
            "grep",
            5,
            "[... 1 line omitted ...]\nline 2\nline 3\nline 4\nline 5\nline 6\n[... 14 lines omitted ...]\n",
        ),
        (
            json!({"grep": {"pattern": "^line 1"}, "keep": {"mode": "head_tail", "head": 1, "tail": 1}}),
            "grep+head_tail",
            2,
            "line 1\n[... 17 lines omitted ...]\nline 19\n[... 1 line omitted ...]\n",
        ),
    ] {
        let result = excerpt(&numbered(20), budget);
        assert_eq!(result.text, text);
        let BudgetReport { mode: reported, lines_total, lines_kept, lines_matched, .. } =
            result.budget.clone().unwrap();
        assert_eq!((&*reported, lines_total, lines_kept), (mode, 20, kept));
        assert_eq!(lines_matched.is_some(), mode.starts_with("grep"));
    }
}

#[test]
fn max_chars_raises_the_limit_only_so_far() {
    let text = numbered(50_000);
    for (budget, limit) in [
        (json!({}), INLINE_CHARS),
        (json!({"grep": {"pattern": "line"}}), INLINE_CHARS),
        (json!({"max_chars": 100_000, "keep": {"mode": "tail", "n": u32::MAX}}), 100_000),
        (json!({"max_chars": u32::MAX}), MAX_READ_CHARS),
    ] {
        let shown = excerpt(&text, budget).text;
        assert!((limit - 500..=limit).contains(&shown.len()), "{} of {limit}", shown.len());
        assert!(shown.ends_with("line 50000\n"));
    }
}

#[test]
fn shows_the_match_inside_a_huge_line() {
    let text = format!("{}\n{}needle{}\nlast", "c".repeat(50_000), "中".repeat(300_000), "b".repeat(900_000));
    let result = excerpt(&text, json!({"grep": {"pattern": "needle", "context": 1}}));
    assert!(result.text.contains(&format!("\n[... 299900 characters omitted ...]{}needlebbb", "中".repeat(100))));
    assert!(result.text.starts_with("ccc") && result.text.ends_with("omitted ...]\nlast"));
    for anchored in ["^b", "中$"] {
        assert_eq!(excerpt(&text, json!({"grep": {"pattern": anchored}})).budget.unwrap().lines_kept, 0);
    }
}

#[test]
fn blind_spot_a_match_longer_than_the_window() {
    let text = format!("a{}z", "-".repeat(200_000));
    assert_eq!(excerpt(&text, json!({"grep": {"pattern": "a-*z"}})).budget.unwrap().lines_kept, 0);
}

#[test]
fn an_excerpt_mid_stream_does_not_end_the_line() {
    let mut excerpter = Excerpter::new(Some(compile(json!({"grep": {"pattern": "ab"}})).unwrap()));
    excerpter.push("a");
    assert_eq!(excerpter.excerpt().text, "[... 1 line omitted ...]\n");
    excerpter.push("b");
    assert_eq!(excerpter.excerpt().text, "ab");
}

#[test]
fn bad_budgets_name_the_cause() {
    for (budget, cause) in [
        (json!({"grep": {"pattern": "("}}), "unclosed group"),
        (json!({"grep": {"pattern": "(\\w{100}){100}"}}), "once compiled"),
        (json!({"grep": {"pattern": "a".repeat(5000)}}), "longer than 4096"),
        (json!({"keep": {"mode": "tail"}}), "needs n"),
        (json!({"keep": {"mode": "head_tail", "head": 1}}), "needs head and tail"),
        (json!({"max_chars": 0}), "at least 1"),
    ] {
        let message = compile(budget).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(serde_json::from_value::<Budget>(json!({"maxChars": 5})).is_err());
}

fn budgets() -> impl Strategy<Value = Value> {
    let grep = prop::option::of((prop::sample::select(vec!["x", "^a", "中$", "^$"]), 0..3usize));
    let mode = prop::sample::select(vec!["all", "head", "tail", "head_tail"]);
    (grep, mode, 0..12usize, 0..12usize).prop_map(|(grep, mode, head, tail)| {
        let grep = grep.map(|(pattern, context)| json!({"pattern": pattern, "context": context}));
        json!({"grep": grep, "keep": {"mode": mode, "head": head, "tail": tail}})
    })
}

/// The lines that `budget` selects, worked out with the whole text at hand.
fn select(text: &str, budget: &CompiledBudget) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let matches = |line: &&str| {
        budget.pattern.as_ref().is_none_or(|regex| regex.find(line.trim_end_matches('\n').into()).is_some())
    };
    let is_near =
        |at: &usize| lines.iter().take(at + budget.context + 1).skip(at.saturating_sub(budget.context)).any(matches);
    let found: Vec<usize> = (0..lines.len()).filter(is_near).collect();
    let kept = found.iter().enumerate().filter(|(rank, _)| *rank < budget.head || found.len() - rank <= budget.tail);
    kept.map(|(_, &at)| lines[at]).collect()
}

proptest! {
    #[test]
    fn selects_like_a_filter_that_sees_everything(text in "[ax中\n\n]{0,200}", budget in budgets(), step in 1..30usize) {
        let budget = compile(budget).unwrap();
        let expected = select(&text, &budget);
        let result = excerpt_in_pieces(&text, Some(budget), step);
        let (gaps, kept): (Vec<&str>, Vec<&str>) = result.text.split_inclusive('\n').partition(|l| l.starts_with('['));
        prop_assert_eq!(kept.concat(), expected.as_str());
        prop_assert_eq!(result.total_chars - result.omitted_chars, expected.chars().count() as u64);
        let omitted: usize = gaps.iter().map(|gap| gap.split(' ').nth(1).unwrap().parse::<usize>().unwrap()).sum();
        prop_assert_eq!((kept.len() + omitted) as u64, result.total_lines);
    }

    #[test]
    fn fits_and_counts_exactly_however_it_is_cut(
        runs in prop::collection::vec(("[ax中\n]", prop_oneof![20 => 1..4usize, 8 => 1..400usize, 1 => 1..90_000usize]), 0..25),
        mut budget in budgets(),
        max_chars in 1..1500usize,
        step in 1..5000usize,
    ) {
        let text: String = runs.iter().map(|(unit, count)| unit.repeat(if unit == "\n" { count % 50 } else { *count })).collect();
        budget["max_chars"] = json!(max_chars);
        let budget = Some(compile(budget).unwrap());
        let result = excerpt_in_pieces(&text, budget.clone(), step);
        prop_assert!(result.text.chars().count() <= max_chars);
        prop_assert_eq!(result.total_chars, text.chars().count() as u64);
        prop_assert_eq!(result.total_lines, text.lines().count() as u64);
        prop_assert_eq!(result, excerpt_in_pieces(&text, budget, usize::MAX));
    }
}
