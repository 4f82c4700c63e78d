//! What makes a Spark job unsafe to resize, in whole or in part.

use super::{Application, fields};
use crate::jobs::Refusal;

const GANGS: [&str; 3] = [
    "yunikorn.apache.org/task-groups",
    "pod-group.scheduling.sigs.k8s.io/min-available",
    "scheduling.volcano.sh/group-min-member",
];
pub const FIXED_GANG: &str = "a fixed gang size would not follow a resize";

impl Application<'_> {
    /// Refuses a job whose size is not in its executors, or is also written where foresize cannot change it.
    pub fn check(&self) -> Result<(), Refusal> {
        let conf = &self.conf;
        for key in ["spark.master", "spark.kubernetes.driver.master"] {
            if conf.text(key).is_some_and(|master| !master.starts_with("k8s://")) {
                return Err(conf.refuse(key, "its executors are not Kubernetes pods"));
            }
        }
        let names_a_gang =
            |key: &str| GANGS.iter().any(|gang| key.ends_with(gang)) || key.contains(".podGroupTemplate");
        let maps = self.pod_metadata.iter().flat_map(|at| [format!("{at}/annotations"), format!("{at}/labels")]);
        for map in maps.chain([super::conf::MAP.into()]) {
            if let Some((key, _)) = fields::entries(conf.object, &map).find(|(key, _)| names_a_gang(key)) {
                return Err(Refusal::at(&fields::child(&map, key), FIXED_GANG));
            }
        }
        Ok(())
    }

    /// Such jobs never end, or are bound by something other than cores, so a runtime says little about their size.
    pub fn advice_only(&self) -> Option<&'static str> {
        let has_key = |matches: fn(&str) -> bool| self.conf.entries().any(|(key, _)| matches(key));
        let program = [self.main_class, self.main_file].map(|name| name.unwrap_or_default().to_ascii_lowercase());
        let mentions = |word: &str| program.iter().any(|name| name.contains(word));
        let has_device = self.container_limits().any(|(resource, _)| resource.contains("gpu"));

        if self.has_gpu || has_device || has_key(|key| key.starts_with("spark.executor.resource.")) {
            Some("it uses GPUs")
        } else if mentions("thriftserver") || mentions("connectserver") {
            Some("it is a server")
        } else if self.restarts_always {
            Some("it always restarts, as a stream or a server does")
        } else if mentions("streaming")
            || has_key(|key| key.starts_with("spark.streaming.") || key.starts_with("spark.sql.streaming."))
        {
            Some("it is a streaming job")
        } else {
            None
        }
    }

    /// A pod template's CPU limit survives unless Spark is given one of its own.
    pub fn has_hidden_cpu_limit(&self) -> bool {
        self.conf.text(super::conf::CORE_LIMIT).is_none()
            && (self.has_template_file() || self.container_limits().any(|(resource, _)| resource == "cpu"))
    }

    /// Whether the driver's pod would not follow a change of its cores. Where only the executors have a CPU limit, a
    /// limit range may give the driver one.
    pub fn has_fixed_driver_cpu(&self) -> bool {
        let keys =
            ["request.cores", "limit.cores", "podTemplateFile"].map(|key| format!("spark.kubernetes.driver.{key}"));
        let mut containers = self.driver_spec.into_iter().flat_map(|spec| fields::items(spec, "/containers"));
        keys.iter().map(String::as_str).chain([super::conf::CORE_LIMIT]).any(|key| self.conf.text(key).is_some())
            || containers.any(|container| fields::get(container, "/resources/limits/cpu").is_some())
    }

    pub fn has_template_file(&self) -> bool {
        self.conf.text("spark.kubernetes.executor.podTemplateFile").is_some()
    }

    pub fn warnings(&self) -> Vec<String> {
        const IGNORED: &str = "spark.kubernetes.executor.memoryOverhead";
        let warning = |_| format!("Spark ignores {IGNORED}; the key is {}", super::conf::OVERHEAD);
        self.conf.text(IGNORED).map(warning).into_iter().collect()
    }

    fn container_limits(&self) -> impl Iterator<Item = (&str, &serde_json::Value)> {
        let containers = self.executor_specs.iter().flat_map(|spec| fields::items(spec, "/containers"));
        containers.flat_map(|container| fields::entries(container, "/resources/limits"))
    }
}
