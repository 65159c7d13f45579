//! Kernels' signatures as Atomese.

use atomlane_atomese::print::Quoted;
use atomlane_core::Signature;

/// The answer to `*-description-*`: a `Choice` of one `Section` for each kernel.
pub fn kernel_description(signatures: &[Signature]) -> String {
    let mut text = "(ChoiceLink".to_owned();
    for kernel in signatures {
        text += &format!(" (Section (ItemNode {}) (ConnectorSeq", Quoted(&kernel.name));
        for param in &kernel.params {
            let sex = param.direction();
            text += &format!(r#" (Connector (TypeNode "FloatValue") (SexNode "{sex}"))"#);
        }
        text += "))";
    }
    text + ")"
}
