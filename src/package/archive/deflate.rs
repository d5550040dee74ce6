//! How hard each file is compressed. Every choice here is part of users' hashes.

use libdeflater::{CompressionLvl, Compressor};

// Large files need level 5 to stay within 1% of `zip`, while small ones have too few matches to
// repay the search.
const LEVEL: i32 = 5;
const SMALL_FILE_LEVEL: i32 = 1;
const SMALL_FILE: usize = 32 << 10;

/// Most of botocore's bytes are in gzip files, and deflating them again saves 0.04%.
const GZIP: &[u8] = b"\x1f\x8b\x08";

pub struct Deflater {
    thorough: Compressor,
    quick: Compressor,
    output: Vec<u8>,
}

impl Deflater {
    pub fn new() -> Self {
        let at = |level| Compressor::new(CompressionLvl::new(level).expect("a valid level"));
        Self {
            thorough: at(LEVEL),
            quick: at(SMALL_FILE_LEVEL),
            output: Vec::new(),
        }
    }

    /// The content deflated, or as it is if that would not shorten it.
    pub fn shortest<'a>(&'a mut self, content: &'a [u8]) -> &'a [u8] {
        let compressor = match content.len() {
            _ if content.starts_with(GZIP) => return content,
            ..SMALL_FILE => &mut self.quick,
            _ => &mut self.thorough,
        };
        let room = compressor.deflate_compress_bound(content.len());
        if self.output.len() < room {
            self.output = vec![0; room];
        }
        let length = compressor.deflate_compress(content, &mut self.output);
        let deflated = &self.output[..length.expect("the output has room for any result")];
        std::cmp::min_by_key(content, deflated, |bytes| bytes.len())
    }
}
