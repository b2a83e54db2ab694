//! Paths of a Linux host, as text.

/// With `.` and `..` taken by their spelling, which is right only if the path holds no symbolic link.
pub fn components(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop();
            }
            part => parts.push(part),
        }
    }
    parts
}
