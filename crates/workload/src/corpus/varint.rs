//! Block ids in little room: each as its difference from the one before, in as few bytes as that takes.
//!
//! A trace numbers new blocks in order, so most take one byte in place of eight.

pub(crate) fn pack(ids: &[u64]) -> Vec<u8> {
    let (mut bytes, mut before) = (Vec::with_capacity(ids.len() + 24), 0);
    for id in ids {
        let mut rest = id.wrapping_sub(std::mem::replace(&mut before, *id));
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
    bytes
}

pub(crate) fn unpack(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.split_inclusive(|byte| *byte < 0x80).scan(0u64, |id, step| {
        *id = id.wrapping_add(step.iter().rfold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)));
        Some(*id)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_ids_come_back() {
        let ids = [0, 1, 2, 130, 129, u64::MAX, 0, 0, 1 << 63];
        assert_eq!(unpack(&pack(&ids)).collect::<Vec<_>>(), ids);
    }
}
