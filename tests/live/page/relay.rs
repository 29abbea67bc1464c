//! A network between a browser and a server, which a test can break.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Up,
    /// Connections are closed.
    Cut,
    /// Connections stay open, and nothing gets through.
    Silent,
    /// Only what the browser sends gets through.
    OneWay,
}

pub struct Relay {
    pub address: String,
    state: Arc<Mutex<(Network, Vec<TcpStream>)>>,
}

impl Relay {
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new((Network::Up, Vec::new())));
        let relay = Self { address: listener.local_addr().unwrap().to_string(), state };
        let (state, server) = (relay.state.clone(), server.to_owned());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut locked = state.lock().unwrap();
                let far = (locked.0 != Network::Cut).then(|| TcpStream::connect(&server));
                let Some(Ok(far)) = far else { continue };
                let copy = |stream: &TcpStream| stream.try_clone().unwrap();
                locked.1.extend([&near, &far].map(copy));
                for (from, to, is_upward) in [(&near, &far, true), (&far, &near, false)] {
                    let (from, to, state) = (copy(from), copy(to), state.clone());
                    let passes = move || match state.lock().unwrap().0 {
                        Network::OneWay => is_upward,
                        network => network == Network::Up,
                    };
                    thread::spawn(move || pass_on(from, to, passes));
                }
            }
        });
        relay
    }

    /// A connection that has lost bytes is of no more use, so only `Silent` and `OneWay` keep any.
    pub fn set(&self, network: Network) {
        let mut state = self.state.lock().unwrap();
        state.0 = network;
        if matches!(network, Network::Up | Network::Cut) {
            state.1.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        }
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, passes: impl Fn() -> bool) {
    let mut bytes = [0; 1 << 14];
    while let Ok(length @ 1..) = from.read(&mut bytes) {
        if passes() && to.write_all(&bytes[..length]).is_err() {
            break;
        }
    }
    if passes() {
        to.shutdown(Shutdown::Write).ok();
    }
}
