//! The known models, from `models/catalogue.yaml`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// `sayso model list` prints these fields as JSON.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CatalogueEntry {
    pub name: String,
    pub short_name: String,
    pub revision: String,
    pub weights_sha256: String,
    pub licence: String,
    pub publisher: String,
    pub description: String,
}

pub(crate) static ENTRIES: LazyLock<Vec<CatalogueEntry>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("../../models/catalogue.yaml"))
        .expect("the built-in catalogue is valid")
});

pub(crate) fn find(name: &str) -> Option<&'static CatalogueEntry> {
    ENTRIES.iter().find(|entry| {
        [&entry.name, &entry.short_name].iter().any(|own| own.eq_ignore_ascii_case(name))
    })
}

impl CatalogueEntry {
    /// The attribution that the licence asks for beside a converted copy.
    pub fn notice(&self) -> String {
        let Self { name, revision, licence, publisher, .. } = self;
        format!(
            "{name} by {publisher}, licensed under {licence}.\n\
             Source: https://huggingface.co/{name}, revision {revision}.\n\
             Changed by sayso: the weights are rearranged and rounded.\n"
        )
    }
}
