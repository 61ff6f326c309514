//! A client that plays in text. Its arguments are a login token, and the gateway of `dev` if that is
//! not the usual one.

use std::error::Error;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rules::{Command, Keys, MyGame};
use zoneweave_client::{Client, ClientEvent, Options};

const FRAME: Duration = Duration::from_millis(16);
const REPORT_EVERY: Duration = Duration::from_secs(1);
const HELP: &str = "Type w, a, s or d to walk, x to stop, e to dig or q to quit, and press Enter.";

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let token = args.next().ok_or("give a token, from the server's `token` command")?;
    let gateway = args.next().unwrap_or("127.0.0.1:4433".into());
    let mut client = Client::<MyGame>::connect(&Options::new([gateway]).insecure_dev(), token)?;

    // Reading a line blocks, and the client must be polled on every frame.
    let (typed, lines) = mpsc::channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|l| typed.send(l))
    });

    let (start, mut keys, mut report_at) = (Instant::now(), Keys::default(), REPORT_EVERY);
    loop {
        match lines.try_recv().as_deref().map(str::trim) {
            Ok("w") => keys = Keys { east: 0, north: 1 },
            Ok("a") => keys = Keys { east: -1, north: 0 },
            Ok("s") => keys = Keys { east: 0, north: -1 },
            Ok("d") => keys = Keys { east: 1, north: 0 },
            Ok("x") => keys = Keys::default(),
            Ok("e") => _ = client.command(&Command::Dig)?,
            Ok("q") => break,
            Ok(_) => println!("{HELP}"),
            Err(_) => {}
        }
        // The closure is called once for each tick that is due.
        client.poll(start.elapsed(), |_| keys.clone());
        while let Some(event) = client.next_event() {
            match event {
                ClientEvent::Joined => println!("You are in the world. {HELP}"),
                ClientEvent::Reply(_, found) => println!("You found {} coins.", found.coins),
                ClientEvent::Disconnected(reason) => return Err(reason.to_string().into()),
                _ => {}
            }
        }
        if start.elapsed() >= report_at {
            report_at = start.elapsed() + REPORT_EVERY;
            report(&client);
        }
        thread::sleep(FRAME);
    }
    client.leave_and_wait(Duration::from_secs(1));
    Ok(())
}

fn report(client: &Client<MyGame>) {
    if let Some((me, pos)) = client.me().zip(client.drawn_position()) {
        let (east, north) = (pos.x / 1000, pos.y / 1000);
        let (coins, others) = (me.private.coins, client.others().count());
        println!(
            "At {east} m east, {north} m north, with {coins} coins and {others} others in view."
        );
    }
}
