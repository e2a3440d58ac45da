//! What the stages' types have in common.

/// Lets a stage's type, which borrows the editor as its field `editor`, be used as the editor is.
macro_rules! borrows_editor {
    ($stage:ident) => {
        impl<'a> std::ops::Deref for $stage<'_, 'a> {
            type Target = tenon_graph::Editor<'a>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                self.editor
            }
        }

        impl std::ops::DerefMut for $stage<'_, '_> {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                self.editor
            }
        }
    };
}

pub(crate) use borrows_editor;
