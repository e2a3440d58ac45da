use tenon_sdk::{Output, Result};
impl crate::PowerPc {
    pub(super) fn assemble_text(&self, _: &mut Output<'_>, text: &[u8]) -> Result<()> {
        if text.trim_ascii().is_empty() {
            Ok(())
        } else {
            Err("assembly cannot go in an object; use -filetype=asm".into())
        }
    }
}
