//! Rewrites that are executed, and so may give values.

use atomlane_core::{Buffer, Columns, Result, Value};
use atomlane_expr::eval;
use atomlane_query::Query;
use hashbrown::HashSet;

use super::body::Body;
use super::evaluate::Evaluator;
use super::filter::substituted;
use super::item::Item;
use super::unpack::Unpacked;
use crate::arithmetic::check_size;
use crate::expr::Expr;
use crate::query::Scope;
use crate::read::Writing;
use crate::{Answer, Atomese};

impl Evaluator<'_> {
    /// The distinct results. Each match has its effects, even if its result is a repeat.
    pub fn execute_rewrites(
        &mut self,
        query: &Query,
        scope: &Scope,
        rewrites: &[Expr],
    ) -> Result<Item> {
        rewrites.iter().try_for_each(check_size)?;
        let table = self.values.table.clone();
        let answer = Answer::of_matches(&table, query.run(&table)?);
        let rows = answer.rows()?;
        let columns = rows.columns.into_iter().map(Some).collect();
        let bindings = Unpacked { len: rows.len, columns, sources: answer.names().to_vec() };
        if let ([only], 1..) = (rewrites, bindings.len)
            && let Some(numbers) = Body::new(scope, &bindings).run(self, only)?
        {
            return distinct(table.columns(), &numbers).map(Item::NumberRows);
        }
        let (atoms, mut seen) = (self.each_row(&bindings)?, HashSet::new());
        let (mut results, mut made) = (Vec::new(), Vec::new());
        for row in 0..bindings.len {
            let mut cells = Vec::new();
            for rewrite in rewrites {
                let own = substituted(rewrite, scope, &atoms, row)?;
                let cell =
                    if own.is_executable() { self.execute(&own) } else { self.evaluate(&own) };
                cells.push(self.host_value(cell?)?);
                if let Some(Value::Atom(atom)) = cells.last() {
                    made.push(Writing::of(atom.clone()));
                }
            }
            let result = <[Value; 1]>::try_from(cells).map_or_else(Value::Link, |[only]| only);
            if seen.insert(Atomese(&result).to_string()) {
                results.push(Item::Value(result));
            }
        }
        self.values.write(made).map(|()| Item::Rows(results))
    }
}

/// Each number once, in order.
fn distinct(on: &Columns, numbers: &Buffer<f64>) -> Result<Buffer<f64>> {
    let [high, low] = on.order_keys(&eval(numbers + 0.0)?)?;
    let sorted = on.sorted_by_first(2, vec![high, low, on.positions(numbers.len())?])?;
    on.gather(numbers, &on.gather_some(&sorted[2], on.run_starts(&sorted[..2])?.as_ref())?)
}
