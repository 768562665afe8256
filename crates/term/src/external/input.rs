//! A cursor over untrusted bytes. Running out of them is a `Badarg`.

use crate::{Error, Result};

pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline(always)]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or(Error::Badarg)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Error::Badarg)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline(always)]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// A big-endian length of `N` bytes.
    #[inline(always)]
    pub fn length<const N: usize>(&mut self) -> Result<usize> {
        let mut word = [0; 4];
        word[4 - N..].copy_from_slice(&self.array::<N>()?);
        Ok(u32::from_be_bytes(word) as usize)
    }

    /// A length of `N` bytes, and then that many bytes.
    #[inline(always)]
    pub fn counted<const N: usize>(&mut self) -> Result<&'a [u8]> {
        let len = self.length::<N>()?;
        self.bytes(len)
    }
}
