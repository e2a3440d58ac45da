//! Which CPU and features each function is compiled for. As with llc, a function's own CPU overrules the chosen one,
//! and the chosen features overrule its own.

use std::sync::Arc;

use tenon_abi::key;
use tenon_ir::{GlobalId, Metadata, Module};

use crate::{
    CodeModel, ErrorKind, Options, Result,
    demands::{Subject, Treatment},
    error::invalid,
    plugin::{Choices, LoadedTarget, Subtarget},
};

/// A CPU, if any was named, and a list of features.
type Choice = (Option<String>, String);

/// The subtargets that one module needs. The first is for the module as a whole.
pub(crate) struct Subtargets<'a> {
    target: &'a LoadedTarget,
    options: &'a Options,
    /// The options that do not differ between functions.
    common: Choices,
    made: Vec<(Choice, Arc<Subtarget>)>,
}

/// The CPU and features that a function asks for.
fn own_choice<'m>(module: &'m Module<'m>, id: GlobalId) -> (Option<&'m str>, &'m str) {
    let attribute = |key| module.view().string_attribute(module.global(id).function()?.attributes().function(), key);
    (attribute("target-cpu").filter(|cpu| !cpu.is_empty()), attribute("target-features").unwrap_or(""))
}

/// The name of the code model that the options or else the module ask for.
fn code_model(module: &Module<'_>, options: &Options) -> Result<Option<&'static str>> {
    // In the order of LLVM's numbers, which is that of `CodeModel` too.
    const NAMES: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];
    let stated = module.integer_flag("Code Model").map_err(invalid)?.map(|number| number as usize);
    let number = options.code_model.map(|model: CodeModel| model as usize).or(stated);
    Ok(number.map(|number| NAMES.get(number).copied().unwrap_or("unknown")))
}

/// The ABI that the options or the module name. The front end has compiled for the module's, so no option can change it.
fn abi(module: &Module<'_>, options: &Options) -> Result<Option<String>> {
    let stated = module.flags().map_err(invalid)?.iter().find_map(|flag| match flag {
        (name, Metadata::String(abi)) if name == key::TARGET_ABI => Some(abi.escape_ascii().to_string()),
        _ => None,
    });
    match (options.abi.clone(), stated) {
        (Some(chosen), Some(stated)) if chosen != stated => {
            let message = format!("the module is for the ABI {stated}, and the options ask for {chosen}");
            Err(ErrorKind::Options.error(message).within(module.name()))
        }
        (chosen, stated) => Ok(chosen.or(stated)),
    }
}

/// The options that follow from the module, but which a target's own option of the same name replaces.
fn module_facts(module: &Module<'_>) -> Result<impl Iterator<Item = (&'static str, String)>> {
    let float_abi = module.flags().map_err(invalid)?.iter().find_map(|flag| match flag {
        (name, Metadata::String(abi)) if name == key::FLOAT_ABI => Some(abi.escape_ascii().to_string()),
        _ => None,
    });
    let pic_level = module.integer_flag("PIC Level").map_err(invalid)?.map(|level| level.to_string());
    let count = module.globals().iter().filter(|global| global.thread_local.is_some()).count();
    // Rounding lets most modules share a subtarget.
    let thread_locals = (count != 0).then(|| count.next_power_of_two().to_string());
    let facts = [(key::FLOAT_ABI, float_abi), (key::PIC_LEVEL, pic_level), (key::THREAD_LOCALS, thread_locals)];
    Ok(facts.into_iter().filter_map(|(key, value)| Some((key, value?))))
}

/// The module flags that are left to a target, and those that only it can know whose values are strings or lists of them.
fn target_flags(module: &Module<'_>) -> Result<Choices> {
    let mut flags = Choices::new();
    for (name, value) in module.flags().map_err(invalid)? {
        let row = Subject::Flag.rows().iter().find(|row| row.names.contains(&&**name));
        let members = match value {
            _ if row.is_some_and(|row| row.treatment != Treatment::LeftToTarget) => continue,
            Metadata::Tuple(ids) => ids.iter().flatten().map(|&id| module.view().metadata(id)).collect(),
            single => Ok(vec![single.clone()]),
        };
        let text = |member| match member {
            Metadata::String(text) => String::from_utf8(text).ok(),
            Metadata::Integer { value, .. } if row.is_some() => Some(value.to_string()),
            _ => None,
        };
        let texts: Option<Vec<_>> = members.map_err(invalid)?.into_iter().map(text).collect();
        flags.extend(texts.map(|texts| ([key::MODULE_FLAG, name].concat(), texts.join(","))));
    }
    Ok(flags)
}

impl<'a> Subtargets<'a> {
    pub fn new(target: &'a LoadedTarget, triple: &str, module: &Module<'_>, options: &'a Options) -> Result<Self> {
        let manifest = &target.manifest;
        if options.optimization > 3 {
            return Err(ErrorKind::Options.error(format!("there is no optimization level {}", options.optimization)));
        }
        for feature in options.features.split(',').filter(|feature| !feature.is_empty()) {
            manifest.require("feature", feature.strip_prefix(['+', '-']).unwrap_or(feature), &manifest.features)?;
        }
        let relocation = if options.position_independent { "pic" } else { "static" };
        let common = [
            (key::TRIPLE, triple.to_owned()),
            (key::OPTIMIZATION, options.optimization.to_string()),
            (key::RELOCATION_MODEL, relocation.into()),
        ];
        let mut common: Vec<_> = common.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        common.extend(module.stated_layout().map(|layout| (key::DATA_LAYOUT.to_owned(), layout.to_string())));
        if let Some(model) = code_model(module, options)? {
            manifest
                .require("code model", model, &manifest.code_models)
                .map_err(|error| error.within(module.name()))?;
            common.push((key::CODE_MODEL.into(), model.into()));
        }
        common.extend(abi(module, options)?.map(|abi| (key::TARGET_ABI.to_owned(), abi)));
        let facts = module_facts(module)?.filter(|fact| manifest.options.iter().all(|own| own != fact.0));
        common.extend(facts.map(|(key, value)| (key.to_owned(), value)));
        common.extend(target_flags(module)?);
        // The last of several values wins, and a target reads the first that it is given.
        for option in options.target_options.iter().rev() {
            manifest.require("option", &option.0, &manifest.options)?;
            common.push(option.clone());
        }
        let mut subtargets = Self { target, options, common, made: Vec::new() };
        let first = module.definitions().next().filter(|_| !manifest.per_function_subtargets);
        let (cpu, features) = first.map_or((None, ""), |id| own_choice(module, id));
        subtargets.find(options.cpu.as_deref().or(cpu), features).map_err(|error| error.within(module.name()))?;
        Ok(subtargets)
    }

    fn find(&mut self, cpu: Option<&str>, features: &str) -> Result<usize> {
        if let Some(index) =
            self.made.iter().position(|(choice, _)| (choice.0.as_deref(), choice.1.as_str()) == (cpu, features))
        {
            return Ok(index);
        }
        let (manifest, mut pairs) = (&self.target.manifest, self.common.clone());
        if let Some(cpu) = cpu {
            manifest.require("CPU", cpu, &manifest.cpus)?;
            pairs.push((key::CPU.into(), cpu.into()));
        }
        pairs.push((key::FEATURES.into(), format!("{features},{}", self.options.features)));
        self.made.push(((cpu.map(str::to_owned), features.to_owned()), self.target.subtarget(pairs)?));
        Ok(self.made.len() - 1)
    }

    /// Each function that has a body, and the number of its subtarget.
    pub fn choose_for_functions(&mut self, module: &Module<'_>) -> Result<Vec<(GlobalId, usize)>> {
        let choose = |id| {
            if !self.target.manifest.per_function_subtargets {
                return Ok((id, 0));
            }
            let (cpu, features) = own_choice(module, id);
            let place = || format!("{}: in function {}", module.name(), module.global(id).display_name());
            Ok((
                id,
                self.find(cpu.or(self.options.cpu.as_deref()), features)
                    .map_err(|error| error.within(&place()).in_function(&module.global(id).name))?,
            ))
        };
        module.definitions().map(choose).collect()
    }

    pub fn default(&self) -> &Subtarget {
        self.get(0)
    }

    pub fn into_default(mut self) -> Arc<Subtarget> {
        self.made.swap_remove(0).1
    }

    pub fn get(&self, number: usize) -> &Subtarget {
        &self.made[number].1
    }
}
