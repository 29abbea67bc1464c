//! Wyoming, for Home Assistant.

mod link;
mod protocol;

pub(in crate::server) use protocol::accept;
