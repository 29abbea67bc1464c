//! The library's source files, parsed, without their tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, ItemImpl, ItemUse, Type, UseTree, Visibility};

/// The names from the crate's root to a file's module, or the segments of any other path.
pub type ModulePath = Vec<String>;

pub struct Tree(BTreeMap<ModulePath, SourceFile>);

#[derive(Default)]
struct SourceFile {
    items: Vec<Item>,
    /// What each imported or re-exported name stands for.
    names: BTreeMap<String, ModulePath>,
    globs: Vec<ModulePath>,
    /// The paths that it imports or that its code names. A re-export alone is not a use.
    uses: BTreeSet<ModulePath>,
}

impl Tree {
    pub fn read() -> Self {
        let (mut files, mut unread) = (BTreeMap::new(), vec![ModulePath::new()]);
        while let Some(module) = unread.pop() {
            let stem = if module.is_empty() {
                "src/lib".into()
            } else {
                format!("src/{}", module.join("/"))
            };
            let text = fs::read_to_string(format!("{stem}.rs"))
                .or_else(|_| fs::read_to_string(format!("{stem}/mod.rs")));
            let mut items = syn::parse_file(&text.unwrap()).unwrap().items;
            items.retain(|item| !is_for_tests(item));
            for item in &items {
                if let Item::Mod(child) = item
                    && child.content.is_none()
                {
                    unread.push([&module[..], &[child.ident.to_string()]].concat());
                }
            }
            let mut file = SourceFile::default();
            items.iter().for_each(|item| file.visit_item(item));
            files.insert(module, SourceFile { items, ..file });
        }
        Self(files)
    }

    pub fn top_modules(&self) -> BTreeSet<String> {
        self.0.keys().filter_map(|module| module.first().cloned()).collect()
    }

    /// For each file, the other files that define what it uses, through any re-exports.
    pub fn imports(&self) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
        let of = |(module, file): (&ModulePath, &SourceFile)| {
            let definers = file.uses.iter().filter_map(|path| self.definer(module, path));
            (module.clone(), definers.filter(|definer| definer != module).collect())
        };
        self.0.iter().map(of).collect()
    }

    /// The files that define a struct, an enum, a trait or an alias of each name.
    pub fn types(&self) -> BTreeMap<String, Vec<String>> {
        let mut types = BTreeMap::<_, Vec<_>>::new();
        for (module, file) in &self.0 {
            for name in file.items.iter().filter_map(type_name) {
                types.entry(name).or_default().push(module.join("::"));
            }
        }
        types
    }

    /// The methods of these types that are `pub(crate)`.
    pub fn crate_only_methods(&self, types: &[&str]) -> Vec<String> {
        let mut found = Vec::new();
        for item in self.0.values().flat_map(|file| &file.items) {
            let Item::Impl(ItemImpl { self_ty, items, .. }) = item else { continue };
            let Type::Path(owner) = &**self_ty else { continue };
            let Some(owner) = types.iter().find(|name| owner.path.is_ident(name)) else { continue };
            for item in items {
                if let ImplItem::Fn(method) = item
                    && matches!(&method.vis, Visibility::Restricted(to) if to.path.is_ident("crate"))
                {
                    found.push(format!("{owner}::{}", method.sig.ident));
                }
            }
        }
        found
    }

    /// Whether a path in a `use` of `module` leads into this crate.
    fn is_own(&self, module: &[String], path: &[String]) -> bool {
        matches!(&path[0][..], "crate" | "super" | "self")
            || path.len() > 1 && self.0.contains_key(&[module, &path[..1]].concat())
    }

    /// The file that defines what `path` names in `module`. It is `None` for a module itself, a local
    /// variable, or an item of another crate.
    fn definer(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let (first, rest) = path.split_first()?;
        let (file, child) = (&self.0[module], [module, std::slice::from_ref(first)].concat());
        match &first[..] {
            "crate" => self.definer(&[], rest),
            "super" => self.definer(module.split_last()?.1, rest),
            "self" => self.definer(module, rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.definer(&child, rest),
            _ if file.items.iter().any(|item| item_name(item).as_ref() == Some(first)) => {
                Some(module.into())
            }
            _ => {
                let named = file.names.get(first).map(|target| [target, rest].concat());
                let by_glob = file.globs.iter().map(|glob| [glob, path].concat());
                let mut candidates = named.into_iter().chain(by_glob);
                candidates
                    .find_map(|it| self.is_own(module, &it).then(|| self.definer(module, &it))?)
            }
        }
    }
}

impl SourceFile {
    fn add_use(&mut self, mut path: ModulePath, tree: &UseTree, is_import: bool) {
        let (name, last) = match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_use(path, &inner.tree, is_import);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(path.clone(), tree, is_import));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(own) if own.ident == "self" => (path[path.len() - 1].clone(), None),
            UseTree::Name(own) => (own.ident.to_string(), Some(own.ident.to_string())),
            UseTree::Rename(own) => (own.rename.to_string(), Some(own.ident.to_string())),
        };
        path.extend(last);
        self.uses.extend(is_import.then(|| path.clone()));
        self.names.insert(name, path);
    }
}

impl Visit<'_> for SourceFile {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Vec::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.uses.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

fn type_name(item: &Item) -> Option<String> {
    Some(match item {
        Item::Struct(own) => own.ident.to_string(),
        Item::Enum(own) => own.ident.to_string(),
        Item::Trait(own) => own.ident.to_string(),
        Item::Type(own) => own.ident.to_string(),
        // The macros that declare a kernel's arguments each take one struct.
        Item::Macro(own) if own.ident.is_none() => {
            let tokens =
                Vec::from_iter(own.mac.tokens.clone().into_iter().map(|it| it.to_string()));
            tokens.windows(2).find(|pair| pair[0] == "struct")?[1].clone()
        }
        _ => return None,
    })
}

fn item_name(item: &Item) -> Option<String> {
    match item {
        Item::Fn(own) => Some(own.sig.ident.to_string()),
        Item::Const(own) => Some(own.ident.to_string()),
        Item::Static(own) => Some(own.ident.to_string()),
        Item::Macro(own) if own.ident.is_some() => own.ident.as_ref().map(ToString::to_string),
        _ => type_name(item),
    }
}

fn is_for_tests(item: &Item) -> bool {
    let attributes: &[Attribute] = match item {
        Item::Mod(own) => &own.attrs,
        Item::Use(own) => &own.attrs,
        Item::Fn(own) => &own.attrs,
        Item::Impl(own) => &own.attrs,
        _ => &[],
    };
    let condition = |attribute: &Attribute| {
        attribute
            .meta
            .require_list()
            .ok()
            .filter(|list| list.path.is_ident("cfg"))
            .map(|list| list.tokens.to_string())
    };
    attributes
        .iter()
        .any(|attribute| condition(attribute).is_some_and(|condition| condition == "test"))
}
