//! Known bits of the phis that loops carry, which a single forward walk cannot learn.

use tenon_graph::{Bits, low_mask};

use super::Improver;

/// Marks the loop phis whose inputs are all narrow, whatever the phis themselves hold.
pub(super) fn bound_loop_phis(improver: &mut Improver<'_, '_>) {
    let (graph, flow, incoming) = improver.with_incoming_edges();
    for header in flow.loops().iter().map(|found| found.header) {
        for position in 0..graph.parameters_of(header).len() {
            let phi = graph.parameters_of(header)[position];
            let inputs = incoming.of(header).map(|edge| graph.arguments_of(&graph.edges[edge])[position]);
            let mut inputs = inputs.filter(|&input| input != phi);
            let Some(bits) = inputs.try_fold(1, |bits, input| Some(graph.bits(input)?.significant().max(bits))) else {
                continue;
            };
            if let Some(known) = graph.bits(phi).filter(|known| bits < known.significant()) {
                graph.nodes[phi.index()].immediate = bits.into();
                graph.revise_known_bits(phi, Bits { zeros: known.zeros | !low_mask(bits), ..known }.finish());
            }
        }
    }
}
