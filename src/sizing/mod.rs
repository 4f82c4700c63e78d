//! From a job and what surrounds it to a decision and a patched job. The webhook and the command line share this.

mod case;
mod catalog;
mod copy;
mod pools;
pub mod reapply;
mod room;
mod rules;
mod shelf;
mod workload;

pub use case::{Case, stamped};
pub use catalog::Catalog;
pub use copy::original;
pub use pools::Pools;
pub use rules::Policy;
pub use shelf::{Entry, Key, Listing, Shelf, Stock};
pub use workload::Workload;
