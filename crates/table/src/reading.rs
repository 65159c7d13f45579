//! Columns read out of the records.

use atomlane_core::Result;
use atomlane_core::columns::Column;
use atomlane_core::table_backend::Kind;

use crate::primitives::Primitives;
use crate::storage::Storage;

impl Storage {
    pub fn heads(&self, on: &Primitives, ids: &Column) -> Result<Column> {
        let (heads, n) = (on.words(ids.len())?, ids.len());
        // SAFETY: the kernel reads no record past the valid ones.
        unsafe { on.each("read_heads", n, (&heads, &self.records, ids, self.atoms(), n)) }?;
        Ok(heads)
    }

    pub fn with_heads(&self, on: &Primitives, heads: &[u32], from: usize) -> Result<Column> {
        let n = self.atoms().saturating_sub(from);
        let flags = on.words(n + 1)?;
        // SAFETY: the records from `from` on that it reads are valid.
        unsafe { on.each("flag_heads", n, (&flags, &self.records, heads, heads.len(), from, n)) }?;
        on.positions_of(flags, from)
    }

    pub fn arities(&self, on: &Primitives, links: &Column, head: u32) -> Result<Column> {
        let (arities, n) = (on.words(links.len())?, links.len());
        let args = (&arities, &self.records, links, head, self.atoms(), n);
        // SAFETY: the kernel reads no record past the valid ones.
        unsafe { on.each("read_arities", n, args) }?;
        Ok(arities)
    }

    pub fn children(
        &self,
        on: &Primitives,
        links: &Column,
        head: u32,
        arity: u32,
        position: u32,
    ) -> Result<Column> {
        assert!(position < arity && head >> 16 == Kind::Link as u32);
        let (children, n) = (on.words(links.len())?, links.len());
        let args = (
            &children,
            &self.records,
            self.pool(Kind::Link),
            links,
            head,
            arity,
            position,
            self.atoms(),
            n,
        );
        // SAFETY: it reads only valid records, and only inside the contents of links of this arity.
        unsafe { on.each("read_children", n, args) }?;
        Ok(children)
    }
}
