//! Runs and candidates as the rows that the network reads.

use super::trend::Trend;
use crate::{
    domain::{Knob, Outcome, Run},
    models::{
        Candidate,
        gaussian::Belief,
        point::{self, KNOBS, Origin, Point},
        settings::COMPONENTS,
    },
};

const SHARED: usize = 23;
/// Columns that mean one thing for a past run and another for a candidate.
const OWN: usize = 8;
pub const WIDTH: usize = SHARED + KNOBS + COMPONENTS + OWN;

pub type Row = [f32; WIDTH];

pub struct Encoder<'a> {
    past: &'a [Run],
    points: Vec<Point>,
    origin: Origin<'a>,
    trend: Trend,
    misfit: f64,
    /// The least and the most that have succeeded.
    total_cores: [f64; 2],
    room: [f64; 2],
    knobs: [[f64; 2]; KNOBS],
}

impl<'a> Encoder<'a> {
    /// `None` if no run has succeeded.
    pub fn fit(past: &'a [Run]) -> Option<Self> {
        let origin = Origin::of(past)?;
        let points: Vec<Point> = past.iter().map(|run| origin.locate(run.into())).collect();
        let successes = past.iter().zip(&points).filter(|(run, _)| run.succeeded());
        let (observed, good): (Vec<_>, Vec<Point>) =
            successes.map(|(run, at)| (run.runtime_s.ln() - origin.runtime, *at)).unzip();
        let range = |of: &dyn Fn(&Point) -> f64| {
            [f64::min, f64::max].map(|pick| good.iter().map(of).reduce(pick).unwrap_or(0.0))
        };
        let (total_cores, room) = (range(&|point| point.total_cores), range(&Point::room));
        let knobs = std::array::from_fn(|knob| range(&|point| point.knobs[knob]));
        let ages = (0..past.len()).filter(|index| past[*index].succeeded()).map(|index| (past.len() - index) as f64);
        let trend = Trend::fit(good, &ages.collect::<Vec<_>>(), &observed)?;
        Some(Self { past, points, origin, misfit: trend.misfit(), trend, total_cores, room, knobs })
    }

    pub fn past_rows(&self) -> Vec<Row> {
        let mut successes = 0..;
        let row = |(index, (run, point)): (usize, (&Run, &Point))| {
            let success = run.succeeded().then(|| successes.next()).flatten();
            let belief = success.map_or_else(|| self.trend.at(&[*point])[0], |success| self.trend.left_out(success));
            let measured = run.runtime_s.ln() - self.origin.runtime;
            // A failed run would have taken at least as long as it lasted.
            let runtime = if run.failed() { belief.mean.max(measured) } else { measured };
            let age = (self.past.len() - 1 - index) as f64;
            let results = [
                2.0 * (runtime - point.prior()),
                2.0 * (runtime - belief.mean),
                ((runtime - belief.mean) / belief.deviation).asinh(),
                f64::from(run.failed()),
                f64::from(run.outcome == Outcome::Oom),
                f64::from(run.outcome == Outcome::Unfinished),
                0.5 * age.ln_1p(),
                f64::from(age == 0.0),
            ];
            self.assemble(run.into(), point, belief, results)
        };
        self.past.iter().zip(&self.points).enumerate().map(row).collect()
    }

    /// Each candidate's row, and the log runtime that the network's answer is added to.
    pub fn rows(&self, candidates: &[Candidate]) -> Vec<(Row, f64)> {
        let points: Vec<Point> = candidates.iter().map(|&candidate| self.origin.foresee(candidate)).collect();
        let beliefs = self.trend.at(&points);
        (0..points.len()).map(|index| self.row(candidates[index], points[index], beliefs[index])).collect()
    }

    fn row(&self, candidate: Candidate, point: Point, belief: Belief) -> (Row, f64) {
        let is_repeat =
            |(run, at): &(&Run, &Point)| run.size == candidate.size && run.succeeded() && at.knobs == point.knobs;
        let repeats = self.past.iter().zip(&self.points).filter(is_repeat).count();
        let beyond = |value: f64, [least, most]: [f64; 2]| [(least - value).max(0.0), (value - most).max(0.0)];
        let ([fewer, more], [leaner, roomier]) =
            (beyond(point.total_cores, self.total_cores), beyond(point.room(), self.room));
        let extras = [
            fewer,
            more,
            leaner,
            roomier,
            (repeats as f64).ln_1p(),
            (self.origin.settings.novelty(&candidate.circumstances.settings) as f64).ln_1p(),
            f64::from(self.origin.knows_inputs() && candidate.circumstances.input_bytes.is_none()),
            point.knobs.into_iter().zip(self.knobs).flat_map(|(value, range)| beyond(value, range)).sum(),
        ];
        (self.assemble(candidate, &point, belief, extras), self.origin.runtime + belief.mean)
    }

    fn assemble(&self, candidate: Candidate, point: &Point, belief: Belief, own: [f64; OWN]) -> Row {
        let Candidate { size, circumstances } = candidate;
        let executors = f64::from(size.executors);
        let shared: [f64; SHARED] = [
            1.0,
            point.total_cores,
            point.total_cores - point.cores,
            point.cores,
            point.memory_per_core,
            point.input,
            point.room(),
            0.5 * point.total_cores.powi(2),
            0.5 * point.room().powi(2),
            0.7 * (executors / 8.0).ln(),
            2.0 / executors,
            (f64::from(size.cores) / 4.0).ln(),
            (size.gib_per_core() / 3.0).ln(),
            point::level(Knob::Parallelism, candidate),
            0.5 * (self.origin.runtime - 6.0).clamp(-5.0, 5.0),
            f64::from(circumstances.input_bytes.is_some() && self.origin.knows_inputs()),
            0.7 * (self.past.len() as f64 / 4.0).ln(),
            self.total_cores[1] - self.total_cores[0] - 1.0,
            self.misfit.ln_1p(),
            self.trend.is_drifting.into(),
            belief.mean,
            2.0 * (belief.mean - point.prior()),
            belief.deviation.ln() + 2.0,
        ];
        let mut row = [0.0; WIDTH];
        let settings = point.settings.map(|component| 0.5 * component);
        for (cell, value) in row.iter_mut().zip(shared.into_iter().chain(point.knobs).chain(settings).chain(own)) {
            *cell = value.clamp(-4.0, 4.0) as f32;
        }
        row
    }
}
