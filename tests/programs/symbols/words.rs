// Methods, closures and generics, inlined and not.

struct Counter(u64);

impl Counter {
    #[inline(always)]
    fn add(&mut self, amount: u64) {
        self.0 = self.0.wrapping_mul(31) ^ amount;
    }
}

#[inline(never)]
fn count_letters(words: &[String]) -> u64 {
    let mut counter = Counter(0);
    words.iter().for_each(|word| counter.add(word.len() as u64));
    counter.0
}

fn main() {
    println!("{}", count_letters(&std::env::args().collect::<Vec<_>>()));
}
