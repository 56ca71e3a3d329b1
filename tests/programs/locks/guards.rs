// Usage: guards [shared]. hold() keeps taking a lock that want() waits for.
use std::sync::{Mutex, RwLock};
use std::thread::{sleep, spawn};
use std::time::Duration;

static PLAIN: Mutex<()> = Mutex::new(());
static SHARED: RwLock<()> = RwLock::new(());

#[inline(never)]
fn hold(is_shared: bool) -> u32 {
    if is_shared {
        let _guard = SHARED.write();
        sleep(Duration::from_millis(30));
    } else {
        let _guard = PLAIN.lock();
        sleep(Duration::from_millis(30));
    }
    std::process::id()
}

#[inline(never)]
fn want(is_shared: bool) -> u32 {
    if is_shared {
        drop(SHARED.read());
    } else {
        drop(PLAIN.lock());
    }
    std::process::id()
}

fn main() {
    let is_shared = std::env::args().count() > 1;
    for work in [hold, want] {
        spawn(move || loop {
            work(is_shared);
            sleep(Duration::from_millis(2));
        });
    }
    sleep(Duration::from_secs(1));
}
