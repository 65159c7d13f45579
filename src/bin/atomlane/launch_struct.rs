//! Filling structs field by field, from a `.npy` file or a list.

use atomlane::{Element, Error, Field, HostVector, Number, Result, Scalar};
use npyz::DType;

use crate::npy::{self, Column, Layout, MOST_ITEM_BYTES, Npy};

/// One number of a struct: its offset and its type.
type Place = (usize, Scalar);

/// Structs from a structured array, from a plain one with a row for each, or from their bytes.
/// Gives the layout to save them in too.
pub fn from_npy(element: &Element, file: &Npy) -> Result<(HostVector, Layout)> {
    let Layout { shape, dtype } = &file.layout;
    if element.size() > MOST_ITEM_BYTES && *dtype != npy::dtype_of(Scalar::U8) {
        return Err(Error::limit(
            "the size of a struct that is filled by its fields",
            MOST_ITEM_BYTES,
        ));
    }
    let places = places(element, 0).filter(|_| element.size() <= MOST_ITEM_BYTES);
    let (pairs, item_bytes, shape) = match (dtype, places) {
        (DType::Record(_), Some(_)) => {
            let pairs = pair(element, 0, dtype, 0).map_err(|why| {
                Error::Invalid(format!("{why}; the file's fields are {}", dtype.descr()))
            })?;
            (pairs, file.layout.item_bytes(), shape.clone())
        }
        // With no fields to go by, only the size can be checked.
        (DType::Record(_), None) if file.layout.item_bytes() == element.size() => {
            return Ok((from_bytes(element, &file.items)?, file.layout.clone()));
        }
        (DType::Plain(_), places) => {
            let own = npy::columns(dtype, 0)?;
            let is_bytes = own[0].scalar == Scalar::U8;
            let rows = places.and_then(|places| {
                let per_row =
                    Some(places.len() / own.len()).filter(|n| n * own.len() == places.len());
                let shape = rows_in(shape, per_row? as u64, is_bytes)?;
                Some((places, per_row?, shape))
            });
            let Some((places, per_row, shape)) = rows else {
                return match is_bytes {
                    true => Ok((from_bytes(element, &file.items)?, file.layout.clone())),
                    false => Err(refusal(element, &file.layout)),
                };
            };
            let columns = npy::columns(&DType::Array(per_row as u64, dtype.clone().into()), 0)?;
            (places.into_iter().zip(columns).collect(), per_row * file.layout.item_bytes(), shape)
        }
        _ => return Err(refusal(element, &file.layout)),
    };
    let items = file.items.chunks_exact(item_bytes);
    let mut structs = HostVector::zeros(element.clone(), items.len())?;
    for (item, filled) in items.zip(structs.bytes_mut().chunks_exact_mut(element.size())) {
        for &((offset, scalar), column) in &pairs {
            column.convert(item, scalar, &mut filled[offset..])?;
        }
    }
    Ok((structs, Layout { shape, dtype: dtype_of(element) }))
}

/// One struct from a number for each of its own, or else from its bytes.
pub fn from_list(element: &Element, numbers: Vec<Number>) -> Result<HostVector> {
    let Some(places) = places(element, 0).filter(|places| places.len() == numbers.len()) else {
        return from_listed_bytes(element, numbers);
    };
    let mut filled = HostVector::zeros(element.clone(), 1)?;
    for ((offset, scalar), number) in places.into_iter().zip(numbers) {
        let field = HostVector::from_numbers(scalar, [number])?;
        filled.bytes_mut()[offset..][..scalar.size()].copy_from_slice(field.bytes());
    }
    Ok(filled)
}

pub fn from_listed_bytes(element: &Element, numbers: Vec<Number>) -> Result<HostVector> {
    let bytes = HostVector::from_numbers(Scalar::U8, numbers);
    bytes.and_then(|bytes| from_bytes(element, bytes.bytes())).map_err(|cause| {
        Error::Invalid(format!("{cause}; such a list is bytes, and a .npy file fills fields"))
    })
}

pub fn from_bytes(element: &Element, bytes: &[u8]) -> Result<HostVector> {
    if bytes.len().checked_rem(element.size()) != Some(0) {
        let len = bytes.len();
        return Err(Error::Invalid(format!("{len} bytes are not a whole number of {element}")));
    }
    let mut structs = HostVector::zeros(element.clone(), bytes.len() / element.size())?;
    structs.bytes_mut().copy_from_slice(bytes);
    Ok(structs)
}

fn refusal(element: &Element, layout: &Layout) -> Error {
    let (dtype, shape) = (layout.dtype.descr(), &layout.shape);
    let wanted = match places(element, 0) {
        Some(places) => {
            format!("a row of {} numbers for each, or a structured array", places.len())
        }
        None => "its bytes as uint8, since its fields overlap or are not known".to_owned(),
    };
    Error::Invalid(format!(
        "the file holds {dtype} in the shape {shape:?}, and {element} takes {wanted}"
    ))
}

/// The shape that is left once the last axes are taken as rows of `per_row`. A flat array is rows
/// end to end, unless it is of bytes, which stand for themselves.
fn rows_in(shape: &[u64], per_row: u64, is_bytes: bool) -> Option<Vec<u64>> {
    match *shape {
        _ if per_row == 0 => None,
        [] | [_] if is_bytes => None,
        [len] => len.is_multiple_of(per_row).then(|| vec![len / per_row]),
        _ => (0..=shape.len())
            .find(|&kept| {
                shape[kept..].iter().fold(1, |row: u64, &len| row.saturating_mul(len)) == per_row
            })
            .map(|kept| shape[..kept].to_vec()),
    }
}

/// Each of its numbers in order, unless its fields overlap or are not known.
fn places(element: &Element, offset: usize) -> Option<Vec<Place>> {
    match (element, element.fields()) {
        (&Element::Numbers { scalar, width }, _) => Some(
            (0..width.into()).map(|lane: usize| (offset + lane * scalar.size(), scalar)).collect(),
        ),
        (_, []) => None,
        (_, fields)
            if fields.windows(2).any(|two| two[0].offset + two[0].size() > two[1].offset) =>
        {
            None
        }
        _ if element.size() > MOST_ITEM_BYTES => None,
        (_, fields) => {
            let each = fields.iter().map(|field| places_of_field(field, offset));
            Some(each.collect::<Option<Vec<_>>>()?.concat())
        }
    }
}

fn places_of_field(field: &Field, offset: usize) -> Option<Vec<Place>> {
    let at = |index| places(&field.element, offset + field.offset + index * field.element.size());
    Some((0..field.count()).map(at).collect::<Option<Vec<_>>>()?.concat())
}

/// Finds the file's number for each of a struct's, or says why it cannot.
///
/// Fields go by name, wherever the file has them, since NumPy packs them unless told otherwise.
/// Under other names they go by position, if those are NumPy's own or the layouts are the same.
fn pair(
    element: &Element,
    to: usize,
    dtype: &DType,
    from: usize,
) -> Result<Vec<(Place, Column)>, String> {
    let (fields, mut theirs, mut offset) = (element.fields(), Vec::new(), from);
    for field in if let DType::Record(all) = dtype { &all[..] } else { &[] } {
        theirs.extend((!npy::is_padding(field)).then_some((field, offset)));
        offset += field.dtype.num_bytes().unwrap_or(0);
    }
    if fields.len() != theirs.len() {
        return Err(format!(
            "{element} has {} fields, and is given {}",
            fields.len(),
            theirs.len()
        ));
    }
    let named = |field: &Field| theirs.iter().position(|(other, _)| other.name == field.name);
    let by_name = fields.iter().all(|field| named(field).is_some());

    let mut pairs = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let (given, offset) = theirs[named(field).filter(|_| by_name).unwrap_or(index)];
        let found = pair_field(field, to, &given.dtype, offset)?;
        let is_alike = |&((place, scalar), column): &(Place, Column)| {
            (place - to, scalar) == (column.offset - from, column.scalar)
        };
        let is_placed = named(field).is_none_or(|position| position == index)
            && (given.name == format!("f{index}")
                || given.name == field.name
                || found.iter().all(is_alike));
        if !by_name && !is_placed {
            return Err(format!(
                "`{}` has neither the name of `{field}` nor its type and offset",
                given.name
            ));
        }
        pairs.extend(found);
    }
    Ok(pairs)
}

fn pair_field(
    field: &Field,
    to: usize,
    dtype: &DType,
    from: usize,
) -> Result<Vec<(Place, Column)>, String> {
    let (mut inner, mut count) = (dtype, 1_usize);
    while let DType::Array(length, of) = inner {
        (inner, count) = (of, count.saturating_mul(*length as usize));
    }
    if let (DType::Record(_), [_, ..], true) =
        (inner, field.element.fields(), count == field.count())
    {
        let (ours, theirs) = (field.element.size(), inner.num_bytes().unwrap_or(0));
        let at = |index| {
            pair(&field.element, to + field.offset + index * ours, inner, from + index * theirs)
        };
        return Ok((0..count).map(at).collect::<Result<Vec<_>, _>>()?.concat());
    }
    let places = places_of_field(field, to).unwrap_or_default();
    let mut columns = npy::columns(dtype, from).map_err(|error| error.to_string())?;
    // A vector of three may be given with its fourth place, as it is saved.
    if matches!(field.element, Element::Numbers { width: 3, .. })
        && columns.len() == 4 * field.count()
    {
        columns = columns.chunks(4).flat_map(|vector| &vector[..3]).copied().collect();
    }
    if places.len() != columns.len() {
        return Err(format!(
            "`{field}` has {} numbers, and is given {}",
            places.len(),
            columns.len()
        ));
    }
    let pairs: Vec<_> = places.into_iter().zip(columns).collect();
    match pairs
        .iter()
        .find(|((_, scalar), column)| scalar.is_integer() != column.scalar.is_integer())
    {
        Some((_, column)) => Err(format!("`{field}` is given {}", column.scalar)),
        None => Ok(pairs),
    }
}

/// NumPy's type for an element whose [`places`] are known.
fn dtype_of(element: &Element) -> DType {
    let array = |inner: DType, &length: &usize| DType::Array(length as u64, inner.into());
    if let Element::Numbers { scalar, width } = *element {
        let lanes = (width > 1).then_some(element.size() / scalar.size());
        return lanes.iter().fold(npy::dtype_of(scalar), array);
    }
    let gap = |bytes: usize| {
        (bytes > 0)
            .then(|| npyz::Field { name: String::new(), dtype: npy::plain(&format!("V{bytes}")) })
    };
    let (mut fields, mut end) = (Vec::new(), 0);
    for (index, field) in element.fields().iter().enumerate() {
        let name = if field.name.is_empty() { format!("f{index}") } else { field.name.clone() };
        let dtype = field.lengths.iter().rev().fold(dtype_of(&field.element), array);
        fields.extend(gap(field.offset - end).into_iter().chain([npyz::Field { name, dtype }]));
        end = field.offset + field.size();
    }
    fields.extend(gap(element.size() - end));
    DType::Record(fields)
}
