//! The first stage: who gets which port and hostname.
//!
//! `admit` judges a listener alone, against the fleet's grants and ports. `arbitrate` settles what is left
//! between rivals, and `contention` finds those rivals without looking at anyone else.

mod admit;
mod arbitrate;
mod contention;
mod hostnames;
mod table;

pub(crate) use admit::admit;
pub(crate) use arbitrate::arbitrate;
pub(crate) use contention::{Contention, Stake};
