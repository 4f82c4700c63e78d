//! The grants that a job could be given: those that have succeeded, and those that would be trials.

use std::collections::BTreeMap;

use super::{Question, guardrails::Guardrails, remedy::Remedy, shortlist, trim::Trim};
use crate::domain::{Grant, Run, Setup};

#[derive(Clone, Copy)]
pub struct Offer {
    pub grant: Grant,
    pub is_trial: bool,
    /// Whether it leaves less memory to spare than has succeeded, other than by its size.
    pub is_strained: bool,
}

pub struct Options<'a> {
    pub question: &'a Question,
    pub history: &'a [Run],
    pub guardrails: &'a Guardrails<'a>,
    pub remedy: &'a Remedy,
    pub trim: Trim<'a>,
    pub successes: &'a BTreeMap<Setup, usize>,
}

impl Options<'_> {
    /// After a setback: the author's settings, and no less than the size that the job falls back to.
    pub fn cautious(&self) -> Vec<Offer> {
        let is_ample = |setup: &&Setup| setup.tuning.is_empty() && setup.size.covers(self.remedy.home.size);
        let offer = |setup: &Setup| Offer { grant: setup.size.into(), is_trial: false, is_strained: false };
        self.allowed(self.successes.keys().filter(is_ample).map(offer))
    }

    pub fn proven(&self) -> Vec<Offer> {
        self.allowed(self.successes.keys().map(|&setup| self.offers(setup, false)[0]))
    }

    /// A trial changes the size of the best setup so far, or one of its knobs by one step.
    pub fn around(&self, best: Setup) -> Vec<Offer> {
        let Self { question, history, guardrails, remedy, .. } = *self;
        let sizes = shortlist::sizes(question, history, guardrails, remedy.home.size).into_iter();
        let resized = sizes.map(|size| (question.setup(size, best.tuning), false));
        let retuned = question.bounds.knobs.iter().flat_map(|&knob| {
            let now = question.value(knob, best);
            let step = move |value| question.setup(best.size, best.tuning.with(knob, value));
            knob.neighbours(now).map(|value| (step(value), knob.strains_memory(now, value)))
        });
        let mut setups: BTreeMap<Setup, bool> = retuned.chain(resized).collect();
        setups.extend(self.successes.keys().map(|&setup| (setup, false)));
        let offers = setups.into_iter().flat_map(|(setup, is_strained)| {
            let [known, bold] = self.offers(setup, is_strained);
            [known].into_iter().chain((bold.grant != known.grant).then_some(bold))
        });
        self.allowed(offers)
    }

    /// A setup with the cuts of memory that have succeeded, and with those that are worth trying next.
    fn offers(&self, setup: Setup, is_strained: bool) -> [Offer; 2] {
        let [known, bold] = self.trim.grants(setup.size).map(|grant| Grant { tuning: setup.tuning, ..grant });
        let is_trial = !self.successes.contains_key(&setup);
        [Offer { grant: known, is_trial, is_strained }, Offer { grant: bold, is_trial: true, is_strained: true }]
    }

    fn allowed(&self, offers: impl Iterator<Item = Offer>) -> Vec<Offer> {
        let Self { question, guardrails, remedy, .. } = *self;
        let mut offers: Vec<_> = (offers.filter(|offer| remedy.is_met_by(question, offer.grant.size)))
            .map(|offer| Offer { grant: remedy.applied_to(question, offer.grant), ..offer })
            .filter(|offer| offer.grant != remedy.home && guardrails.allow(offer.grant))
            .collect();
        // A remedy can undo the cut that set two of them apart.
        offers.dedup_by_key(|offer| offer.grant);
        offers
    }
}
