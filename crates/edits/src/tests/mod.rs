mod examples;
mod properties;

use castellan_policy::redact::Redactor;

use castellan_policy::files::Piece;

fn redactor() -> Redactor {
    Redactor::new(["first line\nsecond line".to_owned()])
}

fn rebuilt(before: &[u8], pieces: &[Piece]) -> Vec<u8> {
    let bytes = pieces.iter().map(|piece| match piece {
        Piece::Keep(range) => &before[range.clone()],
        Piece::Insert(bytes) => bytes,
    });
    bytes.collect::<Vec<_>>().concat()
}

/// What a recipe types, once it has been seen to build `after`.
#[track_caller]
fn typed(before: &[u8], after: &[u8]) -> Vec<String> {
    let pieces = crate::recipe(before, after, &redactor());
    assert!(rebuilt(before, &pieces) == after);
    let inserts = pieces.iter().filter_map(|piece| if let Piece::Insert(bytes) = piece { Some(bytes) } else { None });
    inserts.map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
}
