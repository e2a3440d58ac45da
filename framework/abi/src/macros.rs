//! The three shapes of integer newtype that stand in for enums, flag sets and references at the boundary.

/// A dense index into a table that one side keeps.
macro_rules! index {
    ($(#[$meta:meta])* $name:ident($repr:ty)) => {
        $(#[$meta])*
        #[repr(transparent)]
        #[derive(abi_stable::StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub $repr);

        impl $name {
            /// Stands for "no such thing".
            pub const NONE: Self = Self(<$repr>::MAX);

            /// The position in its table.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// An open set of named values.
macro_rules! open_set {
    ($(#[$meta:meta])* $name:ident($repr:ty) { $($(#[$item_meta:meta])* $item:ident = $value:expr,)* }) => {
        $(#[$meta])*
        #[repr(transparent)]
        #[derive(abi_stable::StableAbi, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub $repr);

        impl $name {
            $($(#[$item_meta])* pub const $item: Self = Self($value);)*

            /// Every value that this release names.
            pub const NAMED: &[(&str, Self)] = &[$((stringify!($item), Self::$item)),*];

            /// The name of the constant with this value.
            pub fn name(self) -> Option<&'static str> {
                Self::NAMED.iter().find(|(_, value)| *value == self).map(|(name, _)| *name)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => formatter.write_str(&name.to_lowercase()),
                    None => write!(formatter, "{}({})", stringify!($name), self.0),
                }
            }
        }
    };
}

/// A set of flags, each given by its bit number. A reader ignores the bits it does not know.
macro_rules! flag_set {
    ($(#[$meta:meta])* $name:ident($repr:ty) { $($(#[$item_meta:meta])* $item:ident = $bit:expr,)* }) => {
        $(#[$meta])*
        #[repr(transparent)]
        #[derive(abi_stable::StableAbi, Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $repr);

        impl $name {
            /// No flag.
            pub const NONE: Self = Self(0);
            $($(#[$item_meta])* pub const $item: Self = Self(1 << $bit);)*

            /// Every flag that this release names.
            pub const NAMED: &[(&str, Self)] = &[$((stringify!($item), Self::$item)),*];

            /// Whether all of `other` is set.
            #[inline]
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }

            /// Whether any of `other` is set.
            #[inline]
            pub const fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            /// Both sets together; `|` for constants.
            #[inline]
            pub const fn with(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }

            /// These flags less `other`.
            #[inline]
            pub const fn without(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }

            /// These flags if `condition` holds, else none.
            #[inline]
            pub const fn when(self, condition: bool) -> Self {
                if condition { self } else { Self::NONE }
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;

            #[inline]
            fn bitor(self, other: Self) -> Self {
                self.with(other)
            }
        }

        impl std::ops::BitOrAssign for $name {
            #[inline]
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }

        impl std::ops::BitAnd for $name {
            type Output = Self;

            #[inline]
            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let set = Self::NAMED.iter().filter(|(_, flag)| self.contains(*flag));
                formatter.write_str(&set.map(|(name, _)| name.to_lowercase()).collect::<Vec<_>>().join(" "))
            }
        }
    };
}
