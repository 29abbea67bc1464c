//! The `sayso` command.

/// Results are made on one thread and freed on another, which the system's allocator does under a
/// lock.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sayso::cli::main()
}
