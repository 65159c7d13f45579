//! Operations on single numbers. Those on known numbers are done at once.

use std::mem::offset_of;

use naga::{BinaryOperator as Op, Expression, MathFunction, Scalar, ScalarKind, UnaryOperator};

use super::builder::{Builder, Kind, Lane, Node, word};
use super::entry::{Header, UNITS};
use crate::tree::{Binary, Compare};

impl Builder {
    fn binary(&self, kind: Kind, op: Op, left: Lane, right: Lane) -> Lane {
        self.lane(kind, Expression::Binary { op, left: self.node(left), right: self.node(right) })
    }

    /// A number as naga's operations want it.
    pub fn operand(&self, lane: Lane, is_signed: bool) -> Node {
        let expr = self.node(lane);
        let target = Scalar { kind: ScalarKind::Sint, ..lane.kind().scalar() };
        if is_signed { self.emit(Expression::As { expr, target }) } else { expr }
    }

    /// Undoes [`operand`](Self::operand).
    pub fn result(&self, kind: Kind, expression: Expression, is_signed: bool) -> Lane {
        let lane = self.lane(kind, expression);
        let unsigned = || Expression::As { expr: self.node(lane), target: kind.scalar() };
        if is_signed { self.lane(kind, unsigned()) } else { lane }
    }

    /// An operation on integers. The count of a shift is a word, and less than the width.
    pub fn integer(&self, operator: Binary, is_signed: bool, a: Lane, b: Lane) -> Lane {
        use Binary::*;
        let is_signed = is_signed && matches!(operator, Divide | Remainder | ShiftRight);
        match (operator, a.known(), b.known()) {
            (Divide | Remainder, _, Some(0)) => return a,
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, _, Some(0)) => return a,
            (Multiply | Divide, _, Some(1)) => return a,
            (Multiply | And, _, Some(0)) | (Multiply | And, Some(0), _) => return a.like(0),
            (Add | Or | Xor, Some(0), _) | (Multiply, Some(1), _) => return b,
            _ => {}
        }
        if let Some((x, y)) = a.known_integer(is_signed).zip(b.known_integer(is_signed)) {
            return a.like(match operator {
                Add => x + y,
                Subtract => x - y,
                Multiply => x.wrapping_mul(y),
                Divide => x / y,
                Remainder => x % y,
                And => x & y,
                Or => x | y,
                Xor => x ^ y,
                ShiftLeft => x << y,
                ShiftRight => x >> y,
            } as u64);
        }
        let op = match operator {
            // Vulkan leaves the remainder of a negative number undefined.
            Remainder if is_signed => {
                return self.subtract(a, self.multiply(self.integer(Divide, true, a, b), b));
            }
            Add => Op::Add,
            Subtract => Op::Subtract,
            Multiply => Op::Multiply,
            Divide => Op::Divide,
            Remainder => Op::Modulo,
            And => Op::And,
            Or => Op::InclusiveOr,
            Xor => Op::ExclusiveOr,
            ShiftLeft => Op::ShiftLeft,
            ShiftRight => Op::ShiftRight,
        };
        let left = self.operand(a, is_signed);
        let right = self.operand(b, is_signed && operator != ShiftRight);
        let result = self.result(a.kind(), Expression::Binary { op, left, right }, is_signed);
        if matches!(operator, Add | Subtract | Multiply | And | Or | Xor)
            && let Some((a, b)) = self.cheap_low_word(a).zip(self.cheap_low_word(b))
        {
            let low = self.integer(operator, false, a, b);
            self.draft.borrow_mut().low_words.insert(result, low);
        }
        result
    }

    fn cheap_low_word(&self, wide: Lane) -> Option<Lane> {
        match wide {
            Lane::Known(Kind::U64, bits) => Some(word(bits as u32)),
            _ => self.draft.borrow().low_words.get(&wide).copied(),
        }
    }

    pub fn add(&self, a: Lane, b: Lane) -> Lane {
        self.integer(Binary::Add, false, a, b)
    }

    pub fn subtract(&self, a: Lane, b: Lane) -> Lane {
        self.integer(Binary::Subtract, false, a, b)
    }

    pub fn multiply(&self, a: Lane, b: Lane) -> Lane {
        self.integer(Binary::Multiply, false, a, b)
    }

    pub fn or(&self, a: Lane, b: Lane) -> Lane {
        self.integer(Binary::Or, false, a, b)
    }

    pub fn xor(&self, a: Lane, b: Lane) -> Lane {
        self.integer(Binary::Xor, false, a, b)
    }

    pub fn mask(&self, a: Lane, bits: u64) -> Lane {
        self.integer(Binary::And, false, a, a.like(bits))
    }

    pub fn shift_left(&self, a: Lane, count: Lane) -> Lane {
        self.integer(Binary::ShiftLeft, false, a, count)
    }

    pub fn shift_right(&self, a: Lane, count: Lane) -> Lane {
        self.integer(Binary::ShiftRight, false, a, count)
    }

    /// The low `bits` of an integer, extended to its width.
    pub fn extend(&self, a: Lane, bits: u32, is_signed: bool) -> Lane {
        match a.kind().bits().saturating_sub(bits) {
            0 => a,
            spare if is_signed => {
                self.integer(Binary::ShiftRight, true, self.shift_left(a, word(spare)), word(spare))
            }
            _ => self.mask(a, (1 << bits) - 1),
        }
    }

    /// An integer in another width.
    pub fn resize(&self, a: Lane, is_signed: bool, to: Kind) -> Lane {
        if let Some(value) = a.known_integer(is_signed) {
            return Lane::of(to, value as u64);
        } else if a.kind() == to {
            return a;
        } else if to == Kind::U32 {
            let cut = || self.lane(to, Expression::As { expr: self.node(a), target: Scalar::U32 });
            return self.cheap_low_word(a).unwrap_or_else(cut);
        } else if is_signed {
            // Mesa 22 wrongly compares a constant with what it knows to be an extended `int`.
            return self.joined(to, &[a, self.integer(Binary::ShiftRight, true, a, word(31))]);
        }
        let wide = self.lane(to, Expression::As { expr: self.node(a), target: Scalar::U64 });
        self.draft.borrow_mut().low_words.insert(wide, a);
        wide
    }

    /// The bits of a number, in one word or in two with the low one first.
    pub fn words_of(&self, a: Lane) -> Vec<Lane> {
        let count = a.kind().bits() as usize / 32;
        match a {
            Lane::Known(_, bits) => [bits as u32, (bits >> 32) as u32].map(word)[..count].into(),
            Lane::Node(Kind::U32, _) => vec![a],
            Lane::Node(Kind::Bool, _) => vec![self.select(a, word(1), word(0))],
            Lane::Node(_, expr) => {
                let ty = self.words_type(count);
                self.components(self.emit(Expression::Bitcast { expr, ty }), count)
            }
        }
    }

    /// Undoes [`words_of`](Self::words_of).
    pub fn joined(&self, kind: Kind, words: &[Lane]) -> Lane {
        let known = words.iter().rev().try_fold(0, |high, low| Some(high << 32 | low.known()?));
        match (kind, known) {
            (Kind::Bool, _) => self.is_nonzero(words[0]),
            (_, Some(bits)) => Lane::of(kind, bits),
            (Kind::U32, _) => words[0],
            _ => {
                let (expr, ty) = (self.vector(words), self.scalar_type(kind));
                let lane = self.lane(kind, Expression::Bitcast { expr, ty });
                if kind == Kind::U64 {
                    self.draft.borrow_mut().low_words.insert(lane, words[0]);
                }
                lane
            }
        }
    }

    /// The same number, of whose origin the driver's compiler then knows nothing.
    ///
    /// Shader compilers fuse and regroup arithmetic as they please, and naga cannot tell them not
    /// to. They cannot see through an exclusive or with a zero that is given at run time.
    pub fn hidden(&self, a: Lane) -> Lane {
        let mut words = self.words_of(a);
        words[0] = self.xor(self.hidden_zero(), words[0]);
        self.joined(a.kind(), &words)
    }

    pub fn hidden_zero(&self) -> Lane {
        self.draft.borrow().hidden_zero.unwrap_or(word(0))
    }

    /// An operation on floats, which is rounded on its own.
    pub fn float(&self, operator: Binary, a: Lane, b: Lane) -> Lane {
        let (op, fold): (_, fn(f64, f64) -> f64) = match operator {
            Binary::Add => (Op::Add, |x, y| x + y),
            Binary::Subtract => (Op::Subtract, |x, y| x - y),
            Binary::Multiply => (Op::Multiply, |x, y| x * y),
            _ => (Op::Divide, |x, y| x / y),
        };
        // A double has so many more digits than a float that rounding twice does no harm.
        if let Some((x, y)) = a.known_float().zip(b.known_float()) {
            return Lane::float(a.kind(), fold(x, y));
        }
        // Compilers would multiply by a divisor's inverse, and lose the sign of a zero.
        let shown = |lane: Lane, is_divisor: bool| match lane.known_float() {
            Some(value) if is_divisor || value == 0.0 || !value.is_finite() => self.hidden(lane),
            _ => lane,
        };
        let (a, b) = (shown(a, false), shown(b, op == Op::Divide));
        // These give the same bits in one instruction, where hiding the result takes a second.
        let operands = match op {
            Op::Add if self.is_nvidia => [b, self.unit(a.kind(), 0), a],
            Op::Subtract if self.is_nvidia => [b, self.unit(a.kind(), 1), a],
            Op::Multiply if self.is_nvidia => [a, b, self.unit(a.kind(), 2)],
            _ => return self.hidden(self.binary(a.kind(), op, a, b)),
        };
        self.math(MathFunction::Fma, false, &operands)
    }

    /// One of [`UNITS`], whose value the driver's compiler does not know.
    fn unit(&self, kind: Kind, nth: usize) -> Lane {
        if kind.is_wide() {
            return self.hidden(Lane::float(kind, UNITS[nth].into()));
        }
        self.joined(kind, &self.uniform_words(offset_of!(Header, units) + 4 * nth, 4))
    }

    /// `a * b + c` with one rounding, on an adapter that fuses.
    pub fn fused(&self, a: Lane, b: Lane, c: Lane) -> Lane {
        // Compilers take 0 * b for 0, and a * b + 0 for a * b, whatever their signs.
        let shown = |own: Lane| if own.known_float() == Some(0.0) { self.hidden(own) } else { own };
        // They also round a product that they can work out, or that is used on its own too.
        let result = self.math(MathFunction::Fma, false, &[self.hidden(a), shown(b), shown(c)]);
        if self.is_nvidia { result } else { self.hidden(result) }
    }

    pub fn negate(&self, a: Lane) -> Lane {
        match a {
            Lane::Known(kind, bits) if kind.is_float() => a.like(bits ^ 1 << (kind.bits() - 1)),
            Lane::Node(kind, expr) if kind.is_float() => {
                self.lane(kind, Expression::Unary { op: UnaryOperator::Negate, expr })
            }
            _ => self.subtract(a.like(0), a),
        }
    }

    /// One of naga's functions, whose result is like its arguments.
    pub fn math(&self, fun: MathFunction, is_signed: bool, args: &[Lane]) -> Lane {
        let nth = |at: usize| args.get(at).map(|&arg| self.operand(arg, is_signed));
        let (arg, arg1, arg2) = (self.operand(args[0], is_signed), nth(1), nth(2));
        self.result(
            args[0].kind(),
            Expression::Math { fun, arg, arg1, arg2, arg3: None },
            is_signed,
        )
    }

    /// The smaller of two numbers, or the larger.
    pub fn extreme(&self, is_larger: bool, is_signed: bool, a: Lane, b: Lane) -> Lane {
        // Not every API has these for 64-bit integers.
        if a.kind() == Kind::U64 || a.known().and(b.known()).is_some() {
            let (if_less, or_else) = if is_larger { (b, a) } else { (a, b) };
            return self.select(self.compare(Compare::Less, is_signed, a, b), if_less, or_else);
        }
        self.math(if is_larger { MathFunction::Max } else { MathFunction::Min }, is_signed, &[a, b])
    }

    pub fn compare(&self, test: Compare, is_signed: bool, a: Lane, b: Lane) -> Lane {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let (op, holds_if): (_, &[_]) = match test {
            // naga's own is false of a NaN.
            Compare::NotEqual => return self.not(self.equal(a, b)),
            Compare::Equal => (Op::Equal, &[Equal]),
            Compare::Less => (Op::Less, &[Less]),
            Compare::LessEqual => (Op::LessEqual, &[Less, Equal]),
            Compare::Greater => (Op::Greater, &[Greater]),
            Compare::GreaterEqual => (Op::GreaterEqual, &[Greater, Equal]),
        };
        if a.known().and(b.known()).is_some() {
            let order = match a.known_float() {
                Some(_) => a.known_float().partial_cmp(&b.known_float()),
                None => a.known_integer(is_signed).partial_cmp(&b.known_integer(is_signed)),
            };
            return Lane::truth(order.is_some_and(|order| holds_if.contains(&order)));
        }
        // Compilers take a float to equal itself, and so would break the usual test for NaN.
        let b = if a.kind().is_float() && b.known().is_none() { self.hidden(b) } else { b };
        let is_signed = is_signed && op != Op::Equal;
        if self.needs_halves(a) && op != Op::Equal {
            let (a, b) = (self.words_of(a), self.words_of(b));
            let low = self.compare(test, false, self.hidden(a[0]), b[0]);
            let high = self.compare(test, is_signed, a[1], b[1]);
            return self.select(self.equal(a[1], b[1]), low, high);
        }
        let (left, right) = (self.operand(a, is_signed), self.operand(b, is_signed));
        self.lane(Kind::Bool, Expression::Binary { op, left, right })
    }

    /// NVIDIA's compiler can give garbage for a choice between 64-bit integers that were compared.
    fn needs_halves(&self, a: Lane) -> bool {
        self.is_nvidia && a.kind() == Kind::U64
    }

    pub fn equal(&self, a: Lane, b: Lane) -> Lane {
        self.compare(Compare::Equal, false, a, b)
    }

    pub fn is_nonzero(&self, a: Lane) -> Lane {
        self.not(self.equal(a, a.like(0)))
    }

    pub fn is_negative(&self, a: Lane) -> Lane {
        self.compare(Compare::Less, true, a, a.like(0))
    }

    pub fn not(&self, a: Lane) -> Lane {
        match a {
            Lane::Known(_, bits) => Lane::truth(bits == 0),
            Lane::Node(kind, expr) => {
                self.lane(kind, Expression::Unary { op: UnaryOperator::LogicalNot, expr })
            }
        }
    }

    pub fn both(&self, a: Lane, b: Lane) -> Lane {
        match (a, b) {
            (Lane::Known(_, 0), _) | (_, Lane::Known(_, 1)) => a,
            (_, Lane::Known(..)) | (Lane::Known(..), _) => b,
            _ => self.binary(Kind::Bool, Op::LogicalAnd, a, b),
        }
    }

    pub fn either(&self, a: Lane, b: Lane) -> Lane {
        match (a, b) {
            (Lane::Known(_, 1), _) | (_, Lane::Known(_, 0)) => a,
            (_, Lane::Known(..)) | (Lane::Known(..), _) => b,
            _ => self.binary(Kind::Bool, Op::LogicalOr, a, b),
        }
    }

    pub fn select(&self, condition: Lane, yes: Lane, no: Lane) -> Lane {
        match condition {
            Lane::Known(_, 0) => no,
            Lane::Node(..) if yes != no && self.needs_halves(yes) => {
                let (yes, no) = (self.words_of(yes), self.words_of(no));
                self.joined(Kind::U64, &[0, 1].map(|at| self.select(condition, yes[at], no[at])))
            }
            Lane::Node(_, condition) if yes != no => {
                let (accept, reject) = (self.node(yes), self.node(no));
                self.lane(yes.kind(), Expression::Select { condition, accept, reject })
            }
            _ => yes,
        }
    }
}
