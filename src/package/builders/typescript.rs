//! When a Node function is bundled although `build` is not set.

use super::builder::AnyBuilder;
use super::{Builder as _, Site, node};
use crate::config::{Source, Target};
use crate::error::Result;

/// The bundler, if the source has the handler only as TypeScript and its project has esbuild.
///
/// The source alone decides: `layers`, `include` and `skip_checks` do not turn the bundler off.
pub fn detect(site: Site) -> Result<Option<AnyBuilder>> {
    let target = Target {
        layers: Vec::new(),
        skip_checks: Vec::new(),
        ..site.target.clone()
    };
    let source = Source {
        include: Vec::new(),
        ..site.source.clone()
    };
    let bundle = node::Bundle::detect(Site {
        target: &target,
        source: &source,
        dir: site.dir,
    })?;
    Ok(bundle.map(|bundle| Box::new(bundle) as AnyBuilder))
}
