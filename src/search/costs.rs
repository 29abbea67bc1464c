//! Costs are integers, so that every device computes the same sums.

/// A negative log-probability in units of `1 / COST_PER_NAT`. Lower is better.
pub(crate) type Cost = i32;

pub(crate) const COST_PER_NAT: f32 = 1024.0;
/// No weight or score is further from zero, so a token's cost plus a few of them cannot overflow.
pub(crate) const MAX_COST: Cost = 1 << 27;

pub(crate) fn cost(nats: f32) -> Cost {
    ((nats * COST_PER_NAT).round_ties_even() as Cost).clamp(-MAX_COST, MAX_COST)
}
