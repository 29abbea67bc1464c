//! `/v1/stream`: sayso's own protocol, whose streams can outlive their connections.

mod claims;
mod protocol;
mod record;
mod resume;
mod route;
mod session;

pub(super) use route::router;
