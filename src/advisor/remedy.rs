//! After a run has gone short of memory or disk: which part to raise, and how far the bounds let it go.

use super::{Question, guardrails::Guardrails, needs};
use crate::domain::{Grant, Memory, Outcome, Run, Size, Trouble, metric};

/// What a part that ran short is multiplied by. Overheads are small, so they double.
const STEP: f64 = 1.5;
const OVERHEAD_STEP: f64 = 2.0;
/// A heap that costs this share of the tasks' time is about to run out.
const THRASHING_GC: f64 = 0.3;

pub struct Remedy {
    /// The submitted size, raised where it ran short. The job falls back to this.
    pub home: Grant,
    /// Whether the bounds stop it from being raised as far as it should be.
    pub is_at_ceiling: bool,
    floors: Floors,
}

/// The least of each part, for an executor with the submitted cores.
#[derive(Clone, Copy, Default, PartialEq)]
struct Floors {
    executors: u32,
    heap: Memory,
    overhead: Memory,
    driver_heap: Memory,
    driver_overhead: Memory,
}

impl Remedy {
    pub fn new(question: &Question, history: &[Run], guardrails: &Guardrails) -> Self {
        let shape = &question.shape;
        let mut floors = Floors::default();
        for (index, run) in history.iter().enumerate() {
            floors.learn(question, run, &history[index + 1..]);
        }
        let lasting = floors;
        // A job that has changed may not fit even the submitted heap. Rather than fail again it gets more: until a run
        // succeeds, and then for as long as it is measured to need it.
        let since_success = history.rsplit(Run::succeeded).next().unwrap_or_default();
        let suspects = if guardrails.has_outgrown_heap() { history } else { since_success };
        if suspects.iter().any(|run| ran_out_of_heap(question, run)) {
            floors.heap = floors.heap.max(shape.submitted.memory.scaled(STEP));
        }
        let allow = |grant: Grant| guardrails.have_room_for(grant);
        let mut home = Grant::from(floors.among_listed(question, allow).unwrap_or(shape.submitted));
        let mut raise = |wanted: u64, now: fn(&Question, Grant) -> u64, with: fn(Grant, u64) -> Grant| {
            let (mut low, mut high) = (now(question, home), wanted);
            while low < high {
                let middle = (low + high).div_ceil(2);
                match with(home, middle) {
                    raised if allow(raised) => (home, low) = (raised, middle),
                    _ => high = middle - 1,
                }
            }
        };
        raise(lasting.heap.0, |_, at| at.size.memory.0, with_heap);
        raise(floors.overhead.0, overhead, |at, mib| Grant { overhead: Some(Memory(mib)), ..at });
        raise(floors.driver_heap.0, driver_heap, |at, mib| Grant { driver_memory: Some(Memory(mib)), ..at });
        raise(floors.driver_overhead.0, driver_overhead, |at, mib| Grant { driver_overhead: Some(Memory(mib)), ..at });
        raise(
            floors.executors.into(),
            |_, at| at.size.executors.into(),
            |at, count| Grant { size: Size { executors: count as u32, ..at.size }, ..at },
        );
        // Last, so that a precaution cannot take the room of what is known to be needed.
        raise(floors.heap.0, |_, at| at.size.memory.0, with_heap);
        // Where a pod cannot grow, fewer tasks can share its heap.
        let total_cores = home.size.total_cores();
        for cores in (1..home.size.cores).rev() {
            let executors = (total_cores / f64::from(cores)).ceil() as u32;
            let thinner = Grant { size: Size { executors, cores, ..home.size }, ..home };
            if question.usual_heap_of(home.size) < lasting.heap && allow(thinner) {
                home = thinner;
            }
        }

        let reached = Floors {
            executors: floors.executors.min(home.size.executors),
            heap: floors.heap.min(question.usual_heap_of(home.size)),
            overhead: floors.overhead.min(Memory(overhead(question, home))),
            driver_heap: floors.driver_heap.min(Memory(driver_heap(question, home))),
            driver_overhead: floors.driver_overhead.min(Memory(driver_overhead(question, home))),
        };
        Self {
            home,
            is_at_ceiling: Floors { heap: reached.heap.min(lasting.heap), ..reached } != lasting,
            floors: reached,
        }
    }

    /// Whether a size has the heap and the disks that shortages have called for.
    pub fn is_met_by(&self, question: &Question, size: Size) -> bool {
        let was_raised = self.home.size.memory > question.shape.submitted.memory;
        size.executors >= self.floors.executors
            && question.usual_heap_of(size) >= self.floors.heap
            && (!was_raised || size.memory >= self.home.size.memory)
    }

    /// Raises the parts beside the executors' heap to what shortages have called for.
    pub fn applied_to(&self, question: &Question, mut grant: Grant) -> Grant {
        let floor = self.floors.overhead.scaled(question.shape.core_growth(grant.size).max(1.0));
        let raised = |floor: Memory, now: u64| (floor.0 > now).then_some(floor);
        grant.overhead = raised(floor, overhead(question, grant)).or(grant.overhead);
        grant.driver_memory = raised(self.floors.driver_heap, driver_heap(question, grant)).or(grant.driver_memory);
        grant.driver_overhead =
            raised(self.floors.driver_overhead, driver_overhead(question, grant)).or(grant.driver_overhead);
        grant
    }

    pub fn reason(&self, question: &Question) -> &'static str {
        match self {
            Self { is_at_ceiling: true, .. } => "it has run short, but its bounds and the known nodes allow no more",
            Self { home, .. } if *home == question.shape.submitted => "",
            Self { .. } => "it gets more of what it has run short of",
        }
    }
}

impl Floors {
    fn learn(&mut self, question: &Question, run: &Run, later: &[Run]) {
        let (shape, troubles) = (&question.shape, run.troubles);
        let growth = question.input_growth(run).unwrap_or(1.0);
        if !(run.failed() || run.was_starved() || is_thrashing(run)) || growth < 0.5 {
            return;
        }
        let (submitted, usual) = (shape.submitted, Grant::from(shape.submitted));
        let (size, had) = (run.size, granted(run));
        let heap = question.usual_heap_in(run);
        let was_shrunk = size.total_cores() < submitted.total_cores()
            || size.memory.min(heap) < submitted.memory
            || question.was_strained(run);
        // What ran short below the submitted size goes back to that before it goes beyond.
        let stepped = |had: u64, step: f64, usual: u64, was_shrunk: bool| {
            let wanted = (had as f64 * step * growth.max(1.0)).ceil() as u64;
            Memory(if was_shrunk || had < usual { wanted.min(usual) } else { wanted }).min(Memory::MAX)
        };
        // A container that is killed after its heap was cut had been living on that heap, so the cut is taken back.
        let lived_on_heap = troubles.has(Trouble::ExecutorOverhead) && heap < submitted.memory;
        if lived_on_heap {
            self.heap = self.heap.max(stepped(heap.0, OVERHEAD_STEP, submitted.memory.0, true));
        }
        // A failure with no known cause may be due to any part that was cut.
        let is_unexplained = run.failed() && troubles.is_empty();
        let side = |trouble: Trouble, set: Option<Memory>, step: f64, of: fn(&Question, Grant) -> u64| {
            let usual = of(question, usual);
            let is_suspect = is_unexplained && set.is_some_and(|set| set.0 < usual);
            let is_refuted = later
                .iter()
                .any(|then| refutes(question, then, run) && of(question, granted(then)) <= of(question, had));
            let is_short = (troubles.has(trouble) || is_suspect) && !is_refuted;
            if is_short { stepped(of(question, had), step, usual, lived_on_heap) } else { Memory(0) }
        };
        let per_usual_cores = 1.0 / shape.core_growth(size).max(1.0);
        let sides = [
            (
                &mut self.overhead,
                side(Trouble::ExecutorOverhead, had.overhead, OVERHEAD_STEP, overhead).scaled(per_usual_cores),
            ),
            (&mut self.driver_heap, side(Trouble::DriverHeap, had.driver_memory, STEP, driver_heap)),
            (
                &mut self.driver_overhead,
                side(Trouble::DriverOverhead, had.driver_overhead, OVERHEAD_STEP, driver_overhead),
            ),
        ];
        sides.into_iter().for_each(|(floor, wanted)| *floor = wanted.max(*floor));

        if later.iter().any(|then| refutes(question, then, run) && size.covers(then.size)) {
            return;
        }
        let is_plain_oom = run.outcome == Outcome::Oom && !troubles.iter().any(Trouble::is_oom);
        if troubles.has(Trouble::ExecutorHeap) || is_thrashing(run) || is_plain_oom && !was_shrunk {
            self.heap = self.heap.max(stepped(heap.0, STEP, submitted.memory.0, was_shrunk));
        }
        if troubles.has(Trouble::Disk) {
            let wanted = stepped(size.executors.into(), STEP, submitted.executors.into(), false).0;
            self.executors = self.executors.max(wanted.min(Size::MAX_EXECUTORS.into()) as u32);
        }
    }

    /// The cheapest listed size that has the heap and the disks, or else the nearest to it.
    fn among_listed(&self, question: &Question, allow: impl Fn(Grant) -> bool) -> Option<Size> {
        let Question { shape, goal, bounds, .. } = question;
        let shortfall = |size: Size| {
            (self.heap.0.saturating_sub(question.usual_heap_of(size).0), self.executors.saturating_sub(size.executors))
        };
        let price = |size: Size| goal.prices.per_second(shape.footprint(size));
        let listed = bounds.listed.as_ref()?.iter().copied();
        listed
            .filter(|&size| size.total_cores() >= shape.submitted.total_cores() && allow(size.into()))
            .filter(|&size| {
                shortfall(size) < shortfall(shape.submitted) && size.gib_per_core() >= shape.submitted.gib_per_core()
            })
            .min_by(|&a, &b| shortfall(a).cmp(&shortfall(b)).then(price(a).total_cmp(&price(b))))
    }
}

/// Whether a later run got through as much with no trouble, as it would once the job's code is mended. Where inputs are
/// unknown, a month-end must have passed between the two.
fn refutes(question: &Question, later: &Run, short: &Run) -> bool {
    let inputs = later.circumstances.input_bytes.zip(short.circumstances.input_bytes);
    let since = later.finished_at.zip(short.finished_at).map(|(later, short)| later.duration_since(short));
    let is_as_much = inputs.map_or(since >= Some(question.bounds.memory_window), |(later, short)| later >= short);
    later.succeeded() && !later.was_starved() && !is_thrashing(later) && is_as_much
}

fn ran_out_of_heap(question: &Question, run: &Run) -> bool {
    let is_heap = run.troubles.has(Trouble::ExecutorHeap) || !run.troubles.iter().any(Trouble::is_oom);
    run.outcome == Outcome::Oom && is_heap && question.input_growth(run).is_none_or(|growth| growth >= 0.5)
}

fn is_thrashing(run: &Run) -> bool {
    run.metric(metric::GC_SHARE) > Some(THRASHING_GC) && needs::has_enough(run, metric::HEAP_SAMPLES)
}

/// What a run's record says that it had.
fn granted(run: &Run) -> Grant {
    Grant {
        overhead: run.memory(Grant::OVERHEAD),
        driver_memory: run.memory(Grant::DRIVER_MEMORY),
        driver_overhead: run.memory(Grant::DRIVER_OVERHEAD),
        ..run.size.into()
    }
}

fn with_heap(grant: Grant, mib: u64) -> Grant {
    Grant { size: Size { memory: Memory(mib), ..grant.size }, ..grant }
}

fn overhead(question: &Question, grant: Grant) -> u64 {
    grant.overhead.unwrap_or(question.shape.overhead(grant.size)).0
}

fn driver_heap(question: &Question, grant: Grant) -> u64 {
    grant.driver_memory.unwrap_or(question.shape.driver.heap).0
}

fn driver_overhead(question: &Question, grant: Grant) -> u64 {
    grant.driver_overhead.unwrap_or(question.shape.driver.overhead.over(Memory(driver_heap(question, grant)))).0
}
