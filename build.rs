//! Builds the console's page from its lockfile, in a copy under `OUT_DIR`, and lists the result for embedding.
//!
//! Whatever goes wrong here, the server still builds: it then knows why it has no page.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

const SOURCE: &str = "console-ui";
/// Never inputs of the build.
const IGNORED: [&str; 3] = ["node_modules", "dist", "tests"];
const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    println!("cargo::rerun-if-changed=build.rs");
    reserve_stack();
    let (files, missing) = match build_page(&out.join(SOURCE)) {
        Ok(files) => (files, None),
        Err(error) => {
            let reason = error.to_string();
            reason.lines().for_each(|line| println!("cargo::warning=no console page: {line}"));
            (Vec::new(), reason.lines().next().map(str::to_owned))
        }
    };
    let mut code = format!("pub const MISSING: Option<&str> = {missing:?};\nconst FILES: &[(&str, &[u8])] = &[\n");
    for (name, path) in files {
        let _ = writeln!(code, "    ({name:?}, include_bytes!({path:?})),");
    }
    fs::write(out.join("page.rs"), code + "];\n")
}

/// The runtime runs on the main thread, which gets 8 MiB elsewhere and as little as 1 MiB on Windows.
fn reserve_stack() {
    let target = env::var("TARGET").unwrap_or_default();
    if target.contains("-windows-") {
        let option = if target.ends_with("-msvc") { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={option}{}", 8 << 20);
    }
}

fn build_page(copy: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let inputs = entries(Path::new(SOURCE))?;
    // Cargo walks a watched folder whole, and the page's own has `node_modules` in it.
    inputs.iter().for_each(|input| println!("cargo::rerun-if-changed={}", input.display()));
    let Ok(lockfile) = fs::read(Path::new(SOURCE).join("package-lock.json")) else {
        println!("cargo::rerun-if-changed={SOURCE}");
        return Err(io::Error::other(format!("{SOURCE}/package-lock.json is not in the source")));
    };

    fs::create_dir_all(copy)?;
    for stale in entries(copy)?.into_iter().chain(Some(copy.join("dist")).filter(|dist| dist.exists())) {
        if stale.is_dir() { fs::remove_dir_all(stale) } else { fs::remove_file(stale) }?;
    }
    for input in &inputs {
        copy_all(input, &copy.join(input.file_name().unwrap_or_default()))?;
    }
    let installed = copy.join("node_modules/.installed-from");
    if fs::read(&installed).ok().as_ref() != Some(&lockfile) {
        npm(copy, &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"])?;
        fs::write(installed, lockfile)?;
    }
    npm(copy, &["run", "build"])?;

    let mut files = Vec::new();
    list(&copy.join("dist"), "", &mut files)?;
    match files.iter().any(|(name, _)| name == "/index.html") {
        true => Ok(files),
        false => Err(io::Error::other("`npm run build` made no index.html")),
    }
}

fn npm(directory: &Path, arguments: &[&str]) -> io::Result<()> {
    let problem = match Command::new(NPM).args(arguments).current_dir(directory).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => {
            let printed = String::from_utf8_lossy(&output.stderr);
            let ending: Vec<&str> = printed.lines().take(20).collect();
            format!("`npm {}` failed ({})\n{}", arguments[0], output.status, ending.join("\n"))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            watch_for_npm();
            return Err(io::Error::other("npm was not found"));
        }
        Err(error) => format!("npm could not be run: {error}"),
    };
    // The cause lies outside the source, so the next build tries again: a missing file always counts as changed.
    println!("cargo::rerun-if-changed={}", directory.join("never-made").display());
    Err(io::Error::other(problem))
}

/// Builds again once npm may have been installed, rather than every time.
fn watch_for_npm() {
    println!("cargo::rerun-if-env-changed=PATH");
    let path = env::var_os("PATH").unwrap_or_default();
    for directory in env::split_paths(&path).filter(|directory| directory.is_absolute() && directory.is_dir()) {
        println!("cargo::rerun-if-changed={}", directory.display());
    }
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| !IGNORED.iter().any(|name| path.ends_with(name))).collect())
}

fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        // Not `fs::copy`, which would keep the read-only mode of a vendored source.
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?
        .try_for_each(|entry| entry.and_then(|entry| copy_all(&entry.path(), &to.join(entry.file_name()))))
}

fn list(path: &Path, name: &str, files: &mut Vec<(String, PathBuf)>) -> io::Result<()> {
    if !path.is_dir() {
        files.push((name.to_owned(), path.to_owned()));
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    children.sort_by_key(fs::DirEntry::file_name);
    children.iter().try_for_each(|child| list(&child.path(), &format!("{name}/{}", child.file_name().display()), files))
}
