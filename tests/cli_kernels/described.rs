/// Pair (8 bytes: int id at 0, float weight at 4)
#[derive(Clone, Copy, atomlane::bytemuck::Pod, atomlane::bytemuck::Zeroable)]
#[bytemuck(crate = "atomlane::bytemuck")]
#[repr(C)]
pub struct Pair {
    pub id: i32,
    pub weight: f32,
}
const _: () = assert!(size_of::<Pair>() == 8);

/// Place (32 bytes: char tag at 0, float3 at at 16)
#[derive(Clone, Copy, atomlane::bytemuck::Pod, atomlane::bytemuck::Zeroable)]
#[bytemuck(crate = "atomlane::bytemuck")]
#[repr(C)]
pub struct Place {
    pub tag: i8,
    pub _padding_at_1: [u8; 15],
    pub at: [f32; 4],
}
const _: () = assert!(size_of::<Place>() == 32);

/// Body (80 bytes: int type at 0, double mass at 8, Place places[2] at 16)
#[derive(Clone, Copy, atomlane::bytemuck::Pod, atomlane::bytemuck::Zeroable)]
#[bytemuck(crate = "atomlane::bytemuck")]
#[repr(C)]
pub struct Body {
    pub r#type: i32,
    pub _padding_at_4: [u8; 4],
    pub mass: f64,
    pub places: [Place; 2],
}
const _: () = assert!(size_of::<Body>() == 80);

