//! The start of a module: its version, the declarations of functions, and variables with their initializers.
//!
//! PTX wants every name declared before it is used, so functions come first, and variables in dependency order.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt::Write,
};

use tenon_sdk::{Context, DataAddress, GlobalKind, Linkage, Output, Result, Symbol, SymbolFlags, SymbolKind};

use crate::{
    Nvptx,
    emit::properties::{self, FUNCTION_REFUSALS, VARIABLE_REFUSALS},
    lower::parameters::{Name, Shape, image_parameters},
    subtarget::{KERNEL, Version, space, variable},
};

pub(crate) const LABEL_PREFIX: &str = "$L";
const ESCAPED_PREFIX: &str = "_$_";

/// A name as a PTX identifier. One that is none, or could be taken for ours, gets a prefix, and `$` with two hex digits
/// for each byte that is not a letter, digit or underscore.
pub(crate) fn mangle(name: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let is_identifier = name.iter().all(|byte| is_plain(byte) || *byte == b'$')
        && !matches!(
            name,
            [] | [b'0'..=b'9', ..] | b"_" | b"$" | b"WARP_SZ" | b"A7" | b"function_name" | b"inlined_at"
        );
    if is_identifier && ![LABEL_PREFIX, ESCAPED_PREFIX].iter().any(|prefix| name.starts_with(prefix.as_bytes())) {
        return name.to_vec();
    }
    let escape = |byte: &u8| if is_plain(byte) { vec![*byte] } else { format!("${byte:02x}").into_bytes() };
    ESCAPED_PREFIX.bytes().chain(name.iter().flat_map(escape)).collect()
}

fn name_of(context: &mut Context<'_>, symbol: Symbol) -> String {
    String::from_utf8_lossy(&context.symbol_name(symbol)).into_owned()
}

fn linkage(context: &mut Context<'_>, symbol: Symbol) -> &'static str {
    let global = context.global(symbol);
    match global.linkage {
        _ if !global.symbol.flags.contains(SymbolFlags::DEFINED) => ".extern ",
        Linkage::EXTERNAL => ".visible ",
        Linkage::INTERNAL => "",
        _ => ".weak ",
    }
}

impl Nvptx {
    /// Everything of a function that comes before its body.
    pub(crate) fn function_header(&self, context: &mut Context<'_>, function: Symbol) -> Result<String> {
        let mut header = self.declaration(context, function, function)?;
        if context.signature(function).get().convention == KERNEL {
            self.kernel_directives(context, function, &mut header)?;
        }
        Ok(header)
    }

    /// The declaration or definition of a variable or a pool entry.
    pub(crate) fn variable(&self, context: &mut Context<'_>, symbol: Symbol, linkage: &str) -> Result<String> {
        let (facts, name) = (context.symbol_facts(symbol), name_of(context, symbol));
        let refuse = |why: &str| Err(format!("the variable `{name}` {why}").into());
        let space = match facts.address_space {
            _ if facts.flags.contains(SymbolFlags::THREAD_LOCAL) => return refuse("is thread-local, which PTX lacks"),
            space::GENERIC | space::GLOBAL => ".global",
            space @ (space::SHARED | space::CONSTANT) => space::suffix(space)?,
            other => return refuse(&format!("is in address space {other}, where PTX has no variables")),
        };
        if symbol.kind() == SymbolKind::GLOBAL
            && space == ".global"
            && let Some(declaration) = super::images::declaration(context, symbol, &name, linkage)?
        {
            return Ok(declaration);
        }
        let is_managed = symbol.kind() == SymbolKind::GLOBAL && properties::is_marked(context, symbol, "nvvm.managed");
        if is_managed && space != ".global" {
            return refuse("is nvvm.managed, which only global memory can be");
        }
        let managed = if is_managed { " .attribute(.managed)" } else { "" };
        // Global memory is plentiful, and C often reaches into a packed structure as if it were aligned.
        let is_ours = space == ".global" && linkage != ".extern ";
        let alignment =
            if is_ours { facts.alignment.max(facts.size.min(8).next_power_of_two()) } else { facts.alignment };
        let start = format!("{linkage}{space}{managed} .align {alignment}");
        if linkage == ".extern " {
            let size = if facts.size == 0 { String::new() } else { facts.size.to_string() };
            return Ok(format!("{start} .b8 {name}[{size}];"));
        }
        let contents = context.contents(symbol);
        let (mut bytes, addresses) = (contents.bytes, contents.addresses);
        let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let end =
            addresses.iter().map(|address| (address.offset + u64::from(address.size)) as usize).fold(end, usize::max);
        if end == 0 {
            return Ok(format!("{start} .b8 {name}[{}];", facts.size.max(1)));
        }
        if facts.address_space == space::SHARED {
            return refuse("is in shared memory, which cannot be initialized");
        }
        if addresses.iter().any(|address| address.minus != Symbol::NONE || address.symbol.kind() != SymbolKind::GLOBAL)
        {
            return refuse("holds a label or a difference of addresses, which PTX cannot express");
        }

        if addresses.iter().any(|address| context.symbol_facts(address.symbol).address_space == space::SHARED) {
            return refuse("holds the address of shared memory, which is not known until a kernel runs");
        }

        let is_aligned = |address: &DataAddress| address.size == 8 && address.offset.is_multiple_of(8);
        let width = if !addresses.is_empty() && facts.size.is_multiple_of(8) && addresses.iter().all(is_aligned) {
            8
        } else {
            1
        };
        bytes.resize(end.next_multiple_of(width), 0);
        let mut symbolic = BTreeMap::new();
        for address in addresses {
            let (text, position) = (address_text(context, &address), address.offset as usize / width);
            if width == 8 {
                symbolic.insert(position, text);
                continue;
            }
            self.check(0, 71, format_args!("the unaligned address in `{name}`"))?;
            context.raise(variable::VERSION, 71);
            for byte in 0..address.size.min(8) as usize {
                symbolic.insert(position + byte, format!("0xFF{}({text})", "00".repeat(byte)));
            }
        }
        let ty = if width == 8 { ".u64" } else { ".u8" };
        let mut text = format!("{start} {ty} {name}[{}] = {{", facts.size / width as u64);
        for (position, item) in bytes.chunks(width).enumerate() {
            text.push_str(if position == 0 { "" } else { ", " });
            match symbolic.get(&position) {
                Some(address) => text.push_str(address),
                None => _ = write!(text, "{}", item.iter().rfold(0, |higher, &byte| higher << 8 | u64::from(byte))),
            }
        }
        Ok(text + "};")
    }

    pub(crate) fn print_module(&self, output: &mut Output<'_>) -> Result<()> {
        let mut dependencies = HashMap::new();
        for symbol in output.symbols(SymbolKind::GLOBAL) {
            let global = output.global(symbol);
            if global.kind == GlobalKind::VARIABLE && global.symbol.flags.contains(SymbolFlags::DEFINED) {
                let addresses = output.contents(symbol).addresses;
                dependencies.insert(symbol, addresses.iter().map(|address| address.symbol).collect::<Vec<_>>());
            }
        }
        let in_data: HashSet<_> = dependencies.values().flatten().copied().collect();

        let (mut lines, mut variables) = (Vec::new(), Vec::new());
        for symbol in output.symbols(SymbolKind::GLOBAL) {
            let global = output.global(symbol);
            let is_used = global.referenced || in_data.contains(&symbol);
            if is_used || global.symbol.flags.contains(SymbolFlags::DEFINED) {
                let keys = if global.kind == GlobalKind::FUNCTION { FUNCTION_REFUSALS } else { VARIABLE_REFUSALS };
                properties::refuse(output, symbol, keys)?;
            }
            match global.kind {
                GlobalKind::FUNCTION if is_used => lines.push(self.declaration(output, symbol, symbol)? + ";"),
                GlobalKind::VARIABLE if is_used || dependencies.contains_key(&symbol) => variables.push(symbol),
                GlobalKind::ALIAS => lines.push(self.alias_declaration(output, symbol)?),
                GlobalKind::IFUNC => {
                    return Err(format!("`{}` is an ifunc, which PTX lacks", name_of(output, symbol)).into());
                }
                GlobalKind::RESERVED if global.symbol.size != 0 && output.symbol_name(symbol).ends_with(b"tors") => {
                    return Err("PTX has no global constructors or destructors".into());
                }
                _ => {}
            }
        }
        let order = dependency_order(&variables, &dependencies);
        for symbol in order.map_err(|symbol| {
            format!("PTX cannot express the cycle of initializers through `{}`", name_of(output, symbol))
        })? {
            if output.global(symbol).kind == GlobalKind::VARIABLE {
                let linkage = self.variable_linkage(output, symbol);
                lines.push(self.variable(output, symbol, linkage)?);
            }
        }

        let version = Version(output.raise(variable::VERSION, self.version.0.into()) as u32);
        let textures = self.texture_mode(output)?;
        let debug = if output.raise(variable::IS_DEBUGGED, 0) != 0 { ", debug" } else { "" };
        write!(output, ".version {version}\n.target {}{textures}{debug}\n.address_size 64\n\n", self.cpu);
        let assembly = output.module_assembly();
        for line in
            [&assembly[..]].into_iter().chain(lines.iter().map(String::as_bytes)).filter(|line| !line.is_empty())
        {
            output.write(line);
            output.write("\n");
        }
        Ok(())
    }

    /// Of several `.common` variables the linker takes the largest, where of weak ones it takes any.
    fn variable_linkage(&self, context: &mut Context<'_>, symbol: Symbol) -> &'static str {
        let global = context.global(symbol);
        if global.linkage == Linkage::COMMON && global.symbol.address_space <= space::GLOBAL && self.allows(50) {
            context.raise(variable::VERSION, 50);
            return ".common ";
        }
        linkage(context, symbol)
    }

    fn alias_declaration(&self, context: &mut Context<'_>, alias: Symbol) -> Result<String> {
        let (target, name) = (context.global(alias).target, name_of(context, alias));
        let is_allowed = target != Symbol::NONE && {
            let global = context.global(target);
            global.kind == GlobalKind::FUNCTION
                && global.linkage != Linkage::WEAK
                && context.signature(target).get().convention != KERNEL
        };
        if !is_allowed || context.global(alias).linkage == Linkage::WEAK {
            return Err(format!("`{name}`: PTX has only strong aliases of device functions").into());
        }
        self.check(0, 63, format_args!("the alias `{name}`"))?;
        context.raise(variable::VERSION, 63);
        Ok(self.declaration(context, alias, target)? + ";")
    }

    /// `.visible .func (result) name(parameters)`, for a symbol that names `function`.
    fn declaration(&self, context: &mut Context<'_>, symbol: Symbol, function: Symbol) -> Result<String> {
        let (linkage, name) = (linkage(context, symbol), name_of(context, symbol));
        let signature = context.signature(function);
        let signature = signature.get();
        let images = image_parameters(&signature, |key| context.attribute(function, key))?;
        let mut text = String::with_capacity(256);
        text.extend([linkage, if signature.convention == KERNEL { ".entry " } else { ".func " }]);
        if let Some(shape) = Shape::of_result(&signature) {
            _ = write!(text, "({}) ", shape.declare(Name::Outgoing));
        }
        text.extend([&name, "("]);
        for (position, shape) in Shape::of_parameters(&signature).enumerate() {
            text.push_str(if position == 0 { "\n\t" } else { ",\n\t" });
            let parameter = Name::Incoming(position);
            _ = match images.get(&position) {
                Some(kind) if self.is_opencl => write!(text, ".param {kind} {parameter}"),
                Some(kind) => write!(text, ".param .u64 .ptr {kind} {parameter}"),
                None => write!(text, "{}", shape.declare(parameter)),
            };
        }
        Ok(text + ")")
    }
}

/// Defines the aliases, which must follow the functions that they name.
pub(crate) fn print_aliases(output: &mut Output<'_>) {
    for symbol in output.symbols(SymbolKind::GLOBAL) {
        let global = output.global(symbol);
        if global.kind == GlobalKind::ALIAS {
            let (alias, target) = (name_of(output, symbol), name_of(output, global.target));
            writeln!(output, ".alias {alias}, {target};");
        }
    }
}

fn address_text(context: &mut Context<'_>, address: &DataAddress) -> String {
    let name = name_of(context, address.symbol);
    let is_data = !context.symbol_facts(address.symbol).flags.contains(SymbolFlags::FUNCTION);
    let base = if is_data && address.address_space == space::GENERIC { format!("generic({name})") } else { name };
    if address.addend == 0 { base } else { format!("{base}+{}", address.addend) }
}

/// `roots` and what they depend on, each after its dependencies; or a symbol on a cycle.
fn dependency_order(roots: &[Symbol], dependencies: &HashMap<Symbol, Vec<Symbol>>) -> Result<Vec<Symbol>, Symbol> {
    let (mut order, mut is_done) = (Vec::new(), HashMap::new());
    let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
    while let Some((symbol, is_ready)) = stack.pop() {
        match is_done.get(&symbol) {
            Some(true) => {}
            Some(false) if !is_ready => return Err(symbol),
            Some(false) => {
                is_done.insert(symbol, true);
                order.push(symbol);
            }
            None => {
                is_done.insert(symbol, false);
                stack.push((symbol, true));
                stack.extend(dependencies.get(&symbol).into_iter().flatten().map(|&needed| (needed, false)));
            }
        }
    }
    Ok(order)
}
