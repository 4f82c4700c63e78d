//! Under dynamic allocation a job pays for the executors that it is granted, not for its ceiling.

use super::Question;
use crate::domain::{Run, Setup, metric};

/// The most executor-seconds that a job would be granted at a size, going by the latest run nearest to it.
pub fn executor_seconds(question: &Question, history: &[Run], setup: Setup) -> Option<f64> {
    let size = setup.size;
    let distance = |run: &Run| (run.size.total_cores() / size.total_cores()).ln().abs();
    let measured = history.iter().rev().filter(|run| run.succeeded() && run.metric(metric::EXECUTOR_S).is_some());
    let run = question.shape.is_dynamic.then(|| measured.min_by(|a, b| distance(a).total_cmp(&distance(b))))??;
    let (slots_then, slots) = (question.slots_in(run), question.slots_of(setup));
    let granted = run.metric(metric::EXECUTOR_S)? * slots_then;
    let work = run.metric(metric::TASK_S).unwrap_or(granted).min(granted);
    // The rest was spent idle, and fewer executors idle less.
    let peak = run.metric(metric::PEAK_EXECUTORS).unwrap_or(run.size.executors.into()).max(1.0);
    let fewer = f64::from(size.executors) * slots / (peak * slots_then);
    let idle = (granted - work) * if peak < f64::from(run.size.executors) { fewer.min(1.0) } else { fewer };
    Some((work * question.input_growth(run).unwrap_or(1.0) + idle) / slots)
}
