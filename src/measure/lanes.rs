//! Visiting several benchmarks at once. A *lane* is the cores of one job, and a whole visit stays in
//! one lane, so both sides of a ratio share a core.

use std::{
    cmp::Reverse,
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
};

use anyhow::Result;

use crate::sys::cores::{self, Capacity};

/// The processes that are alive at once may take this share of the memory.
pub const MEMORY_SHARE: u64 = 4;
/// What a group of JITs takes.
const GROUP_KIB: u64 = 1 << 20;

/// The logical processors of each lane. Without `jobs` there are as many as the machine suits, and
/// never more than the `visits` that could be made at once.
pub fn divide(capacity: &Capacity, jobs: Option<u32>, visits: usize) -> Vec<Vec<usize>> {
    let by_memory = (capacity.memory_kib / MEMORY_SHARE / GROUP_KIB) as usize;
    let wanted = jobs.map_or(capacity.quota.min(by_memory), |jobs| jobs as usize);
    let count = wanted.min(capacity.cores.len()).min(visits).max(1);
    let each = (capacity.cores.len() / count).max(1);
    let lanes = capacity.cores.chunks(each).take(count);
    lanes.map(<[_]>::concat).collect()
}

/// Puts long visits first, so that no lane begins one as the others run out of work. Those of the
/// same number of whole seconds keep their order.
pub fn longest_first<T>(visits: &mut [T], typical_ns: impl Fn(&T) -> Option<f64>) {
    visits.sort_by_key(|visit| Reverse((typical_ns(visit).unwrap_or(0.0) / 1e9) as u64));
}

/// Something that works on the processors of one lane.
pub struct Lane<W> {
    pub processors: Vec<usize>,
    pub worker: W,
}

/// Has each item worked on in the first lane that is free, and hands each result to `take` on this
/// thread as it comes. No item is begun after an error.
pub fn spread<W: Sync, T: Sync, R: Send>(
    lanes: &[Lane<W>],
    items: &[T],
    work: impl Fn(&W, &T) -> Result<R> + Sync,
    mut take: impl FnMut(&T, R) -> Result<()>,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let stop = || next.store(items.len(), Ordering::Relaxed);
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        for lane in lanes {
            let (sender, next, work) = (sender.clone(), &next, &work);
            scope.spawn(move || {
                cores::confine(&lane.processors);
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let result = work(&lane.worker, item).inspect_err(|_| stop());
                    sender.send((item, result)).ok();
                }
            });
        }
        drop(sender);
        // What the other lanes have finished meanwhile is still taken, so that nothing is lost.
        let mut first_error = None;
        for (item, result) in results {
            if let Err(error) = result.and_then(|result| take(item, result)) {
                stop();
                first_error.get_or_insert(error);
            }
        }
        first_error.map_or(Ok(()), Err)
    })
}

#[cfg(test)]
mod tests {
    use std::{
        collections::BTreeSet,
        sync::{Barrier, Mutex},
    };

    use anyhow::ensure;

    use super::*;

    /// 64 cores of two threads each, numbered as Linux does.
    fn server(quota: usize, memory_gib: u64) -> Capacity {
        Capacity {
            cores: (0..64).map(|core| vec![core, core + 64]).collect(),
            quota,
            memory_kib: memory_gib << 20,
        }
    }

    #[test]
    fn the_default_follows_cores_quota_memory_and_work() {
        let count = |capacity, jobs, visits| divide(&capacity, jobs, visits).len();
        assert_eq!(count(server(128, 512), None, 90), 64);
        assert_eq!(count(server(6, 512), None, 90), 6);
        assert_eq!(count(server(128, 32), None, 90), 8);
        assert_eq!(count(server(128, 2), None, 90), 1);
        assert_eq!(count(server(128, 512), None, 10), 10);
        assert_eq!(count(server(6, 2), Some(20), 90), 20);
        assert_eq!(count(server(128, 512), Some(200), 90), 64);
    }

    #[test]
    fn no_two_lanes_share_a_core() {
        for jobs in 1..=64 {
            let lanes = divide(&server(128, 512), Some(jobs), 90);
            let cores = |lane: &Vec<usize>| BTreeSet::from_iter(lane.iter().map(|one| one % 64));
            let all: Vec<usize> = lanes.iter().flat_map(cores).collect();
            assert_eq!(all.len(), BTreeSet::from_iter(&all).len());
            assert!(lanes.iter().all(|lane| lane.len() == lanes[0].len()));
        }
    }

    #[test]
    fn long_visits_go_first_and_the_others_stay_shuffled() {
        let mut visits = [Some(2e8), Some(3e9), None, Some(9e8), Some(15e9)];
        longest_first(&mut visits, |ns| *ns);
        assert_eq!(visits, [Some(15e9), Some(3e9), Some(2e8), None, Some(9e8)]);
    }

    fn lanes(count: usize) -> Vec<Lane<Mutex<()>>> {
        let lane = |_| Lane {
            processors: Vec::new(),
            worker: Mutex::new(()),
        };
        (0..count).map(lane).collect()
    }

    #[test]
    fn all_64_lanes_work_at_once_each_on_one_visit() {
        let all_busy = Barrier::new(64);
        let visits: Vec<usize> = (0..64 * 3).collect();
        let mut taken = Vec::new();
        let work = |lane: &Mutex<()>, visit: &usize| {
            let _alone = lane.try_lock().unwrap();
            all_busy.wait();
            Ok(*visit)
        };
        let take = |visit: &usize, result| {
            assert_eq!(*visit, result);
            taken.push(result);
            Ok(())
        };
        spread(&lanes(64), &visits, work, take).unwrap();
        taken.sort();
        assert_eq!(taken, visits);
    }

    #[test]
    fn an_error_keeps_the_visits_that_were_under_way() {
        let all_busy = Barrier::new(8);
        let visits: Vec<usize> = (0..8).collect();
        let mut taken = 0;
        let work = |_: &Mutex<()>, visit: &usize| {
            all_busy.wait();
            ensure!(*visit != 3, "the disk is full");
            Ok(())
        };
        let take = |_: &usize, ()| {
            taken += 1;
            Ok(())
        };
        let error = spread(&lanes(8), &visits, work, take).unwrap_err();
        assert_eq!((error.to_string().as_str(), taken), ("the disk is full", 7));
    }
}
