//! `/v1/stream`: sayso's own protocol, whose streams can outlive their connections.

mod claims;
mod protocol;
mod query;
mod record;
mod resume;
mod route;
mod session;

pub(super) use route::router;
