//! A folder of the store whose objects are numbered from 1, with no gaps.

use crate::error::Result;
use crate::store::Store;

/// How many keys S3 lists in one reply.
const PAGE: usize = 1000;

pub fn key(folder: &str, number: usize) -> String {
    format!("{folder}{number:08}.json")
}

/// The highest number, or 0 for an empty folder. The requests grow with its logarithm.
pub async fn last(store: &Store, folder: &str) -> Result<usize> {
    let Some(mut end) = last_listed(store, folder, Some(0)).await? else {
        return Ok(last_listed(store, folder, None).await?.unwrap_or(0));
    };
    let mut step = 1;
    while end % PAGE == PAGE - 1 {
        let page = end / PAGE + step;
        match store.head(&key(folder, page * PAGE + PAGE - 1)).await? {
            Some(_) => (end, step) = (page * PAGE + PAGE - 1, step * 2),
            None if step > 1 => step = 1,
            None => match last_listed(store, folder, Some(page)).await? {
                Some(last) => end = last,
                None => break,
            },
        }
    }
    Ok(end)
}

/// The highest number among the nth thousand of objects, or among them all.
async fn last_listed(store: &Store, folder: &str, page: Option<usize>) -> Result<Option<usize>> {
    let digits = page.map(|page| format!("{page:05}")).unwrap_or_default();
    let listed = store.list(&format!("{folder}{digits}")).await?;
    let number = |key: &str| {
        key.strip_prefix(folder)?
            .strip_suffix(".json")?
            .parse()
            .ok()
    };
    Ok(listed.iter().filter_map(|object| number(&object.key)).max())
}
