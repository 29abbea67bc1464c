//! Input that would take any amount of memory is refused. `benches/limits.py` tries every limit.

use std::fs::File;

use crate::harness::*;

#[test]
fn a_text_file_that_never_ends_or_is_too_long_is_refused() {
    for (option, cause) in [
        ("--config", "32 MiB"),
        ("--phrases", "32 MiB"),
        ("--grammar", "32 MiB"),
        ("--lm", "1 MiB"),
    ] {
        run(&mut tiny(&["transcribe", KETTLE, option, "/dev/zero"]))
            .failure(2, &["/dev/zero", cause]);
    }
    let scratch = Scratch::new();
    let manifest = scratch.path("set.jsonl");
    File::create(&manifest).unwrap().set_len(2 << 30).unwrap();
    run(&mut tiny(&["eval", &manifest])).failure(1, &["set.jsonl", "1024 MiB"]);
}

#[test]
fn a_graph_whose_states_share_their_arcs_is_refused() {
    let graph = "tests/fixtures/fuzz/graph/shared-arcs";
    run(&mut tiny(&["transcribe", KETTLE, "--graph", graph]))
        .failure(2, &["arcs that do not exist"]);
}
