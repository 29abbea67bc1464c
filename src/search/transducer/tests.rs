//! Tests the search with made-up networks, whose state is the last two labels that they were fed.

use std::sync::Arc;

use super::*;
use crate::model::{Decoding, Profile, TransducerSize, Vocabulary};
use crate::resources::Resources;
use crate::search::{COST_PER_NAT, Cost, Kind, Lattice, Space};
use crate::support::random::scramble;
use crate::{Config, SearchConfig};

const PIECES: [&str; 3] = ["▁a", "▁b", ","];
const COMMA: u32 = 2;
const BLANK: u32 = 3;
const SIZE: TransducerSize = TransducerSize { width: 1, layers: 1, durations: 3, most_symbols: 3 };

/// Maps a frame and the last two labels to the logits of four labels and three durations.
trait Network: Fn(usize, [u32; 2]) -> [f32; 7] {}
impl<F: Fn(usize, [u32; 2]) -> [f32; 7]> Network for F {}

fn space(size: TransducerSize, search: SearchConfig, rescues: bool) -> Arc<Space> {
    let vocabulary = Vocabulary::new(&PIECES, BLANK);
    let profile = Profile::new(&vocabulary, Decoding::Transducer(size));
    let mut space =
        Resources::new(&Config { search, ..Config::default() }, vocabulary, profile).unwrap().space;
    let settings = Arc::get_mut(&mut space).unwrap().transducer.as_mut().unwrap();
    settings.comma = settings.comma.filter(|_| rescues);
    space
}

fn width(count: usize) -> SearchConfig {
    SearchConfig { max_active: Some(count), ..SearchConfig::default() }
}

/// Searches with a partial after every chunk, and checks the state as a snapshot's would be.
fn search(space: &Arc<Space>, frames: usize, chunk: usize, network: &impl Network) -> Lattice {
    let (mut beams, mut lattice, channel) =
        (BeamSearch::default(), Lattice::default(), ChannelId(0));
    for start in (0..frames).step_by(chunk) {
        let rows = start..frames.min(start + chunk);
        let then = if rows.end == frames { Then::Finish } else { Then::Peek { end_row: frames } };
        let chunks = vec![Chunk { rows, phrases: None, then }];
        let lanes = [SearchLane {
            wants_shortlists: false,
            channel,
            space: space.clone(),
            rows: 0..frames,
            chunks,
        }];
        let answer = |query: &mut round::Query| {
            if let Some(label) = query.label {
                query.state.copy_from_slice(&[query.state[1], label as f32, 0.0]);
            }
            network(query.row, [query.state[0] as u32, query.state[1] as u32])
        };
        let outcomes = beams.advance(&lanes, |tasks| {
            run_on_cpu(tasks, |queries| queries.iter_mut().flat_map(answer).collect());
            Ok(())
        });
        lattice.append(outcomes.unwrap().remove(0).settled.links);
        assert!(beams.save(channel).is_valid(space) && lattice.is_valid(4));
    }
    lattice
}

/// Returns each piece of the best path with its frame.
fn pieces(lattice: &Lattice) -> Vec<(u32, u32)> {
    let emitted = lattice.best_path().into_iter().filter(|link| link.kind == Kind::EMITTED);
    emitted.map(|link| (link.label.into(), link.frames - 1)).collect()
}

fn noise(seed: u64) -> impl Network {
    move |frame, [a, b]| {
        let place = scramble(seed << 32 | (frame as u64) << 8 | u64::from(a << 4 | b));
        std::array::from_fn(|at| (scramble(place.wrapping_add(at as u64)) >> 52) as f32 / 1024.0)
    }
}

fn sure(label: u32, duration: u32) -> [f32; 7] {
    std::array::from_fn(|at| if [label, 4 + duration].contains(&(at as u32)) { 20.0 } else { 0.0 })
}

#[test]
fn a_beam_of_one_is_the_greedy_loop_in_chunks_of_any_length() {
    let argmax = |values: &[f32]| {
        (0..values.len()).fold(0, |a, b| if values[b] > values[a] { b } else { a })
    };
    for seed in 0..100 {
        let (network, mut expected) = (noise(seed), Vec::new());
        let (mut frame, mut last, mut symbols) = (0, [0, BLANK], 0);
        while frame < 40 {
            let logits = network(frame, last);
            let (label, mut duration) = (argmax(&logits[..4]) as u32, argmax(&logits[4..]));
            if label != BLANK {
                expected.push((label, frame as u32));
                (last, symbols) = ([last[1], label], symbols + 1);
            }
            if label == BLANK || symbols == SIZE.most_symbols || duration > 0 {
                (duration, symbols) = (duration.max(1), 0);
            }
            frame += duration;
        }
        let found = search(&space(SIZE, width(1), false), 40, 1 + seed as usize % 45, &network);
        assert_eq!(pieces(&found), expected, "seed {seed}");
    }
}

#[test]
fn a_wide_beam_finds_the_best_path_of_brute_force() {
    fn least_cost(network: &impl Network, frame: usize, last: [u32; 2]) -> f32 {
        if frame == 7 {
            return 0.0;
        }
        let logits = &network(frame, last)[..4];
        let log_total = logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
        let after = |label| if label == BLANK { last } else { [last[1], label] };
        let cost = |label: u32| {
            log_total - logits[label as usize] + least_cost(network, frame + 1, after(label))
        };
        (0..4).map(cost).fold(f32::INFINITY, f32::min)
    }
    // Every move then takes one frame, and 13 hypotheses are all that can differ.
    let space = space(TransducerSize { durations: 2, most_symbols: 1, ..SIZE }, width(16), false);
    for seed in 0..30 {
        let path = search(&space, 7, 3, &noise(seed)).best_path();
        let found = path.iter().map(|link| link.acoustic).sum::<Cost>() as f32 / COST_PER_NAT;
        assert!((found - least_cost(&noise(seed), 0, [0, BLANK])).abs() < 0.01, "seed {seed}");
    }
}

#[test]
fn chunks_change_no_beam_search() {
    for seed in 0..50 {
        let [whole, parts] =
            [60, 7].map(|chunk| search(&space(SIZE, width(4), false), 60, chunk, &noise(seed)));
        assert_eq!(pieces(&whole), pieces(&parts), "seed {seed}");
    }
}

#[test]
fn endless_pieces_of_no_duration_end_and_real_repeats_stay() {
    let space = space(SIZE, width(1), true);
    assert_eq!(pieces(&search(&space, 5, 5, &|_, _| sure(0, 0))).len(), 5 * SIZE.most_symbols);
    assert_eq!(pieces(&search(&space, 3, 2, &|_, _| sure(0, 1))), [(0, 0), (0, 1), (0, 2)]);
}

#[test]
fn speech_that_yields_nothing_is_decoded_again_and_silence_stays_empty() {
    // After `b`, the network emits only blanks until it is fed a comma. Frames from 30 on are
    // silent.
    let network = |frame: usize, [_, last]: [u32; 2]| match frame {
        4 => sure(1, 2),
        ..30 if last != 1 => sure(0, 2),
        _ => sure(BLANK, 2),
    };
    assert_eq!(pieces(&search(&space(SIZE, width(1), false), 50, 50, &network)).len(), 3);
    for (count, chunk) in [(1, 50), (1, 16), (4, 16)] {
        let found = pieces(&search(&space(SIZE, width(count), true), 50, chunk, &network));
        assert!(found.iter().map(|piece| piece.1).eq((0..30).step_by(2)), "{found:?}");
        assert!(found.iter().all(|piece| piece.0 != COMMA));
    }
}

#[test]
fn draws_follow_the_seed_and_the_distribution() {
    let network = |_, _| [2_f32.ln(), 0.0, -1.0, -30.0, 0.0, 9.0, 0.0];
    for (temperature, top_k, top_p, share) in [(1.0, 2, 1.0, 2.0 / 3.0), (0.5, 64, 0.9, 0.8)] {
        let drawn = |seed| {
            let search_config =
                SearchConfig { temperature, top_k, top_p, seed, ..SearchConfig::default() };
            pieces(&search(&space(SIZE, search_config, false), 3000, 3000, &network))
        };
        let count = |label| drawn(1).iter().filter(|piece| piece.0 == label).count();
        assert!((count(0) as f32 / 3000.0 - share).abs() < 0.03 && count(0) + count(1) == 3000);
        assert!(drawn(1) == drawn(1) && drawn(1) != drawn(2));
    }
}
