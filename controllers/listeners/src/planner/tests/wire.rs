//! Protocol buffers as text, by field number, so that a golden file shows every byte that Envoy is sent.

use prost::encoding::{WireType, decode_key, decode_varint};

/// `None` if the bytes are not a message.
pub fn text(mut bytes: &[u8]) -> Option<String> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (number, type_) = decode_key(&mut bytes).ok()?;
        let value = match type_ {
            WireType::Varint => format!("={}", decode_varint(&mut bytes).ok()?),
            WireType::SixtyFourBit => {
                format!("={}", f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
            }
            WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                let inner = bytes.split_off(..length)?;
                match str::from_utf8(inner) {
                    Ok(word) if !word.is_empty() && !word.contains(|c: char| c.is_control()) => {
                        let is_type = word.starts_with("type.googleapis.com/");
                        format!("'{}'", if is_type { word.rsplit('.').next()? } else { word })
                    }
                    _ => format!("{{{}}}", text(inner).unwrap_or_else(|| format!("{inner:?}"))),
                }
            }
            _ => return None,
        };
        fields.push(format!("{number}{value}"));
    }
    Some(fields.join(" "))
}
