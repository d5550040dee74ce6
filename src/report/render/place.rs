//! Where in a resource a diff has got to, and what that means for the lines it writes.

use super::node::Text;

#[derive(Clone, PartialEq, Eq)]
pub enum PathStep {
    Key(Text),
    Index(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Within {
    /// A resource or a nested block, where null means absent.
    Block,
    Value,
    /// A document such as a policy, whose unchanged fields are needed to judge the changed ones.
    Json,
}

#[derive(Clone)]
pub struct DiffPlace<'a> {
    pub within: Within,
    /// What remains of each path that forces a replacement and leads through here.
    pub forcing: Vec<&'a [PathStep]>,
    /// Whether an unchanged value is shown whole, as for an import.
    pub show_all: bool,
}

impl<'a> DiffPlace<'a> {
    pub fn root(forcing: &'a [Vec<PathStep>], show_all: bool) -> Self {
        Self {
            within: Within::Block,
            forcing: forcing.iter().map(Vec::as_slice).collect(),
            show_all,
        }
    }

    pub fn value() -> Self {
        let within = Within::Value;
        Self {
            within,
            ..Self::root(&[], false)
        }
    }

    pub fn below(&self, within: Within, leads_here: impl Fn(&PathStep) -> bool) -> Self {
        let paths = self.forcing.iter().filter_map(|path| path.split_first());
        let paths = paths.filter(|(first, _)| leads_here(first));
        Self {
            within,
            forcing: paths.map(|(_, rest)| rest).collect(),
            show_all: self.show_all,
        }
    }

    pub fn inside(&self) -> Within {
        match self.within {
            Within::Json => Within::Json,
            _ => Within::Value,
        }
    }

    /// `is_last` says that nothing deeper will be shown, so this line speaks for it.
    pub fn remark(&self, is_last: bool) -> &'static str {
        let forces = self.forcing.iter().any(|path| is_last || path.is_empty());
        if forces { " # forces replacement" } else { "" }
    }
}
