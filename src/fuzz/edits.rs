//! Interprets a fuzzer's bytes as edits to a tree of values. Mutating the encoded bytes directly
//! would seldom leave a valid tree.

use ciborium::Value;

/// Applies the edits in `script`. Each has one byte for each step down the tree, and then seven
/// bytes that say what to change there.
pub(super) fn apply(tree: &mut Value, mut script: &[u8]) {
    while edit(tree, &mut script).is_some() {}
}

fn edit(value: &mut Value, script: &mut &[u8]) -> Option<()> {
    let mut children: Vec<&mut Value> = match value {
        Value::Map(fields) => fields.iter_mut().map(|field| &mut field.1).collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() {
        let child = usize::from(*script.split_off_first()?) % (children.len() + 1);
        if child < children.len() {
            return edit(children.swap_remove(child), script);
        }
    }
    let [operation, low, high, number @ ..]: [u8; 7] = script.split_off(..7)?.try_into().ok()?;
    change(
        value,
        operation % 4,
        u16::from_le_bytes([low, high]).into(),
        u32::from_le_bytes(number),
    );
    Some(())
}

fn change(value: &mut Value, operation: u8, index: usize, number: u32) {
    let wide = u64::from(number);
    match (&mut *value, operation) {
        (Value::Integer(old), 0) => {
            *value =
                u64::try_from(*old).unwrap_or(0).wrapping_add_signed((number as i8).into()).into();
        }
        (Value::Integer(_), 1) => *value = (u64::MAX - wide).into(),
        (Value::Integer(_), 2) => *value = (wide << (index % 33)).into(),
        (Value::Integer(_) | Value::Null, _) => *value = wide.into(),
        (Value::Float(float), _) => *float = f32::from_bits(number).into(),
        (Value::Bool(flag), _) => *flag = !*flag,
        (Value::Text(text), _) => {
            *text = String::from_utf8_lossy(&number.to_le_bytes()[operation.into()..]).into()
        }
        (Value::Bytes(bytes), 0) => bytes.resize(4 * index, 0),
        (Value::Bytes(bytes), _) if bytes.len() >= 4 => {
            let words = bytes.as_chunks_mut().0;
            words[index % words.len()] = number.to_le_bytes();
        }
        (Value::Array(items), 0 | 1) if !items.is_empty() => {
            drop(items.remove(index % items.len()))
        }
        (Value::Array(items), _) if !items.is_empty() => {
            items.push(items[index % items.len()].clone())
        }
        _ => *value = Value::Null,
    }
}
