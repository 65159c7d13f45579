//! The limits past which a source is refused. Below them, cost grows in step with the input.

/// Bytes of text in a program, counting a file each time that it is included.
pub const TEXT_BYTES: usize = 32 << 20;

/// Files included one inside another.
pub const INCLUDE_DEPTH: usize = 200;

/// Tokens that a program's macros may read as arguments or produce.
/// Each byte that `#` or `##` makes counts as one.
pub const MACRO_TOKENS: usize = 1 << 22;

/// Brackets, blocks, operators, types or macro calls nested one inside another.
pub const NESTING: usize = 256;

/// Brackets, operators or macro calls nested in a directive such as `#if`.
pub const CONDITION_NESTING: usize = 64;

/// Names that a program's conditions may test without defining them, where a driver is asked.
pub const TESTED_NAMES: usize = 4096;

/// Bytes of all the constants in a translated program.
pub const CONSTANT_BYTES: usize = 1 << 26;

/// Bytes of one variable in a translated program.
pub const VARIABLE_BYTES: usize = 1 << 28;

/// Arrays, parameters and variables whose address is taken, in a checked program.
pub const CHECKED_OBJECTS: usize = 4000;

/// Statements in a kernel with barriers on the CPU, counting a function with one once for each call.
pub const STEPPED_STATEMENTS: usize = 1 << 17;

/// Visits to statements while such a kernel is cut at its barriers.
pub const STEPPING_WORK: usize = 1 << 24;

/// Overloadable functions with one name in a translated program.
pub const OVERLOADS: usize = 256;

/// Operations in a kernel for wgpu, once its calls are inlined and its vectors taken apart.
pub const SHADER_OPERATIONS: usize = 1 << 21;

/// Blocks, labels and calls nested one inside another in a kernel for wgpu.
pub const SHADER_NESTING: usize = 512;

/// Buffers, arrays, structs and variables whose address is taken, in a kernel for wgpu.
pub const SHADER_VARIABLES: usize = 1 << 15;

/// Bytes of one work-item's arrays and structs in a kernel for wgpu.
pub const SHADER_PRIVATE_BYTES: usize = 256 << 10;

/// Passes over a kernel for wgpu. Each follows a pointer one step further round a loop.
pub const SHADER_PASSES: usize = 32;
