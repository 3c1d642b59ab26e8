//! The adaptive policies A and C of Yi et al.

use std::collections::BTreeMap;

use gloudsim_engine::{Money, Span};

use super::{Decision, Situation, Terms, hourly};
use crate::spot::{DAY, Fits, HOUR, Law, MINUTE, Past};

/// The work between decisions.
const PERIOD: Span = Span::whole(600);
/// How late a live driver may ask and still be given that period's decision.
const LATENESS: Span = Span::whole(30);
/// A price that held for less than this has too few samples for a law of its own.
const ENOUGH: Span = HOUR;

/// The laws of one day, by present price; A's is under `None`.
type Laws = BTreeMap<Option<Money>, Option<Law>>;

#[derive(Debug)]
pub struct Adaptive {
    by_price: bool,
    fits: Fits<Laws>,
}

impl Adaptive {
    pub fn new(by_price: bool) -> Adaptive {
        Adaptive { by_price, fits: Fits::every(DAY) }
    }

    pub fn decide(&mut self, terms: &Terms, situation: &Situation) -> Decision {
        let into_period = Span(situation.unsaved.0 % PERIOD.0);
        let next = PERIOD - into_period;
        let due = into_period < LATENESS && situation.unsaved > into_period;
        match (self.verdict(terms, situation), hourly(situation)) {
            (Some(true), _) if due => Decision::CheckpointIn(Span::ZERO),
            (None, Decision::CheckpointIn(wait)) if wait <= next => Decision::CheckpointIn(wait),
            _ => Decision::AskIn(next),
        }
    }

    /// Whether a checkpoint now shortens the expected recovery, or `None` if the history does not say.
    fn verdict(&mut self, terms: &Terms, situation: &Situation) -> Option<bool> {
        let Situation { past, costs, .. } = *situation;
        let minutes = |span: Span| span.as_f64() / MINUTE.as_f64();
        let (unsaved, left) = (minutes(situation.unsaved).round() as usize, minutes(situation.left).ceil() as usize);
        // No law tells apart lifetimes that are longer than its window.
        let reach = |steps: usize| steps.min(minutes(terms.window) as usize + 1);
        let verdict = |law: &Law, age| {
            let outlook = law.at_age(age, minutes(costs.restart))?;
            Some(outlook.favours_checkpoint(unsaved, left, minutes(costs.checkpoint)))
        };
        let known = past.at(self.fits.start(past.now()));
        let laws = self.fits.get(past.now(), |_| Laws::new());
        if self.by_price {
            let fit = |steps| {
                let like = nearest_price(known, terms, past.price())?;
                Law::of_waits(known, terms.bid, terms.window, MINUTE, steps, |price| price == like)
            };
            if let Some(law) = covering(laws, Some(past.price()), reach(unsaved.max(left)), fit) {
                return verdict(law, 0);
            }
        }
        // The law is of whole periods in bid, and a first instance is launched in the middle of one.
        let age = minutes(past.up_for(terms.bid)) as usize;
        let fit = |steps| Law::of_up_periods(known, terms.bid, terms.window, MINUTE, steps);
        verdict(covering(laws, None, reach(age + unsaved.max(left)), fit)?, age)
    }
}

/// The law under `key`, fitted again if it is shorter than `steps`.
fn covering(laws: &mut Laws, key: Option<Money>, steps: usize, fit: impl Fn(usize) -> Option<Law>) -> Option<&Law> {
    let law = laws.entry(key).or_insert_with(|| fit(steps.next_power_of_two()));
    if law.as_ref().is_some_and(|law| law.steps() < steps) {
        *law = fit(steps.next_power_of_two());
    }
    law.as_ref()
}

/// The price in bid, with enough samples, that is nearest to `price`.
fn nearest_price(past: Past, terms: &Terms, price: Money) -> Option<Money> {
    let mut held = BTreeMap::<Money, Span>::new();
    for stretch in past.stretches(terms.window).filter(|stretch| terms.bid.meets(stretch.price)) {
        *held.entry(stretch.price).or_default() += stretch.span();
    }
    held.into_iter()
        .filter(|&(_, time)| time >= ENOUGH)
        .map(|(seen, _)| seen)
        .min_by_key(|seen| seen.0.abs_diff(price.0))
}
