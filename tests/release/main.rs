//! The public interface of release 7692446: the library, the command line, the configuration keys
//! and the server's protocols. A change that removes or renames any part of it fails here.
//!
//! Every name is written out, and none is derived from the code or from `config/defaults.yaml`. New
//! items, flags, keys and JSON fields may be added without changing these tests. If one of them
//! fails, users of the release would break too, so restore the name and leave the test as it is.

#![allow(clippy::type_complexity, reason = "signatures are written out as function pointers")]

mod command_line;
mod configuration;
#[allow(dead_code, reason = "the other test binaries use the rest")]
#[path = "../support/harness.rs"]
mod harness;
mod library;
mod ops;
mod patterns;
#[allow(dead_code, reason = "the live tests use the rest")]
#[path = "../live/process.rs"]
mod process;
mod routes;
#[path = "../support/seeded.rs"]
mod seeded;
#[allow(dead_code, reason = "the live tests use the rest")]
#[path = "../live/server.rs"]
mod server;
#[path = "../support/skip.rs"]
mod skip;

/// Fails to compile unless each of the types implements all the traits.
macro_rules! assert_implements {
    ($($type:ty),+ => $($bounds:tt)+) => {{
        fn implements<T: $($bounds)+>() {}
        $(implements::<$type>();)+
    }};
}
use assert_implements;
