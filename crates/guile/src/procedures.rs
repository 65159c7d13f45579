//! The procedures that are written in Rust. `modules.scm` has the others.

use atomlane_core::{Atom, AtomId, AtomType, NamedType, StoredAtom};
use atomlane_formats::snapshot::Stored;
use atomlane_script::embed::{Datum, Embedding};

use crate::call::{Args, Outcome};
use crate::constructors::{self, construct};
use crate::scm::Scm;

pub type Procedure = fn(&mut Embedding, &mut Args) -> Outcome;

/// Those that start with `%` are not exported, and those for files have a module of their own.
pub const PROCEDURES: &[(&str, Procedure)] = &[
    ("cog-new-node", new_node),
    ("cog-new-link", new_link),
    ("cog-new-value", new_value),
    ("cog-node", find_node),
    ("cog-link", find_link),
    ("cog-execute!", execute),
    ("cog-extract!", |space, args| extract(space, args, false)),
    ("cog-extract-recursive!", |space, args| extract(space, args, true)),
    ("cog-value", value),
    ("cog-set-value!", set_value),
    ("cog-inc-value!", increment),
    ("cog-keys", |space, args| Ok(Scm::list(space.keys(&args.atom()?)?))),
    ("cog-value->list", |space, args| Ok(Scm::list(space.elements(&args.value()?)?))),
    ("cog-value-ref", element),
    ("cog-outgoing-atom", element),
    ("cog-name", name),
    ("cog-type", |_, args| Ok(Scm::symbol(args.value()?.type_name()))),
    ("cog-subtype?", is_subtype),
    ("cog-get-types", types),
    ("cog-incoming-set", |space, args| atoms(space, args, incoming)),
    ("cog-incoming-size", |space, args| Ok(incoming(space, args)?.len().into())),
    ("cog-incoming-by-type", |space, args| atoms(space, args, incoming_by_type)),
    ("cog-incoming-size-by-type", |space, args| Ok(incoming_by_type(space, args)?.len().into())),
    ("cog-get-atoms", |space, args| atoms(space, args, of_type)),
    ("cog-count-atoms", |space, args| Ok(of_type(space, args)?.len().into())),
    ("cog-get-all-roots", |space, args| atoms(space, args, roots)),
    ("cog-report-counts", counts),
    ("%stored?", |space, args| Ok(space.id(&args.atom()?)?.is_some().into())),
    ("%space", |_, _| Ok(Atom::node(AtomType::ATOM_SPACE, "main")?.into())),
    ("%show", |space, args| Ok(space.show(&args.value()?)?.as_str().into())),
    ("load-file", load_file),
    ("save-file", save_file),
];

fn new_node(space: &mut Embedding, args: &mut Args) -> Outcome {
    let node = constructors::node(AtomType::node(&args.type_name()?)?, args)?;
    Ok(space.node(node)?.into())
}

fn new_link(space: &mut Embedding, args: &mut Args) -> Outcome {
    constructors::link(space, AtomType::link(&args.type_name()?)?, args)
}

fn new_value(space: &mut Embedding, args: &mut Args) -> Outcome {
    construct(space, args.named_type()?, args)
}

fn find_node(space: &mut Embedding, args: &mut Args) -> Outcome {
    let node = constructors::node(AtomType::node(&args.type_name()?)?, args)?;
    if_stored(space, node)
}

fn find_link(space: &mut Embedding, args: &mut Args) -> Outcome {
    let link = AtomType::link(&args.type_name()?)?;
    let children = args.flattened("an atom", |given| given.as_datum()?.atom().cloned())?;
    if_stored(space, Atom::link(link, children)?)
}

fn if_stored(space: &mut Embedding, atom: Atom) -> Outcome {
    Ok(space.id(&atom)?.map(|_| atom).into())
}

fn execute(space: &mut Embedding, args: &mut Args) -> Outcome {
    let atom = args.form()?;
    args.end()?;
    Ok(space.execute(&atom)?.into())
}

fn extract(space: &mut Embedding, args: &mut Args, is_recursive: bool) -> Outcome {
    let atom = args.atom()?;
    args.end()?;
    space.extract(&atom, is_recursive)?;
    Ok(Scm::FALSE)
}

fn value(space: &mut Embedding, args: &mut Args) -> Outcome {
    let (atom, key) = (args.form()?, args.form()?);
    args.end()?;
    Ok(space.value(&atom, &key)?.into())
}

fn set_value(space: &mut Embedding, args: &mut Args) -> Outcome {
    let given = args.peek();
    let (atom, key) = (args.form()?, args.form()?);
    let erases = |given| (given == Scm::FALSE || given == Scm::EMPTY).then_some(None);
    let value: Option<Datum> =
        args.take("a value or #f", |given| erases(given).or(given.as_datum().map(Some)))?;
    args.end()?;
    space.set_value(&atom, &key, value.as_ref())?;
    Ok(given)
}

fn increment(space: &mut Embedding, args: &mut Args) -> Outcome {
    let given = args.peek();
    let (atom, key) = (args.atom()?, args.atom()?);
    let (step, index) = (args.take("a number", Scm::as_real)?, args.index()?);
    args.end()?;
    space.increment(&atom, &key, step, index)?;
    Ok(given)
}

/// A key may come before the index, for the value under it.
fn element(space: &mut Embedding, args: &mut Args) -> Outcome {
    let mut whole = args.value()?;
    if args.peek().as_datum().is_some() {
        whole = space.value(&whole, &args.form()?)?.ok_or_else(|| args.out_of_range())?;
    }
    let index = args.index()?;
    Ok(space.element(&whole, index)?.ok_or_else(|| args.out_of_range())?.into())
}

fn name(_: &mut Embedding, args: &mut Args) -> Outcome {
    args.take("a node", |given| given.as_datum()?.atom()?.name().map(Scm::from))
}

fn is_subtype(_: &mut Embedding, args: &mut Args) -> Outcome {
    let (parent, child) = (args.named_type()?, args.named_type()?);
    Ok(child.is_a(parent.name).into())
}

fn types(_: &mut Embedding, _: &mut Args) -> Outcome {
    Ok(Scm::list(NamedType::all().iter().map(|known| Scm::symbol(known.name))))
}

fn atoms(
    space: &mut Embedding,
    args: &mut Args,
    find: fn(&mut Embedding, &mut Args) -> Outcome<Vec<AtomId>>,
) -> Outcome {
    let ids = find(space, args)?;
    Ok(Scm::list(space.table()?.get_many(&ids)?))
}

fn incoming(space: &mut Embedding, args: &mut Args) -> Outcome<Vec<AtomId>> {
    let Some(id) = space.id(&args.atom()?)? else { return Ok(Vec::new()) };
    Ok(space.table()?.incoming(id)?)
}

fn incoming_by_type(space: &mut Embedding, args: &mut Args) -> Outcome<Vec<AtomId>> {
    let (links, wanted) = (incoming(space, args)?, AtomType::link(&args.type_name()?)?);
    let fetched = space.table()?.fetch(&links)?;
    let is_wanted = |link| matches!(link, StoredAtom::Link(own, _) if own == wanted);
    let pairs = links.into_iter().zip(fetched.iter());
    Ok(pairs.filter_map(|(id, link)| is_wanted(link).then_some(id)).collect())
}

/// A second argument asks for the subtypes too.
fn of_type(space: &mut Embedding, args: &mut Args) -> Outcome<Vec<AtomId>> {
    let (wanted, has_subtypes) = (args.named_type()?, args.flag()?);
    let mut types = AtomType::all();
    types.retain(|&own| Some(own) == wanted.atom_type || has_subtypes && own.is_a(wanted.name));
    Ok(space.table()?.transaction(|table| table.atoms_of_types(&types, 0))?.to_vec()?)
}

fn roots(space: &mut Embedding, _: &mut Args) -> Outcome<Vec<AtomId>> {
    let table = space.table()?;
    let holders = table.incoming_many(&Vec::from_iter(table.ids()))?;
    let pairs = table.ids().zip(holders.iter());
    Ok(pairs.filter_map(|(id, links)| links.is_empty().then_some(id)).collect())
}

fn counts(space: &mut Embedding, _: &mut Args) -> Outcome {
    let counts = space.table()?.count_types()?.into_iter();
    Ok(Scm::list(counts.map(|(own, count)| Scm::symbol(own.name()).cons((count as usize).into()))))
}

fn load_file(space: &mut Embedding, args: &mut Args) -> Outcome {
    let path = args.take("a path", Scm::as_string)?;
    args.end()?;
    if let Some(text) = Stored::file(path)?.into_atomese(space.table()?)? {
        space.load(text)?;
    }
    Ok(Scm::TRUE)
}

fn save_file(space: &mut Embedding, args: &mut Args) -> Outcome {
    let path = args.take("a path", Scm::as_string)?;
    args.end()?;
    space.save_values()?;
    atomlane_formats::save(space.table()?, path)?;
    Ok(Scm::TRUE)
}
