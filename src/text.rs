//! Reading text however it was saved, and small pieces of wording.

use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

/// Reads a whole text file, refusing one over `limit` bytes without reading the rest.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let too_large = || {
        let message = format!("`{}` is over the limit of {}", path.display(), size(limit));
        Error::new(message).help("check that this is the file you meant")
    };
    let file = fs_err::File::open(path)?;
    let length = file.metadata()?.len();
    if length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize);
    // A pipe reports no length, so the read is bounded as well.
    if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(too_large());
    }
    Ok(decode(bytes))
}

/// Decodes UTF-8, UTF-16 or UTF-32, with or without a byte order mark. Anything else is read as
/// Latin-1, so that an accent in a comment saved by an older editor does no harm.
pub fn decode(bytes: Vec<u8>) -> String {
    let mut text = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] => utf32(&bytes, u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, ..] => utf32(&bytes, u32::from_be_bytes),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes).unwrap_or_else(|error| mixed(error.as_bytes())),
    };
    let marks = text.len() - text.trim_start_matches('\u{feff}').len();
    text.drain(..marks);
    text
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit))
        .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> String {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    units
        .map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

fn mixed(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}

/// Makes a JSON string an HCL string with the same value.
pub fn escape_templates(json: &str) -> String {
    json.replace("${", "$${").replace("%{", "%%{")
}

/// `1 file`, `2 files`: for nouns whose plural adds an `s`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A size in decimal units, as the S3 console shows it.
pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// The candidate that a mistyped word most likely meant.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_encoding_reads_the_same() {
        let text = "{\"é\": 1}\r\n";
        for saved in [text.to_owned(), format!("\u{feff}{text}")] {
            let little = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
            assert_eq!(decode(little), text);
            assert_eq!(decode(big), text);
            assert_eq!(decode(saved.into_bytes()), text);
        }
        assert_eq!(decode(b"{\"\xe9\": 1}\r\n".to_vec()), text);
    }

    #[test]
    fn a_size_never_rounds_up_to_a_thousand() {
        assert_eq!(size(999), "999 B");
        assert_eq!(size(999_950), "1.0 MB");
        assert_eq!(size(262_144_000), "262.1 MB");
    }
}
