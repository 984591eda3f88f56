//! How projects share something of which a gateway has only so much.

use std::collections::HashMap;

use arcstr::ArcStr;

/// When the room is full, any project can still have this fraction of it.
const ASSURED_SHARE: usize = 16;

/// How much each project is using.
#[derive(Default)]
pub(super) struct Shares {
    by_project: HashMap<ArcStr, usize>,
    total: usize,
}

impl Shares {
    /// Whether a project may take `amount` more. One project alone can fill the room. Each of the
    /// others then still gets a share, as though the largest were not there. So the total stays
    /// under twice the room.
    pub(super) fn fits(&self, project: &str, amount: usize, room: usize) -> bool {
        self.total + amount <= room || {
            let own = self.by_project.get(project).unwrap_or(&0);
            let largest = self.by_project.values().max().unwrap_or(&0);
            own + amount <= room / ASSURED_SHARE && self.total - largest + amount <= room
        }
    }

    pub(super) fn take(&mut self, project: &ArcStr, amount: usize) {
        *self.by_project.entry(project.clone()).or_default() += amount;
        self.total += amount;
    }

    pub(super) fn give_back(&mut self, project: &str, amount: usize) {
        match self.by_project.get_mut(project) {
            Some(own) if *own > amount => *own -= amount,
            _ => drop(self.by_project.remove(project)),
        }
        self.total -= amount;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How much the project gets before it is refused.
    fn fill(shares: &mut Shares, project: usize) -> usize {
        let (project, before) = (ArcStr::from(project.to_string()), shares.total);
        while shares.fits(&project, 1, 160) {
            shares.take(&project, 1);
        }
        shares.total - before
    }

    #[test]
    fn one_project_gets_all_the_room_and_leaves_the_next_sixteen_a_share() {
        let mut shares = Shares::default();
        let taken: Vec<_> = (0..18).map(|project| fill(&mut shares, project)).collect();
        assert_eq!(taken, [&[160][..], &[10; 16], &[0]].concat());

        shares.give_back("0", 160);
        shares.give_back("1", 10);
        assert_eq!((shares.by_project.len(), fill(&mut shares, 0)), (15, 10));
    }
}
