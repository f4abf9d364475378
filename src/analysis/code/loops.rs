//! The loops of a function. A jump backwards does not make one, as rare paths lie at the end of a
//! function and jump back to where they left off.

use super::{instruction::Flow, listing::Listing};

pub struct Loop {
    /// The indices of its instructions, in order, with those of any loop within it.
    pub body: Vec<usize>,
    /// The samples in it that are in no loop within it.
    pub own_samples: usize,
    pub is_innermost: bool,
}

/// For each instruction, those that control can go to from it.
fn successors(listing: &Listing) -> Vec<Vec<usize>> {
    let all = &listing.instructions;
    let last_return = all.iter().rposition(|one| one.flow == Flow::Return);
    let mut successors = vec![Vec::new(); all.len()];
    let mut last_indirect = None;
    for (index, one) in all.iter().enumerate() {
        successors[index].extend(one.target.and_then(|target| listing.index_at(target)));
        if one.flow == Flow::IndirectJump {
            last_indirect = Some(index);
        }
        let Some(next) = all.get(index + 1) else {
            break;
        };
        // Among the rare paths, a call that is followed by the start of another path is a trap.
        let is_rare = last_return.is_some_and(|last| index > last);
        let traps = is_rare && one.flow == Flow::Call && next.label.is_some();
        if one.flow.may_go_on() && !traps {
            successors[index].push(index + 1);
        } else if let Some(jump) = last_indirect.filter(|_| next.label.is_none()) {
            // What nothing else leads to is taken for a case of the nearest table.
            successors[jump].push(index + 1);
        }
    }
    successors
}

/// For each instruction, those that lead to it and that the function's entry leads to.
fn predecessors(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    let mut pending = vec![0];
    while let Some(from) = pending.pop() {
        for to in successors[from].iter().copied() {
            if to != 0 && predecessors[to].is_empty() {
                pending.push(to);
            }
            predecessors[to].push(from);
        }
    }
    predecessors
}

/// The instructions that lead to `end` without passing `head`. None if the function's entry does,
/// since `end` is then in no loop that begins at `head`.
fn way_round(predecessors: &[Vec<usize>], head: usize, end: usize) -> Option<Vec<usize>> {
    let mut is_seen = vec![false; predecessors.len()];
    is_seen[head] = true;
    let mut body = vec![head];
    let mut pending = vec![end];
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut is_seen[index], true) {
            continue;
        }
        if index == 0 {
            return None;
        }
        body.push(index);
        pending.extend(predecessors[index].iter().rev());
    }
    Some(body)
}

/// The natural loops, the smallest first.
pub fn find(listing: &Listing) -> Vec<Loop> {
    if listing.instructions.is_empty() {
        return Vec::new();
    }
    let predecessors = predecessors(&successors(listing));
    let mut bodies = Vec::new();
    for (head, ends) in predecessors.iter().enumerate() {
        if ends.len() < 2 && head > 0 {
            continue;
        }
        let ways = ends.iter().map(|end| way_round(&predecessors, head, *end));
        let mut body: Vec<usize> = ways.flatten().flatten().collect();
        body.sort_unstable();
        body.dedup();
        bodies.extend((!body.is_empty()).then_some(body));
    }
    bodies.sort_by_key(Vec::len);
    let mut is_taken = vec![false; predecessors.len()];
    let with_samples = |body: Vec<usize>| {
        let is_new = |index: &usize| !std::mem::replace(&mut is_taken[*index], true);
        let own: Vec<usize> = body.iter().copied().filter(is_new).collect();
        let samples = own.iter().map(|it| listing.instructions[*it].samples);
        Loop {
            own_samples: samples.sum(),
            is_innermost: own.len() == body.len(),
            body,
        }
    };
    bodies.into_iter().map(with_samples).collect()
}
