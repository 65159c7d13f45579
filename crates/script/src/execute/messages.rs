//! The messages of an `OpenclNode`.

use atomlane_atomese::expr::{Expr, is_stream};
use atomlane_atomese::parse_atom;
use atomlane_atomese::print::excerpt;
use atomlane_core::{Atom, AtomType, Error, Result, Value};

use super::evaluate::Evaluator;
use super::item::Item;
use super::job::{Argument, Request};
use super::kernel_description;
use super::node::Trust;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Message {
    Open,
    Connected,
    Description,
    Write,
    Read,
    Stream,
    Barrier,
    Close,
}

const MESSAGES: [(&str, Message); 8] = [
    ("*-open-*", Message::Open),
    ("*-connected?-*", Message::Connected),
    ("*-description-*", Message::Description),
    ("*-write-*", Message::Write),
    ("*-read-*", Message::Read),
    ("*-stream-*", Message::Stream),
    ("*-barrier-*", Message::Barrier),
    ("*-close-*", Message::Close),
];

impl Message {
    /// The message that a key means to an atom, if any. OpenCog's ordinary keys, such as
    /// `*-TruthValueKey-*`, have capitals, so a starred name with none is taken for a slip.
    pub fn of(atom: &Atom, key: &Atom) -> Result<Option<Self>> {
        let is_predicate = key.atom_type() == AtomType::PREDICATE;
        let Some(name) = key.name().filter(|_| is_predicate && is_stream(atom)) else {
            return Ok(None);
        };
        let known = MESSAGES.iter().find(|(known, _)| *known == name);
        if known.is_none() && name.starts_with("*-") && !name.contains(char::is_uppercase) {
            return Err(Error::Invalid(format!(
                "an OpenclNode has no message `{}`; its messages are: {}",
                excerpt(name),
                MESSAGES.map(|(known, _)| known).join(", ")
            )));
        }
        Ok(known.map(|&(_, message)| message))
    }

    fn misused(self, proper_use: &str) -> Error {
        let name = MESSAGES.iter().find(|(_, known)| *known == self).map_or("", |(name, _)| name);
        Error::Invalid(format!("`{name}` is {proper_use}"))
    }
}

impl Evaluator<'_> {
    pub fn ask(&mut self, atom: &Atom, message: Message) -> Result<Item> {
        let node = self.streams.node(atom);
        match message {
            Message::Connected => Ok(Item::Value(Value::Bool(vec![node.is_open()]))),
            Message::Description => {
                let program = node.program("describe the kernels")?;
                parse_atom(&kernel_description(program.signatures())).map(Item::of_atom)
            }
            Message::Read => node.read(),
            Message::Stream => node.read_all().map(Item::Rows),
            _ => Err(message.misused("sent with SetValue or cog-set-value!, and cannot be read")),
        }
    }

    pub fn tell(&mut self, atom: &Atom, message: Message, argument: Item) -> Result<()> {
        match message {
            Message::Open => self.open(atom, argument)?,
            Message::Write => self.write(atom, argument)?,
            Message::Barrier => self.streams.node(atom).barrier(),
            Message::Close => self.streams.node(atom).close(),
            _ => return Err(message.misused("read with ValueOf or cog-value, and cannot be set")),
        }
        Ok(())
    }

    fn open(&mut self, atom: &Atom, argument: Item) -> Result<()> {
        match self.resolve_item(argument)? {
            Item::Value(Value::Atom(wanted))
                if wanted.atom_type() == AtomType::TYPE
                    && matches!(wanted.name(), Some("FloatValue" | "NumberNode")) =>
            {
                let url = atom.name().unwrap_or_default();
                if self.is_triggered && matches!(self.trust, Trust::MemorySafe) {
                    return Err(Error::Unsupported(
                        "a Trigger may open a kernel only under `run` or `scheme`".to_owned(),
                    ));
                }
                self.script.streams.node(atom).open(&self.script.registry, url, &self.form.folder)
            }
            other => Err(Error::Invalid(format!(
                "`*-open-*` takes (Type 'FloatValue) or (Type 'NumberNode), not {other}"
            ))),
        }
    }

    fn write(&mut self, atom: &Atom, argument: Item) -> Result<()> {
        self.streams.node(atom).program("write")?;
        let place = self.form.place.clone();
        let request = match self.resolve_item(argument)? {
            Item::Vector(vector) => return self.streams.node(atom).upload(vector, place),
            Item::Job(job) => Request {
                kernel: job.kernel.clone(),
                args: job.args.iter().cloned().map(Argument::of).collect::<Result<_>>()?,
                length: Some(job.length),
            },
            other => self.request(&other)?,
        };
        self.script.streams.node(atom).write(request, self.trust, place)
    }

    fn request(&mut self, job: &Item) -> Result<Request> {
        let link = job.link();
        let (kernel, args) = link.as_ref().and_then(Expr::job).ok_or_else(|| {
            Error::Invalid(format!(
                "`*-write-*` takes (Section (Item \"kernel\") (ConnectorSeq ...)), a job that was \
                 read back, or an OpenclFloatValue, not {job}"
            ))
        })?;
        let args = args.iter().map(|arg| self.argument(arg)).collect::<Result<_>>()?;
        Ok(Request { kernel: kernel.to_owned(), args, length: None })
    }

    fn argument(&mut self, tree: &Expr) -> Result<Argument> {
        let item = self.resolve(tree)?;
        let Some(mark) = item.link().filter(|link| link.head() == "Connector") else {
            return Argument::of(item);
        };
        if let [length] = mark.children()
            && let Some(&[length]) = self.resolve(length)?.numbers().as_deref()
        {
            return Ok(Argument::Mark(length));
        }
        Err(Error::Invalid(format!("a job's Connector holds one number, unlike {item}")))
    }
}
