//! The procedure of each type.

use atomlane_core::{Atom, AtomType, Error, NamedType, Value};
use atomlane_script::embed::{Datum, Embedding};

use crate::call::{Args, Outcome};
use crate::scm::Scm;

pub fn construct(space: &mut Embedding, made: NamedType, args: &mut Args) -> Outcome {
    match made.atom_type {
        Some(AtomType::ATOM_SPACE) => {
            Err(Error::Unsupported("frames are not supported".to_owned()))?
        }
        Some(own) if own.is_link() => link(space, own, args),
        Some(own) => Ok(space.node(node(own, args)?)?.into()),
        None => value(made.name, args).map(Scm::from),
    }
}

pub fn link(space: &mut Embedding, link: AtomType, args: &mut Args) -> Outcome {
    Ok(space.link(link, &args.flattened("an atom", Scm::as_datum)?)?.into())
}

/// It is not stored.
pub fn node(node: AtomType, args: &mut Args) -> Outcome<Atom> {
    if node != AtomType::NUMBER {
        let name = args.take("a name", Scm::as_name)?;
        return args.end().and_then(|()| Ok(Atom::node(node, &name)?));
    }
    let word =
        |given: Scm| given.as_real().map(|real| format!("{real:?}")).or_else(|| given.as_string());
    Ok(Atom::node(node, &args.flattened("a number", word)?.join(" "))?)
}

fn value(name: &str, args: &mut Args) -> Outcome<Datum> {
    let numbers = |args: &mut Args| args.flattened("a number", Scm::as_real);
    let members = |args: &mut Args| args.flattened("an atom or a value", Scm::as_datum);
    let narrow = |given: Scm| {
        let wide = given.as_real()?;
        Some(wide as f32).filter(|narrow| narrow.is_finite() == wide.is_finite())
    };
    let bit = |given: Scm| {
        given
            .as_bool()
            .or(given.as_integer().filter(|bit| matches!(bit, 0 | 1)).map(|bit| bit == 1))
    };
    let made = match name {
        "FloatValue" => Value::Float(numbers(args)?).into(),
        "Float32Value" => {
            Value::Float32(args.flattened("a number that fits in 32 bits", narrow)?).into()
        }
        "BoolValue" => Value::Bool(args.flattened("a boolean, 0 or 1", bit)?).into(),
        "StringValue" => Value::String(args.flattened("a string", Scm::as_string)?).into(),
        "LinkValue" => Datum::list(&members(args)?)?,
        "UnisetValue" => Datum::container(Value::Uniset, &members(args)?)?,
        "QueueValue" => Datum::container(Value::Queue, &members(args)?)?,
        "VoidValue" => Value::Void.into(),
        "OpenclFloatValue" => Datum::device_vector(&numbers(args)?),
        "RandomStream" => Datum::random(if args.is_empty() { 1 } else { args.index()? })?,
        _ => Err(Error::Unsupported(format!("making a {name} is not supported")))?,
    };
    args.end().map(|()| made)
}
