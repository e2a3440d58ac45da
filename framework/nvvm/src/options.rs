//! libNVVM's options as Tenon's.

use tenon::{Contraction, Options};

/// The options of one compilation, with what they say of the module and its functions.
pub struct Choices {
    pub options: Options,
    pub flags: [(&'static str, u32); 2],
    pub attributes: Vec<(&'static str, String)>,
}

impl Choices {
    /// An option that is not honoured gives a message that names it.
    pub fn parse(words: &[String]) -> Result<Self, String> {
        let (mut options, mut attributes) = (Options::default(), Vec::new());
        let (mut optimizes, mut is_debugged, mut flushes) = (true, false, false);
        let (mut fuses, mut divides_exactly, mut has_exact_roots) = (true, true, true);
        (options.triple, options.cpu) = (Some("nvptx64-nvidia-cuda".into()), Some("sm_75".into()));
        for word in words {
            let refuse = |why: &str| format!("the option `{word}` {why}");
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let switch = |on: &str| {
                [on, "0"].contains(&value).then_some(value == on).ok_or_else(|| refuse(&format!("takes 0 or {on}")))
            };
            let number = || value.parse::<usize>().map_err(|_| refuse("takes a number"));
            match name {
                "-g" if name == word => is_debugged = true,
                // The lines that the module has are always kept.
                "-generate-line-info" if name == word => {}
                "-opt" => optimizes = switch("3")?,
                "-arch" => {
                    let number =
                        value.strip_prefix("compute_").ok_or_else(|| refuse("takes `compute_` and a number"))?;
                    options.cpu = Some(format!("sm_{number}"));
                }
                "-ftz" => flushes = switch("1")?,
                "-prec-sqrt" => has_exact_roots = switch("1")?,
                "-prec-div" => divides_exactly = switch("1")?,
                "-fma" => fuses = switch("1")?,
                "-maxreg" => attributes = vec![("nvvm.maxnreg", number()?.to_string())],
                "-split-compile" => options.jobs = number()?,
                "-gen-lto" => return Err(refuse("asks for NVIDIA's LTO IR, and Tenon writes only PTX")),
                _ => return Err(refuse("is not supported by Tenon's libNVVM")),
            }
        }
        // Only unoptimized code has variables for a debugger.
        options.optimize = optimizes && !is_debugged;
        options.optimization = if options.optimize { 2 } else { 0 };
        options.contraction = if fuses { Contraction::Fast } else { Contraction::Off };
        options.target_options = vec![
            ("nvptx-prec-divf32".into(), if divides_exactly { "2" } else { "1" }.into()),
            ("nvptx-prec-sqrtf32".into(), has_exact_roots.to_string()),
        ];
        attributes.extend(flushes.then(|| ("denormal-fp-math-f32", "preserve-sign,preserve-sign".into())));
        let flags = [("nvvm-reflect-ftz", flushes.into()), ("nvvm-reflect-prec-sqrt", has_exact_roots.into())];
        Ok(Self { options, flags, attributes })
    }
}
