use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    Err(Error::usage("`plan` is not built yet"))
}
