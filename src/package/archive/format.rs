//! The zip container, as PKWARE's APPNOTE describes it. Every byte here is part of users' hashes.
//!
//! The zip crates either compress by themselves, or add timestamp fields and data descriptors.

use std::io::{self, Write};

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const CENTRAL_HEADER: &[u8] = b"PK\x01\x02";
const END: &[u8] = b"PK\x05\x06";
const END_64: &[u8] = b"PK\x06\x06";
const END_64_LOCATOR: &[u8] = b"PK\x06\x07";

const VERSION: u16 = 20;
const VERSION_64: u16 = 45;
const MADE_ON_UNIX: u16 = 3 << 8;
const NAME_IS_UTF8: u16 = 1 << 11;
const STORED: u16 = 0;
const DEFLATED: u16 = 8;
/// 1980-01-01, the first day that a zip can express.
const DATE: u16 = (1 << 5) | 1;

pub struct ZipEntryHeader<'a> {
    pub path: &'a str,
    pub executable: bool,
    pub crc: u32,
    pub size: u64,
}

pub struct ZipFormatWriter<W> {
    sink: W,
    offset: u64,
    entries: u64,
    directory: Vec<u8>,
}

/// Appends numbers in little-endian order.
macro_rules! put {
    ($bytes:expr, $($number:expr),+) => { $($bytes.extend_from_slice(&$number.to_le_bytes());)+ };
}

impl<W: Write> ZipFormatWriter<W> {
    pub fn new(sink: W) -> Self {
        Self {
            sink,
            offset: 0,
            entries: 0,
            directory: Vec::new(),
        }
    }

    /// `data` is deflated if it is shorter than the file, and otherwise the file itself.
    pub fn add(&mut self, header: &ZipEntryHeader, data: &[u8]) -> io::Result<()> {
        let name = header.path.as_bytes();
        let stored_size = data.len() as u64;
        let flags = if name.is_ascii() { 0 } else { NAME_IS_UTF8 };
        let method = if stored_size < header.size {
            DEFLATED
        } else {
            STORED
        };
        let mode: u32 = if header.executable {
            0o100_755
        } else {
            0o100_644
        };
        let (time, extra_length, comment_length, disk, attributes) = (0u16, 0u16, 0u16, 0u16, 0u16);

        let central = &mut self.directory;
        central.extend_from_slice(CENTRAL_HEADER);
        put!(central, MADE_ON_UNIX | VERSION);
        let start = central.len();
        put!(central, VERSION, flags, method, time, DATE, header.crc);
        put!(central, fit::<u32>(stored_size)?, fit::<u32>(header.size)?);
        put!(central, fit::<u16>(name.len() as u64)?, extra_length);
        // The local header repeats these fields.
        let shared = start..central.len();
        put!(central, comment_length, disk, attributes, mode << 16);
        put!(central, fit::<u32>(self.offset)?);
        central.extend_from_slice(name);

        for bytes in [LOCAL_HEADER, &central[shared], name, data] {
            self.sink.write_all(bytes)?;
            self.offset += bytes.len() as u64;
        }
        self.entries += 1;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        let (start, length) = (self.offset, self.directory.len() as u64);
        let tail = &mut self.directory;
        // Lambda's size limit leaves the count as the only field that can overflow.
        let short_count = u16::try_from(self.entries).unwrap_or(u16::MAX);
        if short_count == u16::MAX {
            let (rest_of_record, disk, disks) = (44u64, 0u32, 1u32);
            tail.extend_from_slice(END_64);
            put!(tail, rest_of_record, MADE_ON_UNIX | VERSION_64, VERSION_64);
            put!(tail, disk, disk, self.entries, self.entries, length, start);
            tail.extend_from_slice(END_64_LOCATOR);
            put!(tail, disk, start + length, disks);
        }
        let (disk, comment_length) = (0u16, 0u16);
        tail.extend_from_slice(END);
        put!(tail, disk, disk, short_count, short_count);
        put!(
            tail,
            fit::<u32>(length)?,
            fit::<u32>(start)?,
            comment_length
        );
        self.sink.write_all(tail)?;
        Ok(self.sink)
    }
}

fn fit<T: TryFrom<u64>>(number: u64) -> io::Result<T> {
    T::try_from(number).map_err(|_| io::Error::other("a path or a size is too large for a zip"))
}
