//! An imaginary job's true runtime at any size and input.

use super::{Dice, space::Space};
use crate::domain::Size;

pub struct Curve {
    /// Total cores and executors at which the parts below are given.
    reference: (f64, f64),
    seconds: Parts,
    /// Below one, cores in the same executor get in each other's way.
    sharing: f64,
    /// Zero if it is executors that talk to the driver, and one if it is tasks.
    chatter_by_core: f64,
    efficiency: f64,
    /// The most tasks that can run at once, and how abruptly that binds.
    cap: Option<(f64, f64)>,
    /// Whether the last, partly filled wave of tasks takes a whole wave's time.
    waves: Option<f64>,
    growth: Growth,
    /// Where cached data stops fitting, and each pass has to compute it again.
    cache: Option<Cliff>,
    /// Whether that is parallel work, rather than a slowdown of the whole job.
    recomputes: bool,
    spill: Option<Cliff>,
    gc: f64,
    usual_gib_per_core: f64,
    quirks: Quirks,
    /// The GiB a core, and in total, under which the job runs out of memory.
    fatal: (f64, f64),
}

struct Parts {
    serial: f64,
    parallel: f64,
    /// Disk and network work, which more executors share but more cores do not.
    per_executor: f64,
    tree: f64,
    chatter: f64,
    /// Computing the cached data once.
    pass: f64,
}

/// Exponents of the input size.
struct Growth {
    work: f64,
    serial: f64,
    tasks: f64,
    task_memory: f64,
}

/// A slowdown where memory falls short of a need.
struct Cliff {
    need_gib: f64,
    penalty: f64,
    width: f64,
    /// How much worse it keeps getting below the edge.
    slope: f64,
}

/// Small effects with no pattern, which repeat whenever a size does.
struct Quirks {
    seed: u64,
    of_pod: f64,
    of_size: f64,
    ripple: [f64; 3],
}

impl Curve {
    pub fn draw(dice: &mut Dice, space: &Space) -> Self {
        let [least, most] = space.total_cores;
        let total_cores = (least * most).sqrt();
        let (cores, gib) = space.usual_executor();
        let [lean, roomy] = space.gib_per_core();
        let runtime = dice.normal(5.8, 1.6).clamp(1.0, 10.5).exp();
        let serial = dice.normal(-1.5, 1.6).exp() + dice.log_uniform(0.5, 20.0) / runtime;
        let [per_executor, tree, chatter] =
            [dice.sometimes(0.1, 0.05, 1.0), dice.sometimes(0.3, 0.02, 0.3), dice.sometimes(0.3, 0.005, 0.7)];
        let unit = runtime / (1.0 + serial + per_executor + tree + chatter);
        let cache_need = least * lean * (most * roomy / (least * lean)).powf(dice.uniform(0.0, 0.9));
        let roughness = dice.log_uniform(0.3, 1.2);
        Self {
            reference: (total_cores, total_cores / cores),
            seconds: Parts {
                serial: serial * unit,
                parallel: unit,
                per_executor: per_executor * unit,
                tree: tree * unit,
                chatter: chatter * unit,
                pass: runtime * (cache_need / (total_cores * gib / cores)).powf(0.6),
            },
            sharing: 1.0 + dice.normal(0.0, 0.04) - dice.sometimes(0.1, 0.05, 0.4),
            chatter_by_core: dice.pick(&[0.0, 1.0]),
            efficiency: dice.normal(0.98, 0.06),
            cap: dice.chance(0.35).then(|| (dice.log_uniform(0.8 * least, 1.2 * most), dice.log_uniform(2.0, 10.0))),
            waves: dice.chance(0.12).then(|| dice.log_uniform(total_cores, 4.0 * most)),
            growth: Growth {
                work: dice.uniform(0.75, 1.2),
                serial: dice.uniform(0.0, 0.8),
                tasks: dice.pick(&[0.0, 1.0, 1.0]),
                task_memory: dice.pick(&[0.0, 0.5, 1.0]),
            },
            cache: dice.chance(0.33).then(|| Cliff {
                need_gib: cache_need,
                penalty: dice.log_uniform(0.5, 8.0),
                width: dice.log_uniform(0.02, 0.25),
                slope: dice.sometimes(0.5, 0.1, 1.0),
            }),
            recomputes: dice.chance(0.6),
            spill: dice.chance(0.2).then(|| Cliff {
                need_gib: dice.log_uniform(0.8 * lean, 1.3 * roomy),
                penalty: dice.log_uniform(0.05, 1.2),
                width: dice.log_uniform(0.05, 0.4),
                slope: dice.sometimes(0.5, 0.1, 1.0),
            }),
            gc: dice.normal(0.02, 0.05),
            usual_gib_per_core: gib / cores,
            quirks: Quirks {
                seed: dice.seed(),
                of_pod: roughness * dice.log_uniform(0.01, 0.08),
                of_size: roughness * dice.log_uniform(0.01, 0.05),
                ripple: [roughness * dice.log_uniform(0.01, 0.08), dice.uniform(1.0, 4.0), dice.uniform(0.0, 6.3)],
            },
            fatal: (dice.sometimes(0.2, 0.6 * lean, 0.9 * roomy), dice.sometimes(0.15, 0.1, 0.7) * cache_need),
        }
    }

    /// The typical runtime on `input` times the usual input.
    pub fn seconds(&self, size: Size, input: f64) -> f64 {
        let Self { seconds: parts, growth, .. } = self;
        let executors = f64::from(size.executors) / self.reference.1;
        let speed = self.busy_cores(size.total_cores(), input) / self.busy_cores(self.reference.0, 1.0);
        let width = f64::from(size.cores) * self.reference.1 / self.reference.0;
        let crowding = width.powf(1.0 - self.sharing);
        let work = input.powf(growth.work)
            * (parts.parallel * crowding / speed.powf(self.efficiency) + parts.per_executor / executors);
        let fixed = parts.serial * input.powf(growth.serial)
            + parts.tree * (1.0 + executors).log2()
            + parts.chatter * executors * width.powf(self.chatter_by_core);
        let slowdown = |cliff: &Option<Cliff>, gib: f64| cliff.as_ref().map_or(1.0, |cliff| cliff.slowdown(gib));
        let spill = slowdown(&self.spill, size.gib_per_core() / input.powf(growth.task_memory));
        let gc = (self.usual_gib_per_core / size.gib_per_core()).powf(self.gc);
        let misses = slowdown(&self.cache, size.total_gib() / input) - 1.0;
        let pass = if self.recomputes { parts.pass * input / speed } else { fixed + work };
        (fixed + work * spill * gc + misses * pass) * self.quirks.factor(size)
    }

    /// The probability that a run dies for lack of memory.
    pub fn starvation(&self, size: Size, input: f64) -> f64 {
        let shortfall = f64::max(
            self.fatal.0 * input.powf(self.growth.task_memory) / size.gib_per_core(),
            self.fatal.1 * input / size.total_gib(),
        );
        1.0 - 1.0 / (1.0 + shortfall.powi(16))
    }

    fn busy_cores(&self, cores: f64, input: f64) -> f64 {
        let tasks = |usual: f64| usual * input.powf(self.growth.tasks);
        let cores = self.waves.map_or(cores, |usual| (cores * tasks(usual) / (tasks(usual) / cores).ceil()).sqrt());
        self.cap.map_or(cores, |(usual, edge)| (cores.powf(-edge) + tasks(usual).powf(-edge)).powf(-1.0 / edge))
    }
}

impl Cliff {
    fn slowdown(&self, gib: f64) -> f64 {
        let shortfall = (self.need_gib / gib).ln();
        let past_edge = 1.0 / (1.0 + (-shortfall / self.width).exp());
        1.0 + self.penalty * past_edge * (1.0 + self.slope * shortfall.max(0.0))
    }
}

impl Quirks {
    fn factor(&self, size: Size) -> f64 {
        let [height, frequency, phase] = self.ripple;
        let ripple = height * (frequency * size.total_cores().ln() + phase).sin();
        let quirk = |executors: u32, deviation: f64| {
            let identity = u64::from(executors) << 40 | u64::from(size.cores) << 28 | size.memory.0;
            Dice::new(self.seed, identity).normal(0.0, deviation)
        };
        (ripple + quirk(0, self.of_pod) + quirk(size.executors, self.of_size)).exp()
    }
}
