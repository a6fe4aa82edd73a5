//! Which environment of the base each of the head's was.

use super::Environment;
use crate::world::Repository;

/// By its key or, if it has moved or got an Application, by the objects that they share. One that the head has
/// lost gets an empty one.
pub fn pair(heads: Vec<Environment>, mut bases: Vec<Environment>) -> Vec<(Environment, Repository)> {
    let is_incomplete = heads.iter().any(|it| it.git.is_incomplete || !it.git.gaps().is_empty());
    let is_one_to_one = heads.len() == 1 && bases.len() == 1;
    let by_key = heads.into_iter().map(|head| {
        let at = bases.iter().position(|it| is_one_to_one || it.key == head.key);
        (head, at.map(|at| bases.remove(at).git))
    });
    let mut pairs = Vec::new();
    for (head, base) in by_key.collect::<Vec<_>>() {
        let base = base.or_else(|| {
            let shared = |base: &Environment| {
                head.git.world.ids().filter(|id| base.git.world.get(id).is_some()).count()
            };
            let (_, at) = bases.iter().map(shared).zip(0..).filter(|(shared, _)| *shared > 0).max()?;
            Some(bases.remove(at).git)
        });
        pairs.push((head, base.unwrap_or_default()));
    }
    for Environment { name, key, git } in bases.into_iter().filter(|it| !it.git.is_empty()) {
        let mut nothing = Repository::default();
        nothing.is_incomplete = is_incomplete;
        pairs.push((Environment { name, key, git: nothing }, git));
    }
    pairs
}
