//! Decides which result on one side answers to which on the other.

use std::collections::HashMap;

use super::{Results, Side};

type Couple<T> = (Option<T>, Option<T>);
/// What two results must share. `None` matches nothing.
type Key<T> = for<'a> fn(&'a T) -> Option<&'a str>;

/// Hosts first, then the plugins on each pair of hosts.
pub fn pair<'a>(before: &'a Results, after: &'a Results) -> Vec<Couple<&'a Side>> {
    let host_keys: [Key<String>; 2] = [|host| Some(host), |_| Some("")];
    let side_keys: [Key<Side>; 3] =
        [|side| Some(&side.source), |side| side.record.as_ref()?.package_name.as_deref(), |_| Some("")];
    let keys_used = if before.is_one_plugin && after.is_one_plugin { 3 } else { 2 };

    let on = |results: &'a Results, host: Option<&String>| -> Vec<&'a Side> {
        results.sides.iter().filter(|side| Some(&side.host) == host).collect()
    };
    let plugins = |(old, new)| match_up(on(before, old), on(after, new), side_keys.into_iter().take(keys_used));
    match_up(hosts(before), hosts(after), host_keys).into_iter().flat_map(plugins).collect()
}

fn hosts(results: &Results) -> Vec<&String> {
    let mut hosts = Vec::new();
    for side in &results.sides {
        if !hosts.contains(&&side.host) {
            hosts.push(&side.host);
        }
    }
    hosts
}

/// Tries each key on what the earlier ones left. A key that several share on either side pairs none of them.
fn match_up<'a, T>(
    before: Vec<&'a T>,
    after: Vec<&'a T>,
    keys: impl IntoIterator<Item = Key<T>>,
) -> Vec<Couple<&'a T>> {
    let mut couples: Vec<Couple<&T>> = before.into_iter().map(|item| (Some(item), None)).collect();
    let mut left: Vec<Option<&T>> = after.into_iter().map(Some).collect();
    for key in keys {
        let waiting = sole_holders(couples.iter().map(|(item, partner)| item.filter(|_| partner.is_none())), key);
        for (value, index) in sole_holders(left.iter().copied(), key) {
            if let Some((_, partner)) = waiting.get(value).and_then(|place| couples.get_mut(*place)) {
                *partner = left.get_mut(index).and_then(Option::take);
            }
        }
    }
    couples.extend(left.into_iter().flatten().map(|item| (None, Some(item))));
    couples
}

/// The place of each item that alone has its key.
fn sole_holders<'a, T: 'a>(items: impl Iterator<Item = Option<&'a T>>, key: Key<T>) -> HashMap<&'a str, usize> {
    let mut places = HashMap::new();
    for (index, value) in items.enumerate().filter_map(|(index, item)| Some((index, key(item?)?))) {
        places.entry(value).and_modify(|place| *place = None).or_insert(Some(index));
    }
    places.into_iter().filter_map(|(value, place)| Some((value, place?))).collect()
}
