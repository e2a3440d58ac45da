//! Known bits of the phis that loops carry, which a single forward walk cannot learn.

use tenon_graph::{Bits, low_mask};

use super::Improver;

/// Marks the loop phis whose inputs are all narrow, whatever the phis themselves hold.
pub(super) fn bound_loop_phis(improver: &mut Improver<'_, '_>) {
    let (graph, flow) = (&mut improver.editor.graph, &improver.editor.flow);
    if flow.loops().is_empty() {
        return;
    }
    let incoming = graph.incoming_edges(flow);
    for header in flow.loops().iter().map(|found| found.header) {
        for position in 0..graph.parameters_of(header).len() {
            let phi = graph.parameters_of(header)[position];
            let inputs =
                incoming.of(header).iter().map(|&edge| graph.arguments_of(&graph.edges[edge as usize])[position]);
            let mut inputs = inputs.filter(|&input| input != phi);
            let Some(bits) = inputs.try_fold(1, |bits, input| Some(graph.bits(input)?.significant().max(bits))) else {
                continue;
            };
            if let Some(known) = graph.bits(phi).filter(|known| bits < known.significant()) {
                graph.nodes[phi.index()].immediate = bits.into();
                graph.facts[phi.index()].known = Bits { zeros: known.zeros | !low_mask(bits), ..known }.finish();
            }
        }
    }
}
