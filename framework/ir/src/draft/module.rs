//! The changes that an optimizer makes to a module's globals.

use crate::global::BodySource;
use crate::pool::Pool;
use crate::{
    Function, FunctionType, Global, GlobalId, GlobalKind, Intrinsic, Linkage, Module, Result, Type, TypeId, Value,
    Variable,
};

impl Module<'_> {
    /// Declares an intrinsic, for calls of any of its overloads.
    pub fn declare_intrinsic(&mut self, intrinsic: Intrinsic) -> Result<GlobalId> {
        let names = (1..).map(|number| format!("llvm.{}.i0.{number}", intrinsic.name()).into_bytes());
        let name = { names }.find(|name| self.find_global(name).is_none()).unwrap_or_default();
        let signature = FunctionType { result: TypeId::VOID, parameters: &[], variadic: false };
        let global = Global {
            kind: GlobalKind::Function(Function { intrinsic: Some(intrinsic), ..Function::default() }),
            value_type: self.interner(&Pool::default()).ty(Type::Function(signature))?,
            ..Global::new(name.into(), 0)
        };
        self.pool.global_types.push(TypeId::PTR);
        self.globals.push(global)
    }

    /// Adds `false` and `true` to its constants, so that no body has to keep its own.
    pub fn declare_truths(&mut self) -> Result<[Value; 2]> {
        let mut truth = |bit| self.interner(&Pool::default()).integer(TypeId::I1, &[bit], false);
        Ok([truth(0)?, truth(1)?])
    }

    /// Whether the body of a function was taken from a library.
    pub fn is_linked(&self, id: GlobalId) -> bool {
        matches!(self.global(id).function().and_then(|function| function.body), Some(BodySource::Linked(_)))
    }

    /// Gives a function a personality routine.
    pub fn set_personality(&mut self, id: GlobalId, routine: Value) {
        if let GlobalKind::Function(function) = &mut self.globals.list[id.index()].kind {
            function.personality = Some(routine);
        }
    }

    /// Leaves only the declaration of a global that nothing refers to.
    pub fn discard(&mut self, id: GlobalId) {
        let global = &mut self.globals.list[id.index()];
        (global.linkage, global.comdat, global.section, global.marks) = (Linkage::External, None, None, None);
        global.visibility = crate::Visibility::Default;
        match &mut global.kind {
            GlobalKind::Variable(variable) => variable.initializer = None,
            GlobalKind::Function(function) => {
                (function.body, function.personality, function.prefix, function.prologue) = (None, None, None, None);
            }
            other => *other = GlobalKind::Variable(Variable::default()),
        }
    }
}
