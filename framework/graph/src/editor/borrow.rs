//! How a type with rules and state of its own reaches the editor.

/// Lets a type that borrows the editor, as its field `editor`, be used as the editor is.
#[macro_export]
macro_rules! borrows_editor {
    ($borrower:ident) => {
        impl<'a> std::ops::Deref for $borrower<'_, 'a> {
            type Target = $crate::Editor<'a>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                self.editor
            }
        }

        impl std::ops::DerefMut for $borrower<'_, '_> {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                self.editor
            }
        }
    };
}
