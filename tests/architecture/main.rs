//! The shape of the source tree is the one that `docs/architecture.md` describes.

mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use tree::{ModulePath, Tree};

/// The modules in the first column of the page's table, from the top down.
fn layers() -> Vec<String> {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let table = page.split_once("| Module |").unwrap().1.split_once("\n\n").unwrap().0;
    table
        .lines()
        .filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0.into()))
        .collect()
}

/// Describes each import that is not `allowed`, from the top-level modules of its two ends.
fn forbidden(tree: &Tree, allowed: impl Fn(&ModulePath, &str) -> bool) -> Vec<String> {
    let imports = tree.imports().into_iter().filter(|(from, _)| !from.is_empty());
    let pairs = imports.flat_map(|(from, all)| all.into_iter().map(move |to| (from.clone(), to)));
    let wrong = pairs.filter(|(from, to)| to.first().is_some_and(|top| !allowed(from, top)));
    wrong.map(|(from, to)| format!("{} imports {}", from.join("::"), to.join("::"))).collect()
}

#[test]
fn a_module_imports_only_from_those_above_it_in_the_table() {
    let (tree, layers) = (Tree::read(), layers());
    assert_eq!(BTreeSet::from_iter(layers.clone()), tree.top_modules());
    let rank = |name: &str| layers.iter().position(|layer| layer == name);
    let wrong = forbidden(&tree, |from, to| rank(to) <= rank(&from[0]));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = Tree::read().imports();
    assert!(
        imports.values().map(BTreeSet::len).sum::<usize>() > 500,
        "imports are not being found"
    );
    let reachable = |start| {
        let (mut seen, mut next): (_, Vec<&ModulePath>) = (BTreeSet::new(), vec![start]);
        while let Some(file) = next.pop() {
            next.extend(imports[file].iter().filter(|&import| seen.insert(import)));
        }
        seen
    };
    let reach = BTreeMap::from_iter(imports.keys().map(|file| (file, reachable(file))));
    let circle = |file| {
        Vec::from_iter(
            reach[file]
                .iter()
                .filter(|other| reach[**other].contains(file))
                .map(|it| it.join("::")),
        )
    };
    let circles =
        BTreeSet::from_iter(imports.keys().map(circle).filter(|circle| !circle.is_empty()));
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn no_two_types_share_a_name() {
    let mut types = Tree::read().types();
    assert!(types.contains_key("Engine"));
    types.retain(|_, files| files.len() > 1);
    assert!(types.is_empty(), "{types:#?}");
}

#[test]
fn the_commands_and_the_server_use_the_engine_only_as_any_program_can() {
    const USERS: [&str; 5] = ["cli", "server", "job", "corpus", "eval"];
    const INSIDE: [&str; 7] =
        ["features", "batch", "acoustic", "search", "cuda", "pipeline", "device"];
    // The first two report on the devices themselves, and the third predicts a server's endpoints.
    const EXCEPTIONS: [&str; 3] = ["cli::doctor", "cli::model", "cli::bench::player"];
    let tree = Tree::read();
    let wrong = forbidden(&tree, |from, to| {
        !USERS.contains(&&from[0][..])
            || !INSIDE.contains(&to)
            || EXCEPTIONS.contains(&&from.join("::")[..])
    });
    assert!(wrong.is_empty(), "{wrong:#?}");
    // The one method is how the engine wraps a state machine, which nothing else can make.
    assert_eq!(tree.crate_only_methods(&["Engine", "Stream", "AsyncStream"]), ["Stream::new"]);
}
