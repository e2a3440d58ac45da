//! Known bits of the phis that loops carry, which a single forward walk cannot learn.

use crate::editor::Editor;

/// Marks the loop phis whose inputs are all narrow, whatever the phis themselves hold.
pub(super) fn bound_loop_phis(editor: &mut Editor<'_>) {
    let (graph, flow) = (&mut *editor.graph, &editor.scratch.flow);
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
                graph.facts[phi.index()].known =
                    crate::graph::Bits { zeros: known.zeros | !crate::graph::low_mask(bits), ..known }.finish();
            }
        }
    }
}
