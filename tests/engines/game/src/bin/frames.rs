//! The Rust side of `cargo xtask bench engines`. tests/engines/README.md says what it must do.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, thread};

use probe::{CROWD, Input, Probe};
use zoneweave_client::{Client, Options};

const PAUSE: Duration = Duration::from_millis(16);
const WARM_UP_FRAMES: usize = 60;
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::new([env::var("PROBE_GATEWAY")?]).insecure_dev();
    let frames: usize = env::var("PROBE_FRAMES")?.parse()?;
    let mut client = Client::<Probe>::connect(&options, env::var("PROBE_TOKEN_A")?)?;
    let (start, mut times) = (Instant::now(), Vec::with_capacity(WARM_UP_FRAMES + frames));
    while times.len() < WARM_UP_FRAMES + frames {
        let before = Instant::now();
        let seen = frame(&mut client, before - start);
        if seen >= CROWD {
            times.push(before.elapsed());
        } else if start.elapsed() > PATIENCE {
            return Err(format!("only {seen} entities are in view").into());
        }
        thread::sleep(PAUSE);
    }
    for time in &times[WARM_UP_FRAMES..] {
        println!("frame {}", time.as_nanos());
    }
    client.leave_and_wait(Duration::from_secs(1));
    Ok(())
}

/// Returns how many entities it read.
fn frame(client: &mut Client<Probe>, now: Duration) -> u32 {
    client.poll(now, |_| Input::default());
    while client.next_event().is_some() {}
    let (mut seen, mut sum) = (0, 0);
    for other in client.others() {
        seen += 1;
        sum += i64::from(other.pos.x + other.pos.y + other.pos.z) + i64::from(other.public.said);
    }
    black_box(sum);
    seen
}
