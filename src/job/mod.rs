//! Batch jobs, which can be killed at any time and spread over machines.
//!
//! Each input has a record in the output folder, with its result and a fingerprint of all that the
//! result depends on. Every other file is written from the records, so a run needs to know nothing
//! about earlier or concurrent runs.

mod fingerprint;
mod names;
mod outputs;
mod plan;
mod record;
mod result_files;
mod results;
mod run;
mod shard;
mod store;
mod task;
mod watch;
mod writer;

pub(crate) use names::names_below;
pub(crate) use outputs::OutputFile;
pub(crate) use plan::{BatchJob, JobPlan};
pub(crate) use record::Record;
pub(crate) use results::Results;
pub(crate) use run::RunCounts;
pub(crate) use shard::Shard;
pub(crate) use task::Action;
pub(crate) use watch::InputWatcher;
