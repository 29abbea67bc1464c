//! Compares the transducer's search with its CPU twin.

use super::*;
use crate::acoustic::cpu::{CpuEncoder, CpuPredictor, Isa};
use crate::acoustic::tests::{positions, relative_error};
use crate::model::{ModelFile, Precision};
use crate::resources::Resources;
use crate::search::transducer::{BeamSearch, run_on_cpu};
use crate::search::{COST_PER_NAT, Chunk, SearchLane, Then};
use crate::support::units::ChannelId;
use crate::testing::seeded::{Shape, TINY};
use crate::testing::{seeded_model, skip};
use crate::{Config, PhraseList, SearchConfig};

const LANES: usize = 150;
const LANE_FRAMES: usize = 6;

/// Seeded weights give near ties, which bf16 may break the other way, and the paths then part for
/// good. So the lanes are short, and most but not all of them must agree.
const MIN_AGREEING: f32 = 0.95;

fn cpu_twin(model: &ModelFile, frames: &[f32]) -> impl Fn(&mut [Task]) {
    let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
    let encoder = CpuEncoder::new(model, None, positions(), Isa::available()[0], pool.into());
    let predictor = CpuPredictor::new(model, &encoder.unwrap()).unwrap().unwrap();
    let frames = Vec::from_iter(frames.chunks(predictor.size.width));
    move |tasks| {
        run_on_cpu(tasks, |queries| {
            let fed = queries.iter_mut().filter_map(|it| Some((&mut *it.state, it.label?)));
            predictor.predict(&mut Vec::from_iter(fed));
            predictor.join(queries.iter().map(|it| (&*it.state, frames[it.row])))
        })
    }
}

/// Each has two chunks, so that states come back from the device and go in again.
fn lanes(model: &ModelFile, search: SearchConfig, phrases: &[&str]) -> Vec<SearchLane> {
    let (vocabulary, profile) = model.describe();
    let config = Config { search, ..Config::default() };
    let resources = Arc::new(Resources::new(&config, vocabulary, profile).unwrap());
    let list = PhraseList::new(&resources, phrases).unwrap().for_resources(&resources).unwrap();
    let lane = |index: usize| {
        let rows = index * LANE_FRAMES..(index + 1) * LANE_FRAMES;
        let middle = rows.start + index % LANE_FRAMES;
        let phrases = list.as_ref().filter(|_| index.is_multiple_of(2)).map(|it| it.trie.clone());
        let chunks = [(rows.start..middle, Then::Wait), (middle..rows.end, Then::Finish)]
            .map(|(rows, then)| Chunk { rows, phrases: phrases.clone(), then });
        let (channel, space) = (ChannelId(index as u64), resources.space.clone());
        SearchLane { channel, space, rows, chunks: chunks.into(), wants_shortlists: false }
    };
    (0..LANES).map(lane).collect()
}

/// Whether both have taken the same best move in each round at about the same cost, and have come to
/// about the same state.
fn agrees(found: &Task, expected: &Task) -> bool {
    let [ours, theirs] = [found, expected].map(|task| Vec::from_iter(task.best_moves()));
    if !ours.iter().map(|it| it.without_costs()).eq(theirs.iter().map(|it| it.without_costs())) {
        return false;
    }
    let len = found.states.len() / found.hypotheses.len();
    let is_close =
        |(a, b): (&&BeamMove, &&BeamMove)| (a.cost() - b.cost()).abs() as f32 <= 0.2 * COST_PER_NAT;
    ours.iter().zip(&theirs).all(is_close)
        && relative_error(&found.states[..len], &expected.states[..len]) < 0.05
}

#[test]
fn the_transducer_s_search_agrees_with_the_cpu() {
    let Ok(gpu) = Gpu::open(0).inspect_err(|why| skip("GPU", why)) else { return };
    let tiny = Shape { is_transducer: true, layers: 1, ..TINY };
    for shape in [tiny, Shape { width: 640, heads: 5, pieces: 8192, ..tiny }] {
        let (model, rng) = (seeded_model(shape, Precision::Bf16), &mut fastrand::Rng::with_seed(0));
        let values = (0..LANES * LANE_FRAMES * shape.width).map(|_| 4.0 * rng.f32() - 2.0);
        let (values, queue) = (Vec::from_iter(values), Queue::new(&gpu).unwrap());
        let frames = Logits::upload(&queue, &values, shape.width).unwrap();
        let weights = CudaWeights::load(&gpu, &model, false).unwrap();
        let mut on_gpu = CudaPredictor::new(&gpu, weights.into()).unwrap().unwrap();
        let (on_cpu, plain) = (cpu_twin(&model, &values), SearchConfig::default);
        for (name, search, phrases) in [
            ("greedy", plain(), &[][..]),
            ("a beam", SearchConfig { max_active: Some(3), ..plain() }, &[]),
            ("a wide beam", SearchConfig { max_active: Some(16), ..plain() }, &[]),
            ("phrases", plain(), &["abc", "go on"]),
            ("sampling", SearchConfig { temperature: 0.3, top_k: 4, ..plain() }, &[]),
        ] {
            let (mut agreeing, mut all) = (0, 0);
            let compare = |tasks: &mut [Task]| {
                let mut expected = tasks.to_vec();
                on_cpu(&mut expected);
                on_gpu.run(tasks, &frames)?;
                for (found, expected) in
                    tasks.iter().zip(&expected).filter(|it| !it.0.rows.is_empty())
                {
                    assert!(found.next_row().is_none());
                    (agreeing, all) = (agreeing + usize::from(agrees(found, expected)), all + 1);
                }
                Ok(())
            };
            BeamSearch::default().advance(&lanes(&model, search, phrases), compare).unwrap();
            println!("width {}, {name}: {agreeing} of {all} tasks agree", shape.width);
            assert!(agreeing as f32 >= MIN_AGREEING * all as f32);
        }
    }
}
