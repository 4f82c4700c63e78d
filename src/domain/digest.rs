use sha2::{Digest, Sha256};

/// SHA-256 in hexadecimal. Stored names hold its first digits, so it must never change.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_the_standards_own_example() {
        assert_eq!(format!("{:.12}", super::digest("abc")), "ba7816bf8f01");
    }
}
