use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    Err(Error::usage("`recover` is not built yet"))
}
