//! A set of communicators' numbers.

use crate::capacity::Capacity;
use crate::config::{Config, spills};
use crate::slab::Array;
use crate::wire::envelope::Context;

/// The world and the confirmations are always members, and zeros are the set of those alone.
pub(crate) struct Contexts<C: Config>(Array<u32, C::ContextWords>);

impl<C: Config> Clone for Contexts<C> {
    fn clone(&self) -> Self {
        let mut copy = Self(Array::filled(0));
        copy.words().iter_mut().zip(self.0.as_slice()).for_each(|(to, from)| *to = *from);
        copy
    }
}

impl<C: Config> Contexts<C> {
    pub fn contains(&self, context: Context) -> bool {
        let number = usize::from(context.communicator());
        number == 0
            || (spills::<C>() || C::ContextWords::N == 128) && context == Context::CONFIRMATIONS
            || self.0.as_slice().get(number / 32).is_some_and(|word| word >> (number % 32) & 1 != 0)
    }

    pub fn set(&mut self, context: Context, is_member: bool) {
        let number = usize::from(context.communicator());
        if let Some(word) = self.words().get_mut(number / 32) {
            *word = *word & !(1 << (number % 32)) | u32::from(is_member) << (number % 32);
        }
    }

    /// The first that is not a member, going round from number `start`.
    pub fn free_from(&self, start: u16) -> Option<Context> {
        let all = 32 * self.0.as_slice().len();
        let numbers = (0..all).map(|step| (usize::from(start) + step) % all);
        numbers.map(|number| Context::user(number as u16)).find(|free| !self.contains(*free))
    }

    pub fn count(&self) -> usize {
        self.0.as_slice().iter().map(|word| word.count_ones() as usize).sum::<usize>() + 1
    }

    /// A bit for each number but the world's.
    pub fn words(&mut self) -> &mut [u32] {
        self.0.as_mut_slice()
    }
}
