//! No module of this crate imports one that imports it back, directly or through others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Module = Vec<String>;

/// Each module's source, without its tests.
fn read_modules(folder: &Path, parent: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module =
            if name == "mod" || name == "lib" { parent.clone() } else { [&parent[..], &[name.to_owned()]].concat() };
        if name == "tests" {
            continue;
        } else if path.is_dir() {
            read_modules(&path, &module, sources);
        } else {
            let source = std::fs::read_to_string(&path).unwrap();
            let code =
                source.split("\nmod tests {").next().unwrap().lines().filter(|line| !line.trim().starts_with("//"));
            sources.insert(module, code.collect::<Vec<_>>().join("\n"));
        }
    }
}

/// The modules that its `crate::` and `super::` paths lead into, and its own children.
fn imports(module: &Module, sources: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let is_child = |other: &&Module| other.len() == module.len() + 1 && other.starts_with(module);
    let mut imported: BTreeSet<Module> = sources.keys().filter(is_child).cloned().collect();
    for path in sources[module].split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':') {
        let mut target = match path.split_once("::") {
            Some(("crate", _)) => Vec::new(),
            Some(("super", _)) => module[..module.len() - 1].to_vec(),
            _ => continue,
        };
        target.extend(path.split("::").skip(1).map(str::to_owned));
        while !sources.contains_key(&target) {
            target.pop();
        }
        imported.insert(target);
    }
    imported
}

#[test]
fn no_module_imports_one_that_imports_it_back() {
    let mut sources = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Vec::new(), &mut sources);
    let mut left: BTreeMap<_, _> = sources.keys().map(|module| (module.clone(), imports(module, &sources))).collect();
    assert!(left[&vec!["root".to_owned()]].contains(&vec!["conversation".to_owned()]));
    // Modules whose imports have all been removed are removed in turn. Only a cycle, and what imports it, stays.
    while let Some(leaf) = left.iter().find(|(_, imported)| imported.iter().all(|other| !left.contains_key(other))) {
        left.remove(&leaf.0.clone());
    }
    assert!(left.is_empty(), "these are in a cycle or import one: {:?}", left.keys());
}
