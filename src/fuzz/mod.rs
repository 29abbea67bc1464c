//! Targets for `scripts/fuzz`. Each takes any bytes, and fails only by a panic, by hanging, or by
//! taking too much memory. What is accepted is also used, since that is where a flaw would show.
//!
//! A target's folder in `tests/fixtures/fuzz` has its seeds, and the inputs that once broke it.

mod edits;
mod files;
mod protocols;
mod recordings;
mod saved;
mod text;
mod transcripts;

use std::sync::LazyLock;
use std::{env, fs, panic, process, slice};

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 15] = [
    ("arpa", files::arpa),
    ("compiled_lm", files::compiled_lm),
    ("grammar", files::grammar),
    ("graph", files::graph),
    ("phrases", files::phrases),
    ("scores", files::scores),
    ("text", text::run),
    ("subtitles", transcripts::subtitles),
    ("results", transcripts::results),
    ("wav", recordings::wav),
    ("containers", recordings::containers),
    ("model", saved::model),
    ("snapshot", saved::snapshot),
    ("protocols", protocols::run),
    ("talk", protocols::talk),
];

/// The entry point that libFuzzer calls for each input.
///
/// # Safety
/// `data` must point to `len` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, len: usize) -> i32 {
    static TARGET: LazyLock<Target> = LazyLock::new(|| {
        // A panic must abort the process, because the actors and the server's tasks would catch it.
        // Symphonia's are left to the reader, which must turn them into errors.

        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !panic.location().is_some_and(|place| place.file().contains("symphonia")) {
                report(panic);
                process::abort();
            }
        }));
        let name = env::var("SAYSO_FUZZ").unwrap();
        TARGETS.iter().find(|target| target.0 == name).expect("there is such a target").1
    });
    // SAFETY: the caller guarantees that `data` points to `len` bytes.
    TARGET(unsafe { slice::from_raw_parts(data, len) });
    0
}

#[test]
fn no_seed_finding_or_small_change_to_one_breaks_a_target() {
    for (name, target) in TARGETS {
        let files = Vec::from_iter(fs::read_dir(format!("tests/fixtures/fuzz/{name}")).unwrap());
        assert!(!files.is_empty());
        for path in files.into_iter().map(|entry| entry.unwrap().path()) {
            let (mut input, mut rng) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(0));
            for changes in 0..10 {
                let ran = panic::catch_unwind(|| target(&input));
                assert!(ran.is_ok(), "{} after {changes} changes", path.display());
                let place = rng.usize(..input.len());
                input[place] = rng.u8(..);
            }
        }
    }
}
