//! `sayso serve`: live streams over websockets, rooms that follow them, the caption page, and other
//! services' protocols.
//!
//! Each connection is one task, which runs the loop in `connection` with its protocol. No task holds
//! a thread while it waits for the engine or a client, so a slow one holds up only itself.

mod access;
mod accounts;
mod adapters;
mod admission;
mod audio;
mod body;
mod connection;
mod http;
mod messages;
mod metrics;
mod minting;
mod models;
mod native;
mod page;
mod ports;
mod protocol;
mod refusal;
mod request;
mod rooms;
mod routes;
mod running;
mod slots;
mod snapshots;
mod socket;
mod spool;
mod state;
mod streams;
mod subtitles;
mod tasks;
mod tls;
mod tokens;
mod transport;
mod upgrade;
mod upload;

pub(crate) use ports::Ports;
pub(crate) use state::Server;
