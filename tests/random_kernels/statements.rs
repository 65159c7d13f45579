//! Random statements, and the program around them.

use crate::expressions::{Generator, INT, Type, UINT};
use crate::{GROUP, WORDS};

const HELPERS: usize = 3;

/// What a statement may do where it stands.
#[derive(Clone, Copy)]
struct Scope<'a> {
    depth: u32,
    is_in_loop: bool,
    /// The label that comes later in a block around it.
    label: Option<usize>,
    /// The types of the helpers that it may call.
    helpers: &'a [Type],
    /// What it may return.
    result: Option<Type>,
}

impl Generator {
    fn name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    pub fn program(&mut self) -> String {
        let mut text = "#pragma OPENCL FP_CONTRACT OFF\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n\
            #define TAME(T, x) ({ T t = clamp(x, (T)(-1000), (T)(1000)); fabs(t) > (T)(0.01f) ? t : (T)(0); })\n\
            #define SHARED int me, global uint *own, global uint *counts\n"
            .to_owned();
        let fields: Vec<_> = (0..4).map(|_| self.any_type()).collect();
        let [a, b, c, d] = fields[..] else { unreachable!() };
        text += &format!("typedef struct {{ {a} a; {b} b[4]; {c} c; {d} d; }} Mixed;\n");
        let members = |of: &str| {
            [("a", a), ("b[#]", b), ("c", c), ("d", d)]
                .map(|(name, ty)| (format!("{of}{name}"), ty))
        };

        let helpers: Vec<_> = (0..HELPERS).map(|_| self.any_type()).collect();
        for (nth, &ty) in helpers.iter().enumerate() {
            self.places = [("x".to_owned(), ty), ("(*p)".to_owned(), UINT)]
                .into_iter()
                .chain(members("m->"))
                .collect();
            let scope = Scope {
                depth: 2,
                is_in_loop: false,
                label: None,
                helpers: &helpers[..nth],
                result: Some(ty),
            };
            let (body, result) = (self.block(scope, 3), self.kept(ty, 2));
            text += &format!(
                "{ty} helper{nth}(SHARED, Mixed *m, uint *p, {ty} x) {{\n{body}return {result};\n}}\n"
            );
        }

        text += &format!(
            "kernel void random(global uint *out, global uint *own, global uint *counts, global const uint *in) {{\n\
             local uint tile[{GROUP} * 4] __attribute__((aligned(16)));\n\
             int me = get_global_id(0), item = get_local_id(0);\n\
             in += me * {WORDS}, own += me * {WORDS}, out += me * {WORDS};\n\
             uint words[4] = {{ in[0], in[1], in[2], in[3] }}, alone = in[4], *p = &alone;\n\
             Mixed pair[2] = {{0}}, *m = pair + (in[5] & 1);\n"
        );
        self.places = vec![
            ("words[#]".to_owned(), UINT),
            ("alone".to_owned(), UINT),
            ("(*p)".to_owned(), UINT),
        ];
        for nth in 0..8 {
            let ty = self.any_type();
            text += &format!(
                "words[{}] ^= in[{}];\n{ty} v{nth} = {};\n",
                nth % 4,
                nth + 6,
                self.kept(ty, 1)
            );
            self.places.push((format!("v{nth}"), ty));
        }
        self.places.extend(members("m->"));
        for _ in 0..3 {
            text += &self.block(
                Scope { depth: 3, is_in_loop: false, label: None, helpers: &helpers, result: None },
                4,
            );
            text += &self.exchange();
        }
        self.places.extend(members("pair[1]."));
        for (nth, (place, ty)) in self.places.clone().into_iter().enumerate() {
            let bits = ty.with_width(1).unsigned();
            for lane in 0..ty.width {
                let lane = if ty.width == 1 { String::new() } else { format!(".s{lane:x}") };
                let place = place.replace('#', "me & 3");
                text += &format!(
                    "out[{nth}] = out[{nth}] * 31 + (uint)((ulong)as_{bits}({place}{lane}) % 4294967291UL);\n"
                );
            }
        }
        text + "}\n"
    }

    /// Passes a value to another work-item, as one type, and reads it as another.
    fn exchange(&mut self) -> String {
        let (other, value, index) =
            (self.random.usize(1..GROUP), self.value(UINT, 1), self.below(16));
        format!(
            "((local uint4 *)tile)[item] = vload4(0, words);\n\
             ((local uchar *)tile)[item * 16 + {index}] = {value};\n\
             barrier(CLK_LOCAL_MEM_FENCE);\n\
             vstore4(vload4((item + {other}) % {GROUP}, tile), 0, words);\n\
             barrier(CLK_LOCAL_MEM_FENCE);\n"
        )
    }

    fn block(&mut self, mut scope: Scope, most: usize) -> String {
        let label = (self.random.u32(..5) == 0).then(|| self.name());
        scope.label = label.or(scope.label);
        let body: String =
            (0..self.random.usize(1..=most)).map(|_| self.statement(scope)).collect();
        body + &label.map(|label| format!("label{label}:;\n")).unwrap_or_default()
    }

    fn statement(&mut self, scope: Scope) -> String {
        let inner = Scope { depth: scope.depth.saturating_sub(1), ..scope };
        match self.random.u32(if scope.depth == 0 { 4 } else { 0 }..13) {
            0 => format!(
                "if ({}) {{\n{}}} else {{\n{}}}\n",
                self.condition(3),
                self.block(inner, 3),
                self.block(inner, 2)
            ),
            1 | 2 => {
                let (i, body) = (self.name(), self.block(Scope { is_in_loop: true, ..inner }, 3));
                let rounds = self.below(4);
                match self.random.u32(..3) {
                    0 => format!(
                        "#pragma unroll\nfor (int i{i} = 0; i{i} < 2; i{i}++) {{\n{body}}}\n"
                    ),
                    1 => format!("for (uint i{i} = {rounds}; i{i}--;) {{\n{body}}}\n"),
                    _ => {
                        format!("{{ int i{i} = {rounds}; do {{\n{body}}} while (--i{i} > 0); }}\n")
                    }
                }
            }
            3 => {
                let case = |label: &str| {
                    format!("{label}:\n{}{}", self.block(inner, 2), self.pick(&["break;\n", ""]))
                };
                let cases: String = ["case 3", "default", "case 0: case 4"].map(case).concat();
                format!("switch ({}) {{\n{cases}}}\n", self.below(5))
            }
            4 => {
                let mut jumps: Vec<_> =
                    scope.label.iter().map(|label| format!("goto label{label}")).collect();
                jumps.extend(scope.result.map(|ty| format!("return {}", self.kept(ty, 1))));
                jumps.extend(
                    ["break", "continue"]
                        .map(String::from)
                        .into_iter()
                        .filter(|_| scope.is_in_loop),
                );
                jumps.push("*p += 1".to_owned());
                format!("if ({}) {};\n", self.condition(2), self.pick(&jumps))
            }
            5 if !scope.helpers.is_empty() => {
                let nth = self.random.usize(..scope.helpers.len());
                let (ty, kept) = (scope.helpers[nth], format!("r{}", self.name()));
                let call = format!(
                    "{ty} {kept} = helper{nth}(me, own, counts, m, p, {});",
                    self.kept(ty, 1)
                );
                let places = std::mem::replace(&mut self.places, vec![(kept, ty)]);
                let used = self.value(UINT, 1);
                self.places = places;
                format!("{{ {call} *p ^= {used}; }}\n")
            }
            6 if scope.result.is_none() => {
                format!(
                    "p = {} ? &alone : words + {};\nm = &pair[{}];\n",
                    self.condition(1),
                    self.below(4),
                    self.below(2)
                )
            }
            7 => {
                let (ty, at) = (INT.with_width(self.pick(&[2, 3, 4])), self.below(WORDS - 4));
                let bytes = format!("(global uchar *)own + {}", self.below(4 * WORDS - 4));
                let (width, value) = (ty.width, self.value(ty, 2));
                format!(
                    "vstore{width}(convert_uchar{width}({value}), 0, {bytes});\n*p += own[{at}];\n"
                )
            }
            8 => {
                let (nth, name) =
                    self.pick(&[(0, "add"), (1, "max"), (2, "xor"), (3, "or"), (4, "sub")]);
                let (unsigned, signed) = (self.value(UINT, 1), self.value(INT, 1));
                format!(
                    "atomic_{name}(counts + {nth}, {unsigned});\natomic_min((global int *)counts + 5, {signed});\n"
                )
            }
            _ => self.assignment(),
        }
    }

    fn assignment(&mut self) -> String {
        let (place, ty) = self.pick(&self.places.clone());
        let mut lanes: Vec<_> = (0..ty.width).map(|lane| format!("{lane:x}")).collect();
        self.random.shuffle(&mut lanes);
        let (place, width) = (self.indexed(&place, 1), self.pick(&[1, 2, 3, 4, 16]));
        if width >= ty.width {
            return format!("{place} = {};\n", self.kept(ty, 3));
        }
        format!("{place}.s{} = {};\n", lanes[..width].concat(), self.kept(ty.with_width(width), 3))
    }
}
