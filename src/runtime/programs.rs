//! What a runtime is asked to run, as far as that bears on its install and its identity.

use std::collections::BTreeSet;

use super::recipe::Topic;
use crate::model::feature::{ModuleKind, ModuleKinds};

#[derive(Debug, Clone)]
pub struct Programs {
    /// The kinds of benchmark. They decide whether results under an earlier recipe still count.
    pub topics: BTreeSet<Topic>,
    /// Components may need tools, which then enter the runtime's identity.
    pub kinds: ModuleKinds,
}

/// For a command with no workload, which may run any kind of benchmark.
impl Default for Programs {
    fn default() -> Self {
        Self {
            topics: [Topic::Files, Topic::Process].into(),
            kinds: ModuleKinds::new(),
        }
    }
}

impl Programs {
    /// The kind by which a runtime is started and known. Components add to what core modules need,
    /// and scripts need none of that.
    pub fn plain_kind(&self) -> ModuleKind {
        let script = self.kinds.get(&ModuleKind::Script);
        script.copied().unwrap_or(ModuleKind::Core)
    }

    pub fn component_kinds(&self) -> impl Iterator<Item = ModuleKind> {
        self.kinds
            .iter()
            .copied()
            .filter(|kind| kind.is_component())
    }
}
