//! What goes with a window past the network, for the search.

use std::sync::Arc;

use super::channel::{Reply, ReplyTo};
use crate::batch::{Batch, Lane};
use crate::ragged::Ragged;
use crate::search::{Chunk, Outcome, PhraseTrie, Score, SearchLane, Space, Then};

pub(super) struct Ticket {
    pub space: Arc<Space>,
    pub phrases: Option<Arc<PhraseTrie>>,
    /// Whether the window's provisional frames are searched, to give a partial.
    pub wants_partial: bool,
    pub wants_shortlists: bool,
    pub reply_to: ReplyTo,
}

/// `tickets` has one for each window of the batch.
pub(super) fn search_lanes(batch: &Batch, mut tickets: &[Ticket]) -> Vec<SearchLane> {
    let mut row = 0;
    let search_lane = |lane: &Lane| {
        let (first_row, own) = (row, tickets.split_off(..lane.windows.len())?);
        let mut chunks = Vec::new();
        for (window, ticket) in lane.windows.iter().zip(own) {
            let rows = row..row + window.signal.committed_frames;
            row += window.signal.frames();
            let then = match (window.is_last, ticket.wants_partial) {
                (true, _) => Then::Finish,
                (false, true) => Then::Peek { end_row: row },
                (false, false) => Then::Wait,
            };
            chunks.push(Chunk { rows, phrases: ticket.phrases.clone(), then });
        }
        Some(SearchLane {
            channel: lane.channel,
            space: own.first()?.space.clone(),
            rows: first_row..row,
            chunks,
        })
    };
    batch.lanes.iter().filter_map(search_lane).collect()
}

pub(super) fn attach_shortlists(
    tickets: &[Ticket],
    lanes: &[SearchLane],
    scores: &Ragged<Score>,
    outcomes: &mut [Outcome],
) {
    let chunks = lanes.iter().flat_map(|lane| &lane.chunks);
    for ((ticket, chunk), outcome) in tickets.iter().zip(chunks).zip(outcomes) {
        let rows = chunk.rows.clone().map(|row| scores[row].iter().copied());
        outcome.shortlists = ticket.wants_shortlists.then(|| rows.collect());
    }
}

pub(super) fn reply_all(tickets: Vec<Ticket>, outcomes: Vec<Outcome>) {
    for (ticket, outcome) in tickets.into_iter().zip(outcomes) {
        ticket.reply_to.send(Reply::Searched(outcome));
    }
}
