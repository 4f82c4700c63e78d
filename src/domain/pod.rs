//! From a size to the pods that Spark asks Kubernetes for.

use super::{Cpu, Grant, Knob, Memory, Size};

/// One pod's requests and limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pod {
    pub cpu: Cpu,
    pub cpu_limit: Option<Cpu>,
    pub memory: Memory,
    pub memory_limit: Memory,
}

/// Memory that a pod gets beside its heap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overhead {
    Explicit(Memory),
    Factor { factor: f64, floor: Memory },
}

impl Overhead {
    pub fn over(self, heap: Memory) -> Memory {
        match self {
            Self::Explicit(memory) => memory,
            Self::Factor { factor, floor } => Memory((heap.0 as f64 * factor) as u64).max(floor),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Driver {
    pub cpu: Cpu,
    pub cpu_limit: Option<Cpu>,
    pub heap: Memory,
    pub overhead: Overhead,
    pub memory_limit: Option<Memory>,
}

/// A job's pods as submitted, and how they follow a change of size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PodShape {
    pub submitted: Size,
    /// Whether the number of executors is only a ceiling.
    pub is_dynamic: bool,
    pub driver: Driver,
    pub core_request: Option<Cpu>,
    pub core_limit: Option<Cpu>,
    pub memory_limit: Option<Memory>,
    pub overhead: Overhead,
    /// Off-heap and PySpark memory, which foresize never changes.
    pub fixed_memory: Memory,
    /// Whether Python or R processes live beside the JVM.
    pub has_workers: bool,
    pub task_cpus: f64,
    /// Room for shuffle and spill files on each executor.
    pub disk_bytes: Option<u64>,
}

impl PodShape {
    /// Spark's defaults for a JVM job.
    pub fn plain(submitted: Size) -> Self {
        let overhead = Overhead::Factor { factor: 0.1, floor: Memory(384) };
        Self {
            submitted,
            is_dynamic: false,
            driver: Driver { cpu: Cpu::whole(1), cpu_limit: None, heap: Memory(1024), overhead, memory_limit: None },
            core_request: None,
            core_limit: None,
            memory_limit: None,
            overhead,
            fixed_memory: Memory(0),
            has_workers: false,
            task_cpus: 1.0,
            disk_bytes: None,
        }
    }

    /// Tasks that one executor runs at once.
    pub fn slots(&self, size: Size) -> f64 {
        (f64::from(size.cores) / self.task_cpus + 1e-9).floor()
    }

    /// An explicit overhead grows with the heap or the cores, whichever grew more. It never shrinks, because
    /// nothing says how much of it is a fixed need.
    pub fn overhead(&self, size: Size) -> Memory {
        let heap_growth = size.memory.0 as f64 / self.submitted.memory.0 as f64;
        match self.overhead {
            Overhead::Explicit(memory) => memory.scaled(heap_growth.max(self.core_growth(size)).max(1.0)),
            Overhead::Factor { .. } => self.overhead.over(size.memory),
        }
    }

    /// The heap that leaves each slot of `size` what it was submitted with.
    pub fn proportional_heap(&self, size: Size) -> Memory {
        self.submitted.memory.scaled(self.slots(size) / self.slots(self.submitted))
    }

    /// Requests and limits keep the proportions that the author gave them.
    pub fn executor(&self, grant: impl Into<Grant>) -> Pod {
        let Grant { size, overhead, .. } = grant.into();
        let memory = size.memory + overhead.unwrap_or(self.overhead(size)) + self.fixed_memory;
        let usual = self.submitted.memory + self.overhead(self.submitted) + self.fixed_memory;
        let memory_growth = memory.0 as f64 / usual.0 as f64;
        Pod {
            cpu: self.core_request.map_or(Cpu::whole(size.cores), |cpu| cpu.scaled(self.core_growth(size))),
            cpu_limit: self.core_limit.map(|cpu| cpu.scaled(self.core_growth(size))),
            memory,
            memory_limit: self.memory_limit.map_or(memory, |limit| limit.scaled(memory_growth)),
        }
    }

    pub fn driver(&self, grant: impl Into<Grant>) -> Pod {
        let (grant, Driver { cpu, cpu_limit, heap: usual, overhead, memory_limit }) = (grant.into(), self.driver);
        let cpu = grant.tuning.get(Knob::DriverCores).map_or(cpu, Cpu::whole);
        let heap = grant.driver_memory.unwrap_or(usual);
        let memory = heap + grant.driver_overhead.unwrap_or(overhead.over(heap));
        let growth = memory.0 as f64 / (usual + overhead.over(usual)).0.max(1) as f64;
        Pod { cpu, cpu_limit, memory, memory_limit: memory_limit.map_or(memory, |limit| limit.scaled(growth)) }
    }

    pub fn footprint(&self, grant: impl Into<Grant>) -> Footprint {
        let grant = grant.into();
        self.footprint_with(grant, grant.size.executors.into())
    }

    /// The footprint while there are `executors` on average.
    pub fn footprint_with(&self, grant: Grant, executors: f64) -> Footprint {
        let (driver, executor) = (self.driver(grant), self.executor(grant));
        let total = |of: fn(&Pod) -> f64| of(&driver) + executors * of(&executor);
        Footprint {
            pods: total(|_| 1.0),
            cpu: total(|pod| pod.cpu.cores()),
            cpu_limit: total(|pod| pod.cpu_limit.unwrap_or(pod.cpu).cores()),
            gib: total(|pod| pod.memory.gib()),
            gib_limit: total(|pod| pod.memory_limit.gib()),
        }
    }

    pub fn core_growth(&self, size: Size) -> f64 {
        f64::from(size.cores) / f64::from(self.submitted.cores)
    }
}

/// The sum over a job's pods, driver included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Footprint {
    pub pods: f64,
    pub cpu: f64,
    pub cpu_limit: f64,
    pub gib: f64,
    pub gib_limit: f64,
}
