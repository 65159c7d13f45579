//! The rows that a query gave, still on the device.

use std::sync::Arc;

use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Batch, Buffer, Result, Value};
use atomlane_query::{Explanation, Matches, Query, Rule, Variable};

/// The most rows that are kept as a `LinkValue`, or that a `Filter` evaluates one by one.
pub const MAX_HOST_ROWS: usize = 1 << 24;

/// The rows of a `Meet`, computed as they are asked for, or the distinct rewrites of a `Query`.
#[derive(Clone)]
pub struct Answer {
    #[doc(hidden)]
    pub table: AtomTable,
    names: Arc<[String]>,
    source: Source,
    /// The query that it has all rows of, if those are its matches.
    whole: Option<Arc<Query>>,
}

#[derive(Clone)]
enum Source {
    Matches(Matches),
    Listed { query: Arc<Query>, rows: Chunk },
}

/// Some rows of an [`Answer`].
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The number of rows, which a query with no variables has too.
    pub len: usize,
    /// A column for each name. An unbound variable is [`AtomId::NONE`].
    pub columns: Vec<Buffer<AtomId>>,
    /// The count of each row, if they are [groups](Answer::of_counts). Its name is the last.
    pub counts: Option<Buffer<f64>>,
}

impl From<atomlane_query::Rows> for Chunk {
    fn from(rows: atomlane_query::Rows) -> Self {
        Self { len: rows.len(), columns: rows.columns().to_vec(), counts: None }
    }
}

impl Answer {
    /// The rows of a query that was run on a table.
    pub fn of_matches(table: &AtomTable, matches: Matches) -> Self {
        let names = matches.variables().iter().map(|variable| variable.name().to_owned()).collect();
        Self { table: table.clone(), names, source: Source::Matches(matches), whole: None }
    }

    /// Runs a query on a table.
    pub fn of_query(table: &AtomTable, query: Query) -> Result<Self> {
        let answer = Self::of_matches(table, query.run(table)?);
        Ok(Self { whole: Some(query.into()), ..answer })
    }

    /// Applies a rule to a table.
    pub fn of_rule(table: &AtomTable, rule: Rule) -> Result<Self> {
        Ok(Self::of_rewrites(table, rule.query().clone(), rule.apply(table)?.into()))
    }

    /// Each distinct binding of a query's variables of some names, and then its number of rows, which
    /// is called `count`. They come largest first, and there are at most `top`.
    pub fn of_counts(
        table: &AtomTable,
        query: Query,
        names: &[impl AsRef<str>],
        top: usize,
    ) -> Result<Self> {
        let variables = Vec::from_iter(names.iter().map(|name| Variable::new(name.as_ref())));
        let groups = query.group_by(&variables).count().run(table)?;
        let groups = groups.top(top, &groups.values()[0])?;
        let rows = Chunk {
            len: groups.len(),
            columns: groups.keys().to_vec(),
            counts: Some(groups.values()[0].clone()),
        };
        let names = names.iter().map(AsRef::as_ref).chain(["count"]).map(str::to_owned).collect();
        Ok(Self::listed(table, names, query, rows))
    }

    /// Rewrites that were made on the host, row after row.
    #[doc(hidden)]
    pub fn of_atoms(table: &AtomTable, query: Query, width: usize, atoms: &[Atom]) -> Result<Self> {
        let mut batch = Batch::new();
        let cells = atoms.iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?;
        let (mut table, mut ids) = (table.clone(), table.find_batch(&batch)?);
        // A `State` that a later row replaced has no id, so such rows get a table of their own.
        if ids.as_slice().contains(&AtomId::NONE) {
            table = table.device().atom_table()?;
            ids = table.add_batch(&batch)?;
        }
        let column = |first| {
            let cells = cells.iter().skip(first).step_by(width);
            table.device().upload(&Vec::from_iter(cells.filter_map(|&cell| ids.get(cell))))
        };
        let columns = (0..width).map(column).collect::<Result<_>>()?;
        Ok(Self::of_rewrites(
            &table,
            query,
            Chunk { len: atoms.len() / width, columns, counts: None },
        ))
    }

    /// Some of the rows of a query.
    #[doc(hidden)]
    pub fn of_rows(table: &AtomTable, query: Query, rows: Chunk) -> Self {
        let names = query.variables().iter().map(|variable| variable.name().to_owned()).collect();
        Self::listed(table, names, query, rows)
    }

    #[doc(hidden)]
    pub fn of_rewrites(table: &AtomTable, query: Query, rows: Chunk) -> Self {
        let names = match rows.columns.len() {
            1 => ["rewrite".to_owned()].into(),
            width => (1..=width).map(|position| format!("rewrite {position}")).collect(),
        };
        Self::listed(table, names, query, rows)
    }

    fn listed(table: &AtomTable, names: Arc<[String]>, query: Query, rows: Chunk) -> Self {
        let source = Source::Listed { query: query.into(), rows };
        Self { table: table.clone(), names, source, whole: None }
    }

    /// The table of its atoms.
    pub fn table(&self) -> &AtomTable {
        &self.table
    }

    /// Its plan, unless its rows are listed, as a rule's are and those that the host has tested.
    pub fn matches(&self) -> Option<&Matches> {
        if let Source::Matches(matches) = &self.source { Some(matches) } else { None }
    }

    /// Its query, if it was made [of one](Self::of_query) and has all of the rows.
    pub fn query(&self) -> Option<&Query> {
        self.whole.as_deref()
    }

    /// Whether its last column is [counts](Self::of_counts).
    pub fn has_counts(&self) -> bool {
        matches!(self.source, Source::Listed { rows: Chunk { counts: Some(_), .. }, .. })
    }

    /// The names of its columns: the variables', or `rewrite`, numbered if there are several.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Only its first rows. A `Query` has stored all of its rewrites regardless.
    pub fn limit(self, most: u64) -> Result<Self> {
        let source = match self.source {
            Source::Matches(matches) => Source::Matches(matches.limit(most)),
            Source::Listed { query, rows } => {
                let len = most.min(rows.len as u64) as usize;
                let counts = rows.counts.map(|counts| counts.slice(..len)).transpose()?;
                let columns = rows.columns.iter().map(|column| column.slice(..len));
                Source::Listed {
                    query,
                    rows: Chunk { len, columns: columns.collect::<Result<_>>()?, counts },
                }
            }
        };
        Ok(Self { source, whole: None, ..self })
    }

    /// The number of its rows.
    pub fn count(&self) -> Result<u64> {
        match &self.source {
            Source::Matches(matches) => matches.count(),
            Source::Listed { rows, .. } => Ok(rows.len as u64),
        }
    }

    /// Its rows in order. A `Meet` computes each chunk when it is asked for.
    pub fn chunks(&self) -> Box<dyn Iterator<Item = Result<Chunk>> + Send> {
        match &self.source {
            Source::Matches(matches) => Box::new(matches.chunks().map(|rows| Ok(rows?.into()))),
            Source::Listed { rows, .. } => Box::new(std::iter::once(Ok(rows.clone()))),
        }
    }

    /// All of its rows at once, which must fit on the device.
    pub fn rows(&self) -> Result<Chunk> {
        match &self.source {
            Source::Matches(matches) => matches.rows().map(Chunk::from),
            Source::Listed { rows, .. } => Ok(rows.clone()),
        }
    }

    /// Runs the join again, and reports on each step. A `Query` now sees its own rewrites.
    pub fn explain(&self) -> Result<Explanation> {
        match &self.source {
            Source::Matches(matches) => matches.explain(),
            Source::Listed { query, .. } => query.run(&self.table)?.explain(),
        }
    }

    /// Copies its rows to the host: a bare atom for one column, and otherwise a `LinkValue`.
    #[doc(hidden)]
    pub fn to_values(&self) -> Result<Vec<Value>> {
        let counts = match &self.source {
            Source::Listed { rows: Chunk { counts: Some(counts), .. }, .. } => counts.to_vec()?,
            _ => Vec::new(),
        };
        let mut counts = counts.into_iter().map(|count| Value::Float(vec![count]));
        let value = |row: Vec<Atom>| {
            row_of(row.into_iter().map(Value::Atom).chain(counts.next()).collect())
        };
        Ok(self.to_atoms()?.into_iter().map(value).collect())
    }

    #[doc(hidden)]
    pub fn to_atoms(&self) -> Result<Vec<Vec<Atom>>> {
        if self.clone().limit(MAX_HOST_ROWS as u64 + 1)?.count()? > MAX_HOST_ROWS as u64 {
            return Err(atomlane_core::Error::limit(
                "the number of rows kept as a value",
                MAX_HOST_ROWS,
            ));
        }
        let mut rows = Vec::new();
        for chunk in self.chunks() {
            let chunk = chunk?;
            let columns = chunk.columns.iter().zip(self.names());
            let columns = columns.map(|(ids, name)| atoms_of(&self.table, &ids.to_vec()?, name));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let row = |row: usize| columns.iter().map(|atoms| atoms[row].clone()).collect();
            rows.extend((0..chunk.len).map(row));
        }
        Ok(rows)
    }
}

/// A bare cell for one column, and otherwise a `LinkValue`.
pub fn row_of(cells: Vec<Value>) -> Value {
    <[Value; 1]>::try_from(cells).map_or_else(Value::Link, |[only]| only)
}

/// The atoms of a variable's column. Where it is unbound, it stands for itself.
pub fn atoms_of(table: &AtomTable, ids: &[AtomId], variable: &str) -> Result<Vec<Atom>> {
    let bound: Vec<_> = ids.iter().copied().filter(|&id| id != AtomId::NONE).collect();
    let (mut atoms, itself) =
        (table.get_many(&bound)?.into_iter(), Atom::node(AtomType::VARIABLE, variable)?);
    let atom = |&id: &AtomId| (id != AtomId::NONE).then(|| atoms.next()).flatten();
    Ok(ids.iter().map(atom).map(|atom| atom.unwrap_or_else(|| itself.clone())).collect())
}

impl std::fmt::Debug for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Answer").field(&self.names).finish()
    }
}
