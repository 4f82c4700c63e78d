//! The least that must be written to change a size, coupled settings included.

use serde_json::Value;

use super::{Application, conf};
use crate::{
    domain::{Grant, Knob, Overhead, Size, units},
    jobs::{Fields, Refusal},
};

impl Application<'_> {
    pub fn resize(&self, grant: Grant) -> Result<Fields, Refusal> {
        let (conf, size) = (&self.conf, grant.size);
        let shape = self.shape()?;
        let submitted = shape.submitted;
        let (pod, usual) = (shape.executor(size), shape.executor(submitted));
        let mut changes: Vec<(&str, Value)> = Vec::new();

        if size.executors != submitted.executors && shape.is_dynamic {
            changes.push((conf::MAX_EXECUTORS, size.executors.into()));
            // The count starts at the largest of these, which Spark refuses if it is above the ceiling.
            for key in [conf::MIN_EXECUTORS, conf::INITIAL_EXECUTORS, conf::INSTANCES] {
                let count = conf.parse(key, |text| units::count(text, 0, Size::MAX_EXECUTORS))?;
                changes.extend(count.filter(|count| *count > size.executors).map(|_| (key, size.executors.into())));
            }
        } else if size.executors != submitted.executors {
            changes.push((conf::INSTANCES, size.executors.into()));
        }
        if size.cores != submitted.cores {
            changes.push((conf::CORES, size.cores.into()));
            changes.extend(shape.core_request.map(|_| (conf::CORE_REQUEST, pod.cpu.to_string().into())));
        }
        if pod.cpu_limit != usual.cpu_limit {
            changes.extend(pod.cpu_limit.map(|limit| (conf::CORE_LIMIT, limit.to_string().into())));
        }
        if size.memory != submitted.memory {
            changes.push((conf::MEMORY, size.memory.to_string().into()));
        }
        let overhead = grant.overhead.unwrap_or(shape.overhead(size));
        let is_written = match shape.overhead {
            Overhead::Explicit(explicit) => explicit != overhead,
            Overhead::Factor { .. } => grant.overhead.is_some(),
        };
        if is_written {
            let is_old = conf.text(conf::OVERHEAD).is_none() && conf.text(conf::OLD_OVERHEAD).is_some();
            changes.push((if is_old { conf::OLD_OVERHEAD } else { conf::OVERHEAD }, overhead.to_string().into()));
        }
        for (key, memory) in
            [(Grant::DRIVER_MEMORY, grant.driver_memory), (Grant::DRIVER_OVERHEAD, grant.driver_overhead)]
        {
            changes.extend(memory.map(|memory| (key, memory.to_string().into())));
        }
        for (knob, value) in grant.tuning.iter() {
            changes
                .push((knob.key(), if knob == Knob::DriverCores { value.into() } else { knob.spelled(value).into() }));
        }

        let place = |(key, value): (&str, Value)| {
            let pointer = conf.pointer_to_write(key);
            let in_map = pointer.starts_with(conf::MAP);
            (pointer, if in_map { super::fields::spelled(&value).into() } else { value })
        };
        Ok(changes.into_iter().map(place).collect())
    }
}
