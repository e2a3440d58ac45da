//! Exception tables, in the format that the personality routines of GCC's runtime and of Rust read.

use rustc_hash::FxHashMap;
use tenon_abi::{Declaration, SectionFlags, Symbol};
use tenon_ir::{GlobalId, InstructionId, Operation, Value, View};
use tenon_machine::CallSite;
use tenon_values::{CaughtTypes, filter, landing_pad, type_info};

use crate::Emitter;
use crate::assembly::INDIRECT;
use crate::sink::{Expression, Fact, Group, LocalKind, Name, Section, Sink};

/// `DW_EH_PE_omit` and `DW_EH_PE_udata4`.
const OMITTED: u8 = 0xff;
const FOUR_BYTES: u8 = 0x03;
const CALL_SITE_BYTES: usize = 12;

pub(crate) fn unsigned(bytes: &mut Vec<u8>, number: usize) {
    leb128::write::unsigned(bytes, number as u64).expect("a vector grows");
}

fn unsigned_size(number: usize) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

pub(crate) fn signed(bytes: &mut Vec<u8>, number: i64) {
    leb128::write::signed(bytes, number).expect("a vector grows");
}

/// The actions and filters of one function.
#[derive(Default)]
struct Actions {
    types: CaughtTypes,
    records: Vec<u8>,
    filters: Vec<u8>,
    known: FxHashMap<(bool, Vec<Value>), usize>,
    /// Many calls may share a pad of many clauses.
    of_pad: FxHashMap<tenon_ir::BlockId, usize>,
}

impl Actions {
    /// One more than the offset of the first record for the landing pad of `invoke`; zero if it only cleans up.
    fn of(&mut self, view: &View<'_>, invoke: InstructionId) -> usize {
        let Operation::Invoke { unwind, .. } = view.operation(invoke) else { return 0 };
        let first = self.of_pad.get(&unwind).copied().unwrap_or_else(|| self.add_pad(view, unwind));
        self.of_pad.insert(unwind, first);
        first
    }

    fn add_pad(&mut self, view: &View<'_>, pad: tenon_ir::BlockId) -> usize {
        let Some((cleanup, clauses)) = landing_pad(view, pad).filter(|pad| !pad.1.is_empty()) else { return 0 };
        let Self { types, records, filters, known, .. } = self;
        *known.entry((cleanup, clauses.to_vec())).or_insert_with(|| {
            let selector = |info| types.selector(info);
            let first = records.len() + 1;
            for (position, &clause) in clauses.iter().enumerate() {
                match filter(view, clause) {
                    Some(infos) => {
                        signed(records, -1 - filters.len() as i64);
                        infos.into_iter().map(selector).chain([0]).for_each(|selector| unsigned(filters, selector));
                    }
                    None => signed(records, selector(type_info(view, clause)) as i64),
                }
                // The next record, if there is one, starts one byte on.
                records.push(u8::from(cleanup || position + 1 < clauses.len()));
            }
            if cleanup {
                records.extend([0, 0]);
            }
            first
        })
    }
}

/// The labels that an exception table needs.
pub(crate) struct TableLabels<'a> {
    pub table: Name<'static>,
    pub code_start: Symbol,
    pub code_end: Symbol,
    /// Makes a new one.
    pub fresh: &'a mut dyn FnMut() -> Name<'static>,
}

impl Emitter<'_> {
    /// Writes the table of the function in `view`, and says which type infos it names. All code outside `sites` lets
    /// exceptions pass.
    pub(crate) fn write_exception_table(
        &self,
        sink: &mut dyn Sink,
        view: &View<'_>,
        sites: &[CallSite],
        labels: TableLabels<'_>,
    ) -> Vec<GlobalId> {
        let function = view.body.function();
        let name = |label: Symbol| Name::Local(LocalKind::Label, function.index() as u32, label.index() as u32);
        let mut actions = Actions { types: CaughtTypes::of(view), ..Actions::default() };
        let (mut rows, mut done) = (Vec::with_capacity(2 * sites.len() + 1), labels.code_start);
        for site in sites {
            let action = actions.of(view, InstructionId::new(site.invoke as usize));
            rows.extend([(done, site.start, None, 0), (site.start, site.end, Some(site.pad), action)]);
            done = site.end;
        }
        rows.push((done, labels.code_end, None, 0));

        // A position-independent table reaches each type info through a pointer.
        let pointer = self.pointer_size();
        let mut pointers = Vec::new();
        for &info in actions.types.list.iter().rev() {
            pointers.push(info.map(|info| {
                let label = (labels.fresh)();
                sink.section(
                    &Section { flags: SectionFlags::WRITABLE, ..self.table_section(function, ".data.rel.ro") },
                    pointer.into(),
                );
                sink.define(label);
                sink.address(pointer, Expression::of(Name::Global(info)));
                label
            }));
        }

        let rows_size: usize = rows.iter().map(|row| CALL_SITE_BYTES + unsigned_size(row.3)).sum();
        let mut rest = vec![FOUR_BYTES];
        unsigned(&mut rest, rows_size);
        let mut header = vec![OMITTED, OMITTED];
        if !actions.records.is_empty() {
            header[1] = INDIRECT;
            unsigned(&mut header, rest.len() + rows_size + actions.records.len() + 4 * pointers.len());
        }
        header.extend(rest);
        sink.section(&self.table_section(function, ".gcc_except_table"), 4);
        // The table may start anywhere, so padding in front of it aligns its type infos.
        let before_types = header.len() + rows_size + actions.records.len();
        sink.zeros((before_types.next_multiple_of(4) - before_types) as u64);
        sink.define(labels.table);
        sink.bytes(&header);
        let mut number = Vec::new();
        for (start, end, pad, action) in rows {
            sink.address(4, Expression::difference(name(start), name(labels.code_start)));
            sink.address(4, Expression::difference(name(end), name(start)));
            match pad {
                Some(pad) => sink.address(4, Expression::difference(name(pad), name(labels.code_start))),
                None => sink.zeros(4),
            }
            number.clear();
            unsigned(&mut number, action);
            sink.bytes(&number);
        }
        sink.bytes(&actions.records);
        for pointer in pointers {
            let here = (labels.fresh)();
            sink.define(here);
            match pointer {
                Some(pointer) => sink.address(4, Expression::difference(pointer, here)),
                None => sink.zeros(4),
            }
        }
        sink.bytes(&actions.filters);
        actions.types.list.into_iter().flatten().collect()
    }

    /// The personality routine of the function `id`.
    pub(crate) fn personality(&self, id: GlobalId) -> Option<GlobalId> {
        type_info(&self.module.view(), self.module.global(id).function()?.personality?)
    }

    /// Whether a personality routine is known to do nothing for a frame that has no exception table.
    pub(crate) fn is_idle_without_table(&self, routine: GlobalId) -> bool {
        const USUAL: [&[u8]; 5] = [
            b"__gxx_personality_v0",
            b"__gcc_personality_v0",
            b"__gnat_eh_personality",
            b"__objc_personality_v0",
            b"rust_eh_personality",
        ];
        // Rust may mangle the name of its own.
        USUAL.iter().any(|usual| self.module.global(routine).name.ends_with(usual))
    }

    /// The name of the variable, shared by all modules, that points to a personality routine.
    pub(crate) fn personality_pointer(&self, routine: GlobalId) -> Vec<u8> {
        [b"DW.ref.", self.name(routine)].concat()
    }

    pub(crate) fn write_personality_pointer(&self, sink: &mut dyn Sink, routine: GlobalId) {
        let name = self.personality_pointer(routine);
        let (flags, group) = (SectionFlags::WRITABLE, Some(Group::Personality(routine)));
        for fact in [Declaration::HIDDEN, Declaration::WEAK, Declaration::OBJECT] {
            sink.declare(Name::External(&name), Fact::Is(fact));
        }
        sink.section(
            &Section { name: [b".data.", &name[..]].concat().into(), flags, entry_size: 0, group, link: None },
            self.pointer_size().into(),
        );
        sink.define(Name::External(&name));
        sink.address(self.pointer_size(), Expression::of(Name::Global(routine)));
    }
}
