//! How a run's work was divided into tasks, which tells how it would run on other numbers of slots.

use std::{fmt, str::FromStr};

use super::{Invalid, units};

/// Stages of one width that ran one after another. Their times add up, as if they were one stage of longer tasks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stage {
    /// The tasks that could have run at once.
    pub tasks: u32,
    pub mean_s: f64,
    pub longest_s: f64,
}

impl Stage {
    /// Halfway between the longest task starting first and its starting last.
    fn seconds_on(self, slots: f64) -> f64 {
        let waves = (f64::from(self.tasks) / slots).ceil();
        f64::midpoint(self.longest_s.max(waves * self.mean_s), self.longest_s + (waves - 1.0) * self.mean_s)
    }

    fn work_s(self) -> f64 {
        f64::from(self.tasks) * self.mean_s
    }

    /// The width is that of the one with more work.
    fn and(self, other: Self) -> Self {
        let tasks = if self.work_s() > other.work_s() { self.tasks } else { other.tasks };
        let mean_s = (self.work_s() + other.work_s()) / f64::from(tasks);
        Self { tasks, mean_s, longest_s: mean_s.max(self.longest_s + other.longest_s) }
    }
}

/// A few widths, narrowest first, written as `8x11.9/12+200x7.6/21`: tasks, then mean and longest seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stages(Vec<Stage>);

impl Stages {
    const WIDTHS: usize = 5;

    /// Beyond a few widths, the two neighbours whose merger misplaces the least work are merged.
    pub fn add(&mut self, stage: Stage) {
        let stages = &mut self.0;
        match stages.binary_search_by_key(&stage.tasks, |known| known.tasks) {
            Ok(at) => stages[at] = stages[at].and(stage),
            Err(at) => stages.insert(at, stage),
        }
        let harm = |&at: &usize| {
            let (narrow, wide) = (stages[at - 1], stages[at]);
            narrow.work_s().min(wide.work_s()) * (1.0 / f64::from(narrow.tasks) - 1.0 / f64::from(wide.tasks))
        };
        let least = (1..stages.len()).min_by(|a, b| harm(a).total_cmp(&harm(b)));
        if let Some(at) = least.filter(|_| stages.len() > Self::WIDTHS) {
            stages[at - 1] = stages.remove(at).and(stages[at - 1]);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn seconds_on(&self, slots: f64) -> f64 {
        self.0.iter().map(|stage| stage.seconds_on(slots)).sum()
    }

    pub fn rounded(self) -> Self {
        let round = |seconds: f64| units::rounded(seconds, if seconds < 10.0 { 2 } else { 0 });
        let round = |stage: Stage| Stage { mean_s: round(stage.mean_s), longest_s: round(stage.longest_s), ..stage };
        Self(self.0.into_iter().map(round).collect())
    }
}

impl FromStr for Stages {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let stage = |text: &str| {
            let (tasks, times) = text.trim().split_once(['x', 'X'])?;
            let (mean, longest) = times.split_once('/')?;
            let stage =
                Stage { tasks: tasks.parse().ok()?, mean_s: mean.parse().ok()?, longest_s: longest.parse().ok()? };
            (stage.tasks > 0 && stage.mean_s >= 0.0 && (stage.mean_s..=1e12).contains(&stage.longest_s))
                .then_some(stage)
        };
        let mut stages = Self::default();
        for part in text.split('+') {
            stages.add(stage(part).ok_or_else(|| Invalid::new("stages such as 8x11.9/12+200x7.6/21", part))?);
        }
        Ok(stages)
    }
}

impl fmt::Display for Stages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|stage| format!("{}x{}/{}", stage.tasks, stage.mean_s, stage.longest_s));
        f.write_str(&parts.collect::<Vec<_>>().join("+"))
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// Gives each task to the slot that is free first, as Spark does.
    fn scheduled(tasks: &[f64], slots: usize) -> f64 {
        let mut free_at = vec![0.0; slots];
        for task in tasks {
            *free_at.iter_mut().min_by(|a: &&mut f64, b| a.total_cmp(b)).unwrap() += task;
        }
        free_at.into_iter().fold(0.0, f64::max)
    }

    #[test]
    fn a_summary_tells_nearly_what_scheduling_every_task_would() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100 {
            let (mut stages, mut all) = (Stages::default(), Vec::new());
            for _ in 0..rng.random_range(1..20) {
                let (count, usual) = (2f64.powf(rng.random_range(0.0..9.0)) as u32, rng.random_range(1.0..30.0));
                let tasks: Vec<f64> = (0..count).map(|_| usual * rng.random_range(0.7..1.3)).collect();
                let (mean_s, longest_s) = (tasks.iter().sum::<f64>() / f64::from(count), scheduled(&tasks, 512));
                stages.add(Stage { tasks: count, mean_s, longest_s });
                all.push(tasks);
            }
            let stages: Stages = stages.rounded().to_string().parse().unwrap();
            for slots in [1, 4, 20, 100, 600] {
                let exact: f64 = all.iter().map(|tasks| scheduled(tasks, slots)).sum();
                assert!((stages.seconds_on(slots as f64) / exact).ln().abs() < 0.2, "{stages} on {slots}: {exact}");
            }
        }
    }
}
