// Something for rustc to compile.
use std::collections::{BTreeMap, HashMap};

fn main() {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for word in std::env::args().flat_map(|a| a.split('/').map(str::to_lowercase).collect::<Vec<_>>()) {
        *counts.entry(word).or_default() += 1;
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by(|a, b| b.1.cmp(&a.1));
    let sorted: BTreeMap<_, _> = std::thread::spawn(move || rows.into_iter().collect()).join().unwrap();
    println!("{sorted:?}");
}
