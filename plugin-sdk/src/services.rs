//! The host's services for objects. Each is looked up when it is first needed, so that text costs nothing.

use std::sync::OnceLock;

use tenon_abi::{AssembleService, HostApi, RelaxService};

use crate::{Output, Relaxation, Result, ShortForm, error::answered};

static HOST: OnceLock<HostApi> = OnceLock::new();

pub(crate) fn connect(host: &HostApi) {
    HOST.get_or_init(|| HostApi { query: host.query });
}

#[inline]
fn relax_service() -> Option<&'static RelaxService> {
    static SERVICE: OnceLock<Option<&RelaxService>> = OnceLock::new();
    *SERVICE.get_or_init(|| HOST.get()?.service())
}

pub(crate) fn assemble_service() -> Result<&'static AssembleService> {
    static SERVICE: OnceLock<Option<&AssembleService>> = OnceLock::new();
    Ok(SERVICE.get_or_init(|| HOST.get()?.service()).ok_or("it needs a newer host")?)
}

impl Output<'_> {
    /// In an object, between an instruction's relocation and its bytes: lets the linker shorten the instruction. The
    /// host then keeps branches, unwind records, tables and alignment right. The target's [`ObjectFormat`] must have
    /// `add` and `subtract`. An earlier host just leaves the instruction as it is.
    ///
    /// [`ObjectFormat`]: crate::ObjectFormat
    #[inline]
    pub fn let_linker_relax(&mut self, relaxation: Relaxation) {
        if let Some(service) = relax_service() {
            answered((service.let_linker_relax)(self.host(), relaxation));
        }
    }

    /// In an object, between a branch's relocation and its bytes: lets the host use a shorter form, if the branch's
    /// label turns out to be in its range. An earlier host never does.
    #[inline]
    pub fn offer_short_form(&mut self, form: ShortForm) {
        if let Some(service) = relax_service() {
            answered((service.offer_short_form)(self.host(), form));
        }
    }
}
