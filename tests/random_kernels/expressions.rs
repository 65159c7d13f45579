//! Random expressions with no effects, whose every bit OpenCL C defines.
//!
//! Signed arithmetic goes by way of unsigned. A float that is kept is 0 or of middling size, and
//! expressions are shallow, so that none overflows or becomes subnormal.

use std::fmt;

use fastrand::Rng;

const SCALARS: [(&str, usize); 10] = [
    ("char", 1),
    ("uchar", 1),
    ("short", 2),
    ("ushort", 2),
    ("int", 4),
    ("uint", 4),
    ("long", 8),
    ("ulong", 8),
    ("float", 4),
    ("double", 8),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    scalar: usize,
    pub width: usize,
}

pub const INT: Type = Type { scalar: 4, width: 1 };
pub const UINT: Type = Type { scalar: 5, width: 1 };

impl Type {
    pub fn is_float(self) -> bool {
        self.scalar >= 8
    }

    pub fn lane_bytes(self) -> usize {
        SCALARS[self.scalar].1
    }

    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    pub fn signed(self) -> Self {
        Self { scalar: 2 * self.lane_bytes().ilog2() as usize, ..self }
    }

    pub fn unsigned(self) -> Self {
        Self { scalar: self.signed().scalar + 1, ..self }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(SCALARS[self.scalar].0)?;
        if self.width > 1 { write!(f, "{}", self.width) } else { Ok(()) }
    }
}

pub struct Generator {
    pub random: Rng,
    /// What can be read and assigned here.
    pub places: Vec<(String, Type)>,
    pub names: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), places: Vec::new(), names: 0 }
    }

    pub fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())].clone()
    }

    pub fn any_type(&mut self) -> Type {
        Type {
            scalar: self.random.usize(..10),
            width: self.pick(&[1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 8, 16]),
        }
    }

    /// A value that may be kept.
    pub fn kept(&mut self, ty: Type, depth: u32) -> String {
        let value = self.value(ty, depth);
        if ty.is_float() { format!("TAME({ty}, {value})") } else { value }
    }

    pub fn below(&mut self, end: usize) -> String {
        format!("({} % {end}u)", self.value(UINT, 1))
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let (ty, depth) = (self.any_type().with_width(1), depth.saturating_sub(1));
        match self.random.u32(..if depth == 0 { 2 } else { 5 }) {
            0 => format!("({} & 1)", self.value(INT, depth)),
            1 => self.comparison(ty, depth),
            2 => format!("!{}", self.condition(depth)),
            3 => format!(
                "({} {} {})",
                self.condition(depth),
                self.pick(&["&&", "||"]),
                self.condition(depth)
            ),
            _ => format!(
                "{}({})",
                self.pick(&["any", "all"]),
                self.comparison(ty.with_width(3), depth)
            ),
        }
    }

    fn comparison(&mut self, ty: Type, depth: u32) -> String {
        let test = self.pick(&["<", "<=", "==", "!=", ">", ">="]);
        format!("({} {test} {})", self.value(ty, depth), self.value(ty, depth))
    }

    pub fn value(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let text = match self.random.u32(..10) {
            0 => format!(
                "{} ? {} : {}",
                self.condition(depth),
                self.value(ty, depth),
                self.value(ty, depth)
            ),
            1 => {
                let from = self.any_type().with_width(ty.width);
                let value = self.kept(from, depth);
                self.converted(value, from, ty)
            }
            2 if ty.width > 1 => {
                let (low, high) =
                    (ty.with_width(ty.width / 2), ty.with_width(ty.width.div_ceil(2)));
                format!("({ty})({}, {})", self.value(low, depth), self.value(high, depth))
            }
            3 if ty.width > 1 => {
                format!(
                    "select({}, {}, {})",
                    self.value(ty, depth),
                    self.value(ty, depth),
                    self.comparison(ty, depth)
                )
            }
            _ if ty.is_float() => self.float(ty, depth),
            _ => self.integer(ty, depth),
        };
        format!("(({ty})({text}))")
    }

    fn converted(&mut self, value: String, from: Type, to: Type) -> String {
        let rounding = self.pick(&["", "_rte", "_rtz", "_rtp", "_rtn"]);
        match (from.is_float(), to.is_float()) {
            // PoCL 3.1 does not round integers to floats as it is told.
            (false, true) => {
                format!("TAME({to}, convert_{to}({value} % ({from})(101)) * ({to})(0.37f))")
            }
            (true, true) => format!("convert_{to}({value})"),
            (true, false) => format!("convert_{to}_sat{rounding}({value})"),
            (false, false) => format!("convert_{to}{}({value})", self.pick(&["", "_sat"])),
        }
    }

    fn leaf(&mut self, ty: Type) -> String {
        if self.places.is_empty() || self.random.u32(..6) == 0 {
            let (small, large) =
                (self.random.i32(-9..40), self.random.u64(..) >> self.random.u32(..64));
            return match ty.is_float() {
                true => format!("(({ty})({small}.3f))"),
                false => format!(
                    "(({ty})(({})({})))",
                    ty.with_width(1),
                    self.pick(&[small.to_string(), format!("{large}UL")])
                ),
            };
        }
        let (place, own) = self.pick(&self.places.clone());
        let place = self.indexed(&place, 0);
        let lanes: String =
            (0..ty.width).map(|_| format!("{:x}", self.random.usize(..own.width))).collect();
        let from = own.with_width(ty.width);
        let value = if own.width == 1 {
            format!("(({from})({place}))")
        } else {
            format!("({place}).s{lanes}")
        };
        if from == ty { value } else { self.converted(value, from, ty) }
    }

    /// A place, with an index below 4 for its `#`.
    pub fn indexed(&mut self, place: &str, depth: u32) -> String {
        let index = if depth > 0 {
            self.below(4)
        } else {
            format!("((me + {}) & 3)", self.random.u32(..4))
        };
        place.replace('#', &index)
    }

    fn float(&mut self, ty: Type, depth: u32) -> String {
        let (x, y) = (self.value(ty, depth), self.value(ty, depth));
        match self.random.u32(..10) {
            0 => format!(
                "{}({x})",
                self.pick(&["fabs", "floor", "ceil", "trunc", "rint", "round", "-"])
            ),
            1 => format!("{}({x}, {y})", self.pick(&["fmin", "fmax", "fdim", "maxmag", "step"])),
            2 => format!("fma({x}, {y}, {})", self.value(ty, depth)),
            // Only those of doubles are rounded correctly.
            3 if ty.lane_bytes() == 8 => format!("{x} / sqrt(fabs({y}) + 1)"),
            _ => format!("{x} {} {y}", self.pick(&["+", "-", "*"])),
        }
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let (x, y, unsigned) = (self.value(ty, depth), self.value(ty, depth), ty.unsigned());
        // A narrow scalar would be promoted to `int`.
        let wide = if ty.width == 1 && ty.lane_bytes() < 4 { UINT } else { unsigned };
        match self.random.u32(..12) {
            0..=2 => format!(
                "convert_{ty}(convert_{wide}({x}) {} convert_{wide}({y}))",
                self.pick(&["+", "-", "*", "<<"])
            ),
            3 | 4 => format!("{x} {} {y}", self.pick(&["&", "|", "^", ">>", "^ ~"])),
            5 => format!("{x} {} (({y} & ({ty})(-4)) | ({ty})(2))", self.pick(&["/", "%"])),
            6 => format!("{}({x})", self.pick(&["clz", "popcount"])),
            7 => format!("as_{ty}(abs_diff({x}, {y}))"),
            8 => format!(
                "{}({x}, {y}, {})",
                self.pick(&["bitselect", "mad_sat"]),
                self.value(ty, depth)
            ),
            9 if ty.width > 1 => format!("as_{ty}({})", self.comparison(ty, depth)),
            9 if ty.lane_bytes() > 1 => {
                let halves = Type { scalar: ty.scalar - 2, width: 2 };
                format!("as_{ty}({})", self.value(halves, depth))
            }
            _ => {
                let name = self.pick(&[
                    "min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate",
                ]);
                format!("{name}({x}, {y})")
            }
        }
    }
}
