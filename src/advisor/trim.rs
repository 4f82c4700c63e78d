//! Cuts to the memory beside the executors' heap: their overhead, and the driver's heap.

use super::{
    Question,
    needs::{self, Needs, Stance},
};
use crate::domain::{Grant, Memory, Run, Size};

const MIN_OVERHEAD: Memory = Memory(384);
const MIN_DRIVER_HEAP: Memory = Memory(1024);
/// A cut must take a part below this share of what it has, or it is not worth a trial.
const WORTHWHILE: f64 = 0.8;

pub struct Trim<'a> {
    question: &'a Question,
    needs: &'a Needs<'a>,
    /// The least that has succeeded. The overhead is for the submitted cores.
    overhead: Option<Memory>,
    driver_heap: Option<Memory>,
}

impl<'a> Trim<'a> {
    pub fn new(question: &'a Question, history: &[Run], needs: &'a Needs<'a>) -> Self {
        let least = |had: &dyn Fn(&Run) -> Option<Memory>| needs::vouching(question, history).filter_map(had).min();
        let fewer_cores = |run: &Run| 1.0 / question.shape.core_growth(run.size).min(1.0);
        Self {
            question,
            needs,
            overhead: least(&|run| Some(run.memory(Grant::OVERHEAD)?.scaled(fewer_cores(run)))),
            driver_heap: least(&|run| run.memory(Grant::DRIVER_MEMORY)),
        }
    }

    /// A size with the cuts that have already succeeded, and with those that are worth trying next.
    pub fn grants(&self, size: Size) -> [Grant; 2] {
        let Question { shape, bounds, .. } = self.question;
        if self.needs.stance == Stance::Unmeasured || bounds.pins.memory || bounds.listed.is_some() {
            return [size.into(); 2];
        }
        // An overhead that is a share of the heap must not fall with it: what it holds has not shrunk.
        let uncut = shape.overhead(Size { memory: size.memory.max(shape.proportional_heap(size)), ..size });
        let proven = self.overhead.map(|least| least.scaled(shape.core_growth(size).max(1.0)));
        // What lies beside the heap may have been using some of it, and then keeps that much of the cut.
        let (need, cut) = (self.needs.overhead(size), shape.proportional_heap(size).0.saturating_sub(size.memory.0));
        let kept = Memory(need.unwrap_or(uncut).0.next_multiple_of(128)).clamp(uncut, uncut + Memory(cut));
        let overheads = self.steps(if need > Some(uncut) { kept } else { uncut }, proven, need, MIN_OVERHEAD);
        let driver = shape.driver;
        let driver_heaps = self.steps(driver.heap, self.driver_heap, self.needs.driver_heap, MIN_DRIVER_HEAP);

        let changed = |memory: Memory, natural: Memory| (memory != natural).then_some(memory);
        [0, 1].map(|step| Grant {
            size,
            overhead: changed(overheads[step], shape.overhead(size)),
            driver_memory: changed(driver_heaps[step], driver.heap),
            driver_overhead: changed(driver.overhead.over(driver.heap), driver.overhead.over(driver_heaps[step])),
            ..size.into()
        })
    }

    /// What is proven, and at most half of that less.
    fn steps(&self, usual: Memory, least: Option<Memory>, need: Option<Memory>, floor: Memory) -> [Memory; 2] {
        let Some(need) = need.filter(|_| self.needs.stance == Stance::MayCut) else { return [usual; 2] };
        let proven = least.unwrap_or(usual).max(need).min(usual);
        let bold = Memory(proven.scaled(0.5).max(need).max(floor).0.next_multiple_of(128));
        [proven, if bold <= proven.scaled(WORTHWHILE) { bold } else { proven }]
    }
}
