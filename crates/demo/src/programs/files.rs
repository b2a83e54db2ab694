//! Programs that look at files, and make, move and remove them.

use super::{Call, Outcome, Program, not_simulated, program, verbatim};
use crate::disk::{DiskError, Entry, READ, ROOT, WRITE, file_name, resolve};
use crate::shop::{formatted_time, user_id, user_name};

pub const PROGRAMS: &[Program] = &[
    verbatim("test", test),
    verbatim("[", |call| if call.operands.pop().is_some_and(|last| last == "]") { test(call) } else { Ok(2) }),
    program("pwd", "", |call| call.say(call.path("."))),
    program("ls", "1 a d h l r t A L", list),
    program("stat", "c: L", stat),
    program("readlink", "f n", readlink),
    program("mkdir", "m: p", make_folder),
    program("touch", "", touch),
    program("tee", "a", tee),
    program("cp", "a f p", |call| transfer(call, false)),
    program("mv", "f", |call| transfer(call, true)),
    program("rm", "f r", remove),
    program("rmdir", "", |call| call.each_path(|disk, path, user| disk.remove(path, user).map(drop))),
    program("unlink", "", remove),
    program("chmod", "", change_mode),
    program("chown", "h", change_owner),
];

fn test(call: &mut Call<'_>) -> Outcome {
    let words = Vec::from_iter(call.operands.iter().map(String::as_str));
    let (is_negated, words) = words.strip_prefix(&["!"]).map_or((false, &words[..]), |words| (true, words));
    let (user, unknown) = (&call.shell.user, || not_simulated(format!("the test {}", words.join(" "))));
    let file = |path, holds: &dyn Fn(&Entry) -> bool| call.entry(path).is_ok_and(holds);
    let holds = match *words {
        [] => false,
        [text] | ["-n", text] => !text.is_empty(),
        ["-z", text] => text.is_empty(),
        ["-t", _] => true,
        ["-L" | "-h", _] => false,
        ["-e", path] => file(path, &|_| true),
        ["-f", path] => file(path, &|entry| !entry.is_folder),
        ["-d", path] => file(path, &|entry| entry.is_folder),
        ["-s", path] => file(path, &|entry| !entry.bytes.is_empty()),
        ["-r", path] => file(path, &|entry| entry.allows(user, READ)),
        ["-w", path] => file(path, &|entry| entry.allows(user, WRITE)),
        ["-x", path] => file(path, &|entry| entry.mode & 0o111 != 0),
        ["-O", path] => file(path, &|entry| entry.owner == *user),
        [left, "=" | "==", right] => left == right,
        [left, "!=", right] => left != right,
        [left, operator, right] => {
            let (left, right) = left.parse::<i64>().ok().zip(right.parse::<i64>().ok()).ok_or_else(unknown)?;
            match operator {
                "-eq" => left == right,
                "-ne" => left != right,
                "-lt" => left < right,
                "-le" => left <= right,
                "-gt" => left > right,
                "-ge" => left >= right,
                _ => return Err(unknown()),
            }
        }
        _ => return Err(unknown()),
    };
    Ok(i32::from(holds == is_negated))
}

fn permissions(entry: &Entry) -> String {
    let bits = "rwxrwxrwx".chars().zip((0..9).rev()).map(|(c, bit)| if (entry.mode >> bit) & 1 == 1 { c } else { '-' });
    std::iter::once(if entry.is_folder { 'd' } else { '-' }).chain(bits).collect()
}

fn list(call: &mut Call<'_>) -> Outcome {
    let (is_long, shows_hidden) = (call.has("l"), call.has("a") || call.has("A"));
    let row = |(name, entry): (&str, &Entry)| {
        let (owner, size, time) = (&entry.owner, entry.bytes.len(), formatted_time("%b %e %H:%M", entry.modified));
        if is_long {
            format!("{} 1 {owner} {owner} {size:5} {time} {name}", permissions(entry))
        } else {
            name.to_owned()
        }
    };
    for named in if call.operands.is_empty() { vec![".".to_owned()] } else { call.operands.clone() } {
        let rows = match call.entry(&named) {
            Ok(entry) if entry.is_folder && !call.has("d") => {
                let mut children = call.shop.machines[call.host].disk.children(&call.path(&named));
                if call.has("t") {
                    children.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.modified));
                }
                if call.has("r") {
                    children.reverse();
                }
                let shown = children.into_iter().filter(|(name, _)| shows_hidden || !name.starts_with('.'));
                (call.operands.len() > 1).then(|| format!("{named}:")).into_iter().chain(shown.map(row)).collect()
            }
            Ok(entry) => vec![row((&named, entry))],
            Err(error) => {
                call.complain(format_args!("cannot access '{named}': {error}"));
                continue;
            }
        };
        call.say_all(rows)?;
    }
    Ok(0)
}

fn stat(call: &mut Call<'_>) -> Outcome {
    let format = call.value("c").unwrap_or("%n: %F, %s bytes, %A, owned by %U, modified %y".to_owned());
    for named in call.operands.clone() {
        let entry = call.entry(&named).map_err(|error| format!("cannot stat '{named}': {error}"))?;
        let (mut line, mut characters) = (String::new(), format.chars());
        while let Some(c) = characters.next() {
            line += &match (c == '%').then(|| characters.next()).flatten() {
                None => c.to_string(),
                Some('n') => named.clone(),
                Some('s') => entry.bytes.len().to_string(),
                Some('a') => format!("{:o}", entry.mode),
                Some('A') => permissions(entry),
                Some('f') => format!("{:x}", entry.mode | if entry.is_folder { 0o040_000 } else { 0o100_000 }),
                Some('F') => (if entry.is_folder { "directory" } else { "regular file" }).to_owned(),
                Some('h') => "1".to_owned(),
                Some('u' | 'g') => user_id(&entry.owner).unwrap_or_default().to_string(),
                Some('U' | 'G') => entry.owner.clone(),
                Some('Y' | 'Z') => entry.modified.to_string(),
                Some('y' | 'z') => formatted_time("%F %T +0000", entry.modified),
                Some(other) => return Err(not_simulated(format!("the format %{other}"))),
            };
        }
        call.say(line)?;
    }
    Ok(0)
}

fn readlink(call: &mut Call<'_>) -> Outcome {
    let named = call.first_operand()?;
    if call.has("f") { call.say(call.path(&named)) } else { Ok(1) }
}

fn mode(text: &str) -> Result<u32, String> {
    u32::from_str_radix(text, 8)
        .ok()
        .filter(|mode| *mode <= 0o7777)
        .ok_or_else(|| not_simulated("modes other than octal"))
}

fn make_folder(call: &mut Call<'_>) -> Outcome {
    let (mode, with_parents, now) = (mode(&call.value("m").unwrap_or("755".to_owned()))?, call.has("p"), call.now);
    call.each_path(|disk, path, user| {
        let ends = path.match_indices('/').map(|(at, _)| at).filter(|at| with_parents && *at > 0);
        ends.chain([path.len()]).try_for_each(|end| {
            match disk.create(&path[..end], Entry { mode, ..Entry::folder(user, now) }) {
                Err(DiskError::Exists) if with_parents => Ok(()),
                other => other,
            }
        })
    })
}

fn touch(call: &mut Call<'_>) -> Outcome {
    let now = call.now;
    call.each_path(|disk, path, user| disk.append(path, user, now, &[]))
}

fn tee(call: &mut Call<'_>) -> Outcome {
    let (bytes, appends, now) = (call.input.take(), call.has("a"), call.now);
    call.print(&bytes)?;
    call.each_path(
        |disk, path, user| {
            if appends { disk.append(path, user, now, &bytes) } else { disk.write(path, user, now, &bytes) }
        },
    )
}

/// `cp` and `mv`, of files.
fn transfer(call: &mut Call<'_>, moves: bool) -> Outcome {
    let target = call.operands.pop().filter(|_| !call.operands.is_empty()).ok_or("missing operand")?;
    let (is_folder, target, now) =
        (call.entry(&target).is_ok_and(|entry| entry.is_folder), call.path(&target), call.now);
    call.each_path(|disk, path, user| {
        let target = if is_folder { resolve(&target, file_name(path)) } else { target.clone() };
        if moves {
            return disk.rename(path, &target, user);
        }
        let bytes = disk.read(path, user)?.to_vec();
        disk.write(&target, user, now, &bytes)
    })
}

fn remove(call: &mut Call<'_>) -> Outcome {
    let (is_forced, is_recursive) = (call.has("f"), call.has("r"));
    call.each_path(|disk, path, user| match disk.get(path) {
        Err(DiskError::Missing) if is_forced => Ok(()),
        Ok(entry) if entry.is_folder && (!is_recursive || path == "/") => Err(DiskError::IsFolder),
        _ => {
            let below = Vec::from_iter(disk.below(path).into_iter().rev().map(|(name, _)| resolve(path, name)));
            below.iter().map(String::as_str).chain([path]).try_for_each(|path| disk.remove(path, user).map(drop))
        }
    })
}

fn change_mode(call: &mut Call<'_>) -> Outcome {
    let mode = mode(&call.first_operand()?)?;
    call.each_path(|disk, path, user| disk.owned(path, user).map(|entry| entry.mode = mode))
}

fn change_owner(call: &mut Call<'_>) -> Outcome {
    let named = call.first_operand()?;
    let owner = user_name(named.split(':').next().unwrap_or_default()).ok_or(format!("invalid user: {named}"))?;
    call.each_path(|disk, path, user| match user == ROOT || user == owner {
        true => disk.owned(path, user).map(|entry| entry.owner = owner.to_owned()),
        false => Err(DiskError::Denied),
    })
}
